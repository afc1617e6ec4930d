/* Raises SIGTRAP after each instruction: by the trap flag on x86-64, by breakpoints on aarch64. */
#pragma once

#include "support/own_target.h"

#include <signal.h>
#include <sys/mman.h>

#if defined(__x86_64__)

enum { TRAP_FLAG = 0x100 };

static inline void trap_now(void)
{
    __asm__ volatile("int3" ::: "memory");
}

static inline void trap_disarm(ucontext_t *context)
{
    context->uc_mcontext.gregs[REG_EFL] &= ~TRAP_FLAG;
}

static inline void trap_arm(ucontext_t *context)
{
    context->uc_mcontext.gregs[REG_EFL] |= TRAP_FLAG;
}

/* The return address, if the one instruction between the two states was a call; else 0. */
static inline uint64_t trap_call_made(const struct unwind_registers *before,
                                      const struct unwind_registers *after)
{
    if (after->values[UNWIND_SP] != before->values[UNWIND_SP] - 8)
        return 0;
    uint64_t pushed = *(uint64_t *)own_pointer(after->values[UNWIND_SP]);
    return pushed - before->pc - 2 < 8 && pushed != after->pc ? pushed : 0;
}

#else

#define TRAP_START UINT32_C(0xd4200020) /* brk #1 */
#define TRAP_STEP UINT32_C(0xd4200000)

static struct {
    uint32_t *place;
    uint32_t original;
} breakpoints[2];
static int breakpoint_count;

static inline void trap_now(void)
{
    __asm__ volatile("brk #1" ::: "memory");
}

static inline void trap_write(uint32_t *place, uint32_t word)
{
    *(volatile uint32_t *)place = word;
    __asm__ volatile("dc cvau, %0; dsb ish; ic ivau, %0; dsb ish; isb" ::"r"(place) : "memory");
}

static inline void trap_disarm(ucontext_t *context)
{
    while (breakpoint_count > 0) {
        breakpoint_count--;
        trap_write(breakpoints[breakpoint_count].place, breakpoints[breakpoint_count].original);
    }
    if (*(uint32_t *)own_pointer(context->uc_mcontext.pc) == TRAP_START)
        context->uc_mcontext.pc += 4;
}

static inline int64_t trap_distance(uint32_t word, int lowest, int bits)
{
    return (int64_t)((int32_t)(word << (32 - lowest - bits)) >> (32 - bits)) * 4;
}

/* Sets where the next instruction may lead, and returns how many such places there are. */
static inline int trap_successors(const mcontext_t *state, uint64_t out[2])
{
    const uint32_t *code = own_pointer(state->pc);
    out[0] = state->pc + 4;
    if ((*code & 0x7c000000) == 0x14000000) { /* b, bl */
        out[0] = state->pc + trap_distance(*code, 0, 26);
    } else if ((*code & 0xfe000000) == 0xd6000000) { /* br, blr, ret; retaa names no register */
        unsigned number = *code >> 5 & 31;
        out[0] = state->regs[number == 31 ? 30 : number] & UINT64_MAX >> 16;
    } else if ((*code & 0xff000000) == 0x54000000 || (*code & 0x7c000000) == 0x34000000) {
        out[1] = state->pc + trap_distance(*code, 5, (*code & 0x7e000000) == 0x36000000 ? 14 : 19);
        return 2;
    }
    return 1;
}

static inline void trap_arm(ucontext_t *context)
{
    uint64_t places[2];
    int count = trap_successors(&context->uc_mcontext, places);
    for (int i = 0; i < count; i++) {
        /* Our own handler must get through the signal trampoline. */
        if (*(uint32_t *)own_pointer(places[i]) == 0xd2801168)
            return;
        mprotect(own_pointer(places[i] & ~4095UL), 4096, PROT_READ | PROT_WRITE | PROT_EXEC);
    }
    /* From here on nothing may be called that the breakpoints could be in. */
    for (; breakpoint_count < count; breakpoint_count++) {
        uint32_t *place = own_pointer(places[breakpoint_count]);
        breakpoints[breakpoint_count].place = place;
        breakpoints[breakpoint_count].original = *place;
        trap_write(place, TRAP_STEP);
    }
}

static inline uint64_t trap_call_made(const struct unwind_registers *before,
                                      const struct unwind_registers *after)
{
    uint32_t word = *(uint32_t *)own_pointer(before->pc);
    bool is_call = (word & 0xfc000000) == 0x94000000 || (word & 0xfefff000) == 0xd63f0000;
    return is_call ? after->values[UNWIND_LR] : 0;
}

#endif
