/* The code that is stepped through. It is compiled apart, with the flags under test. */
#pragma once

void work_calls(void);   /* leaves, recursion, tail calls, a switch, arguments on the stack */
void work_frames(void);  /* alloca, realigned stacks and huge frames */
void work_library(void); /* lazy binding, qsort, printf and the vDSO */
