/* A small Forth-like VM that shows each way in which a runtime can describe itself to Stacklark.
 * One bytecode runs on three engines: an interpreter, a JIT and a simulated CPU. */
#pragma once

#include <pthread.h>
#include <semaphore.h>
#include <stacklark.h>
#include <stdbool.h>

enum { MAX_WORDS = 64, MAX_CODE = 1024, MAX_CALLS = 1024 };

/* An integer times two, or the index of a pair times two plus one. */
typedef int64_t value;

enum opcode {
    OP_ENTER,
    OP_RETURN,
    OP_CALL,
    OP_JUMP,
    OP_JUMP_IF_ZERO,
    OP_PUSH,
    OP_DUP,
    OP_DROP,
    OP_SWAP,
    OP_OVER,
    OP_ADD,
    OP_SUBTRACT,
    OP_LESS,
    OP_CONS,
};

struct instruction {
    enum opcode opcode;
    int32_t operand; /* a value, a word, or an instruction */
    uint32_t line;
};

struct word {
    char name[32];
    lark_function function;
    int32_t start; /* its OP_ENTER */
    int32_t end;   /* just past its OP_RETURN */
};

struct script {
    struct instruction code[MAX_CODE];
    struct word words[MAX_WORDS];
    int32_t word_count;
};

struct pair {
    value head, tail;
};

struct heap {
    struct pair *space, *spare;
    int64_t used;
    int64_t allocated;
    lark_class pair_class;
    value *roots_end;
    pthread_t collector;
    sem_t wanted, done;
    double collecting_seconds;
};

struct vm {
    lark_isolate *isolate;
    struct script script;
    struct heap heap;
    value *stack; /* its first value stays empty */
    void *engine_state;
};

struct engine {
    const char *name;
    void (*start)(struct vm *vm);
    void (*run)(struct vm *vm, int32_t word);
    void (*stop)(struct vm *vm);
};

extern const struct engine walked_interpreter, safe_point_interpreter, jit, simulator;

__attribute__((noreturn, format(printf, 1, 2))) void die(const char *format, ...);
void *allocate(size_t size);
double cpu_seconds(void);

void compile(const char *path, struct script *out);

void heap_start(struct vm *vm);
void heap_stop(struct vm *vm);

/* Replaces the top two values with a pair of them, and returns the new top. */
value *heap_cons(value *top, struct vm *vm);

/* Runs an instruction that is no call or return. Returns the next one. */
__attribute__((always_inline)) static inline const struct instruction *
execute(struct vm *vm, const struct instruction *instruction, value **top_pointer)
{
    value *top = *top_pointer;
    value first = top[0];
    const struct instruction *next = instruction + 1;
    switch (instruction->opcode) {
    case OP_JUMP_IF_ZERO:
        top--;
        next = first ? next : &vm->script.code[instruction->operand];
        break;
    case OP_JUMP:
        next = &vm->script.code[instruction->operand];
        break;
    case OP_PUSH:
        *++top = instruction->operand;
        break;
    case OP_DUP:
        *++top = first;
        break;
    case OP_DROP:
        top--;
        break;
    case OP_SWAP:
        top[0] = top[-1];
        top[-1] = first;
        break;
    case OP_OVER:
        top[1] = top[-1];
        top++;
        break;
    case OP_ADD:
        *--top += first;
        break;
    case OP_SUBTRACT:
        *--top -= first;
        break;
    case OP_LESS:
        top--;
        *top = *top < first ? 2 : 0;
        break;
    case OP_CONS:
        top = heap_cons(top, vm);
        break;
    default:
        break;
    }
    *top_pointer = top;
    return next;
}
