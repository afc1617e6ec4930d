// Spends its time in C and in the scheduler, both of which run on the thread's own stack.
package main

/*
#include <time.h>

static void spinInC(void)
{
    for (clock_t start = clock(); clock() - start < CLOCKS_PER_SEC * 3 / 10;)
        for (volatile int i = 0; i < 100000; i++)
            continue;
}
*/
import "C"

import "runtime"

//go:noinline
func callC() {
	C.spinInC()
}

func main() {
	callC()
	for i := 0; i < 1000000; i++ {
		runtime.Gosched()
	}
}
