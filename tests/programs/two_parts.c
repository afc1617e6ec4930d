/* two_parts STEADY VARYING: spends that many seconds of CPU time in each of two functions. */
#include "support/program.h"

#include <stdlib.h>

__attribute__((noinline)) void steady(double seconds)
{
    burn_cpu(seconds);
}

__attribute__((noinline)) void varying(double seconds)
{
    burn_cpu(seconds / 2);
    burn_cpu(seconds / 2); /* unlike steady(), or the compiler would make them one */
}

int main(int argc, char **argv)
{
    CHECK(argc == 3);
    steady(strtod(argv[1], NULL));
    varying(strtod(argv[2], NULL));
    return 0;
}
