/* The word by which a thread and the interrupter agree that no signal is on its way.
 *
 * The interrupter sets SENDING and PENDING in the same step in which it sees the gate open, sends
 * the signal, and clears SENDING. The handler clears PENDING. A thread that closes its gate and
 * finds PENDING waits for SENDING to go, and then has the kernel deliver the signal at once. So
 * after gate_close() nothing arrives, and with no signal in flight it is one atomic step. */
#pragma once

#include "agent/thread.h"

enum gate_bit {
    GATE_ENABLED = 1 << 0,
    GATE_IN_ISOLATE = 1 << 1,
    GATE_SENDING = 1 << 2,
    GATE_PENDING = 1 << 3,
};

/* 1 while the interrupter sleeps for want of an open gate; it waits on this word. */
extern _Atomic uint32_t gate_sleeper;

void gate_wake_sleeper(const struct thread *thread);
void gate_settle(struct thread *thread);

/* Closes the gate of a thread that has ended, and waits for the interrupter to let go of it, so
 * that a signal meant for it cannot reach the next thread to use its struct. */
void gate_reset(struct thread *thread);

static inline void gate_open(struct thread *thread, enum gate_bit bit)
{
    /* Either this sees the sleeper, or the sleeper's last look sees this. */
    thread->gate |= bit;
    if (UNLIKELY(gate_sleeper))
        gate_wake_sleeper(thread);
}

/* Context: the thread itself. */
static inline void gate_close(struct thread *thread, enum gate_bit bit)
{
    thread->gate &= ~(uint32_t)bit;
    if (UNLIKELY(thread->gate & GATE_PENDING))
        gate_settle(thread);
}
