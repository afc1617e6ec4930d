/* The interpreter, twice over: one whose frames a signal handler may walk at any moment, and one
 * that hands them over at its next safe point. */
#include "vm.h"

#include <signal.h>
#include <stdlib.h>

struct call {
    lark_function function;
    const struct instruction *instruction;
};

/* Volatile, so that the handler sees each call whole before it sees the depth that includes it. */
struct interpreter {
    volatile struct call calls[MAX_CALLS];
    volatile int depth;
    const void *volatile position; /* a local variable of interpret() */
    volatile sig_atomic_t safe_point_wanted;
    struct lark_frame frames[MAX_CALLS];
};

static int walk(void *data, const struct lark_registers *registers, struct lark_frame *frames,
                int capacity)
{
    (void)registers;
    const struct interpreter *interpreter = data;
    int count = 0;
    for (; count < interpreter->depth && count < capacity; count++) {
        const volatile struct call *call = &interpreter->calls[interpreter->depth - 1 - count];
        frames[count] = (struct lark_frame){.function = call->function,
                                            .line = call->instruction->line,
                                            .position = interpreter->position};
    }
    return count;
}

static int request_safe_point(void *data, const struct lark_registers *registers)
{
    (void)registers;
    struct interpreter *interpreter = data;
    interpreter->safe_point_wanted = interpreter->depth > 0;
    return interpreter->safe_point_wanted;
}

static void reach_safe_point(struct interpreter *interpreter)
{
    interpreter->safe_point_wanted = false;
    int count = walk(interpreter, NULL, interpreter->frames, MAX_CALLS);
    lark_complete_samples(interpreter->frames, (size_t)count);
}

static const struct instruction *call(struct vm *vm, int32_t word_number)
{
    struct interpreter *interpreter = vm->engine_state;
    const struct word *word = &vm->script.words[word_number];
    if (interpreter->depth == MAX_CALLS)
        die("calls go too deep");
    interpreter->calls[interpreter->depth].function = word->function;
    interpreter->calls[interpreter->depth].instruction = &vm->script.code[word->start];
    interpreter->depth++;
    return &vm->script.code[word->start];
}

static void interpret(struct vm *vm, int32_t word)
{
    struct interpreter *interpreter = vm->engine_state;
    char local;
    interpreter->position = &local;
    value *top = vm->stack;
    for (const struct instruction *next = call(vm, word); interpreter->depth > 0;) {
        if (interpreter->safe_point_wanted)
            reach_safe_point(interpreter);
        interpreter->calls[interpreter->depth - 1].instruction = next;
        if (next->opcode == OP_CALL)
            next = call(vm, next->operand);
        else if (next->opcode != OP_RETURN)
            next = execute(vm, next, &top);
        else if (--interpreter->depth > 0)
            next = interpreter->calls[interpreter->depth - 1].instruction + 1;
    }
    if (interpreter->safe_point_wanted)
        reach_safe_point(interpreter);
    interpreter->position = NULL;
}

static void start(struct vm *vm, struct lark_hooks hooks)
{
    hooks.size = sizeof hooks;
    hooks.data = vm->engine_state = allocate(sizeof(struct interpreter));
    lark_thread_set_hooks(&hooks);
}

static void start_walked(struct vm *vm)
{
    start(vm, (struct lark_hooks){.walk = walk});
}

static void start_with_safe_points(struct vm *vm)
{
    start(vm, (struct lark_hooks){.request_safe_point = request_safe_point});
}

static void stop(struct vm *vm)
{
    lark_thread_set_hooks(NULL);
    free(vm->engine_state);
}

const struct engine walked_interpreter = {"interpreter", start_walked, interpret, stop};
const struct engine safe_point_interpreter = {"safe-points", start_with_safe_points, interpret,
                                              stop};
