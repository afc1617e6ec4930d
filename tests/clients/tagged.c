/* A client of libstacklark alone, to be run under `stacklark record`. */
#include "../support/program.h"

#include <stacklark.h>

__attribute__((noinline)) static void tagged_work(void)
{
    burn_cpu(0.2);
}

int main(void)
{
    lark_tag outer = lark_set_user_tag(lark_tag_intern("client"));
    tagged_work();
    lark_set_user_tag(outer);
    return 0;
}
