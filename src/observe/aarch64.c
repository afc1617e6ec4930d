/* aarch64: compilers describe a frame from the stack pointer unless its size varies, and then there
 * is nothing to measure. */
#include "observe/calls.h"

#if defined(__aarch64__)

#include "unwind/arch.h"

/* No unwind rule needs x0 to x5. */
void calls_add_arguments(struct unwind_registers *registers, const uint64_t *arguments)
{
    (void)registers, (void)arguments;
}

struct calls_frame calls_measure_frame(const struct unwind_target *target, uint64_t start,
                                       uint64_t end, uint64_t pc)
{
    (void)target, (void)start, (void)end, (void)pc;
    return (struct calls_frame){0};
}

enum calls_verdict calls_judge(const struct unwind_target *target, uint64_t return_address,
                               uint64_t callee)
{
    (void)callee;
    struct code_reader code = {.target = target};
    return arch_follows_call(&code, return_address) ? CALLS_PERHAPS : CALLS_NEVER;
}

#endif
