/* Our two libraries call memcpy, clock_gettime and the like from handlers, and from threads that
 * have yet to start. A sanitizer's versions of those crash there, and a program's own may do
 * anything, so we call the C library's. */
#pragma once

/* Points the calls that our libraries make at the C library, where something else has come in
 * between. The allocator is left alone. Context: once, at the start. */
void rebind_to_libc(void);
