#include "preload/filter.h"

#include <linux/audit.h>
#include <linux/seccomp.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#if defined(__aarch64__)
#define NATIVE_ARCHITECTURE AUDIT_ARCH_AARCH64
#else
#define NATIVE_ARCHITECTURE AUDIT_ARCH_X86_64
#endif

/* We follow the accumulator while it depends only on the call's number and the architecture. Jumps
 * only go forward, so one pass can carry to each instruction what the ways to it have in common. */
enum knowledge { UNREACHED, HOLDS_NUMBER, HOLDS_ARCHITECTURE, UNKNOWN };

static void reach(uint8_t *states, size_t count, size_t target, enum knowledge state)
{
    if (target < count)
        states[target] = states[target] == UNREACHED || states[target] == state ? state : UNKNOWN;
}

static enum filter_verdict verdict_of(struct sock_filter step)
{
    uint32_t action = step.k & SECCOMP_RET_ACTION_FULL;
    if (BPF_RVAL(step.code) != BPF_K)
        return FILTER_PUNISHES;
    if (action == SECCOMP_RET_ALLOW || action == SECCOMP_RET_LOG)
        return FILTER_ALLOWS;
    return action == SECCOMP_RET_ERRNO ? FILTER_REFUSES : FILTER_PUNISHES;
}

static bool test(struct sock_filter jump, uint32_t value)
{
    switch (BPF_OP(jump.code)) {
    case BPF_JEQ:
        return value == jump.k;
    case BPF_JGT:
        return value > jump.k;
    case BPF_JGE:
        return value >= jump.k;
    default:
        return value & jump.k;
    }
}

static enum knowledge state_after(struct sock_filter step, enum knowledge before)
{
    if (step.code == (BPF_LD | BPF_W | BPF_ABS) && step.k == offsetof(struct seccomp_data, nr))
        return HOLDS_NUMBER;
    if (step.code == (BPF_LD | BPF_W | BPF_ABS) && step.k == offsetof(struct seccomp_data, arch))
        return HOLDS_ARCHITECTURE;
    bool writes = BPF_CLASS(step.code) == BPF_LD || BPF_CLASS(step.code) == BPF_ALU ||
                  step.code == (BPF_MISC | BPF_TXA);
    return writes ? UNKNOWN : before;
}

enum filter_verdict filter_judge(const struct sock_fprog *filter, long number)
{
    size_t count = filter->len;
    uint8_t states[count + 1];
    for (size_t i = 0; i < count; i++)
        states[i] = i == 0 ? UNKNOWN : UNREACHED;

    enum filter_verdict worst = FILTER_ALLOWS;
    for (size_t i = 0; i < count; i++) {
        struct sock_filter step = filter->filter[i];
        enum knowledge state = states[i];
        if (state == UNREACHED)
            continue;
        if (BPF_CLASS(step.code) == BPF_RET) {
            worst = verdict_of(step) > worst ? verdict_of(step) : worst;
        } else if (BPF_CLASS(step.code) != BPF_JMP) {
            reach(states, count, i + 1, state_after(step, state));
        } else if (BPF_OP(step.code) == BPF_JA) {
            reach(states, count, i + 1 + step.k, state);
        } else {
            bool decided = state != UNKNOWN && BPF_SRC(step.code) == BPF_K;
            bool taken = test(step, state == HOLDS_NUMBER ? (uint32_t)number : NATIVE_ARCHITECTURE);
            if (!decided || taken)
                reach(states, count, i + 1 + step.jt, state);
            if (!decided || !taken)
                reach(states, count, i + 1 + step.jf, state);
        }
    }
    return worst;
}
