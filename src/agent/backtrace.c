/* A stack as plain addresses, for the gperftools adapter. */
#include "agent/host.h"
#include "capture/memory.h"
#include "capture/modules.h"
#include "capture/stack.h"
#include "wire/frame.h"

enum { MAX_FRAMES = 256 };

int lark_private_backtrace(void **addresses, int capacity, int skip, const void *ucontext)
{
    struct unwind_registers registers;
    if (ucontext)
        unwind_registers_from_context(&registers, ucontext);
    else
        unwind_registers_here(&registers);
    uint64_t frames[MAX_FRAMES + 2];
    struct stack_request request = {.registers = &registers, .depth = MAX_FRAMES};
    uint32_t frame_count = stack_take(&request, frames).count;

    int count = 0;
    for (uint32_t i = (uint32_t)skip + !ucontext; i < frame_count && count < capacity; i++)
        if (frame_space(frames[i]) != FRAME_MARK)
            addresses[count++] = (void *)memory_at(modules_address(frames[i]) + (i > 0));
    return count;
}
