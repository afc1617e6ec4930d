/* Computes, then writes past a block. Built with AddressSanitizer, it must be caught. */
#include "support/program.h"

#include <stdlib.h>

#ifdef OWN_OPTIONS
const char *__asan_default_options(void)
{
    return "detect_leaks=0";
}
#endif

int main(int argc, char **argv)
{
    (void)argv;
    burn_cpu(0.2);
    volatile char *block = malloc(1);
    block[argc] = 0;
    free((char *)block);
}
