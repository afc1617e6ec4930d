#pragma once

/* Calls `routine` on the stack that ends at `top`, a multiple of 16. Signal-safe. */
void switch_stack(void *argument, void (*routine)(void *), void *top);
