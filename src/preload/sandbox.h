/* A seccomp filter lists the system calls that the program makes, and may kill it for ours. We read
 * each filter before it is installed, and leave if it might. */
#pragma once

/* To be called before any system call that the program asks for by number. */
void sandbox_before_syscall(long number, long a, long b, long c);
