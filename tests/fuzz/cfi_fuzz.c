/* Any CFI, code and stack give a walk that ends, and the same one again from the cache. */
#include "support/made_target.h"

#include <stdlib.h>

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    if (!made_walks_agree(bytes, size))
        abort();
    return 0;
}
