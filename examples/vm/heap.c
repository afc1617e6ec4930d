/* Pairs, and a copying collector that runs on a helper thread while the mutator waits. */
#include "vm.h"

#include <stdlib.h>

enum { SPACE_PAIRS = 1 << 18, SPACE_BYTES = SPACE_PAIRS * sizeof(struct pair), MOVED = -1 };

static value evacuate(struct heap *heap, value reference)
{
    if (reference % 2 == 0)
        return reference;
    struct pair *old = &heap->spare[reference / 2];
    if (old->head != MOVED) {
        heap->space[heap->used] = *old;
        *old = (struct pair){MOVED, heap->used++ * 2 + 1};
    }
    return old->tail;
}

/* The collector never visits a dead pair, so the profiler asks about the few that it has sampled.
 */
static const void *locate(void *space, const void *object)
{
    const struct pair *old = object;
    return space && old->head == MOVED ? (struct pair *)space + old->tail / 2 : NULL;
}

static void collect(struct vm *vm)
{
    struct heap *heap = &vm->heap;
    struct pair *old_space = heap->space;
    heap->space = heap->spare;
    heap->spare = old_space;
    heap->used = 0;
    for (value *root = vm->stack + 1; root < heap->roots_end; root++)
        *root = evacuate(heap, *root);
    for (int64_t scanned = 0; scanned < heap->used; scanned++) {
        heap->space[scanned].head = evacuate(heap, heap->space[scanned].head);
        heap->space[scanned].tail = evacuate(heap, heap->space[scanned].tail);
    }
    lark_objects_sweep(old_space, SPACE_BYTES, locate, heap->space);
}

/* With profiling disabled, not even the interrupter breaks a wait. */
static void wait_for(sem_t *event)
{
    lark_thread_disable_profiling();
    sem_wait(event);
    lark_thread_enable_profiling();
}

static void *run_collector(void *argument)
{
    struct vm *vm = argument;
    pthread_setname_np(pthread_self(), "collector");
    lark_isolate_enter(vm->isolate, LARK_HELPER);
    lark_set_vm_tag(lark_tag_intern("Collect"));
    for (wait_for(&vm->heap.wanted); vm->heap.roots_end; wait_for(&vm->heap.wanted)) {
        collect(vm);
        sem_post(&vm->heap.done);
    }
    vm->heap.collecting_seconds = cpu_seconds();
    lark_isolate_exit();
    return NULL;
}

value *heap_cons(value *top, struct vm *vm)
{
    struct heap *heap = &vm->heap;
    if (heap->used == SPACE_PAIRS) {
        heap->roots_end = top + 1;
        sem_post(&heap->wanted);
        wait_for(&heap->done);
        if (heap->used == SPACE_PAIRS)
            die("the heap is full");
    }
    heap->space[heap->used] = (struct pair){top[0], top[-1]};
    lark_object_allocated(&heap->space[heap->used], sizeof(struct pair), heap->pair_class);
    heap->allocated++;
    top[-1] = heap->used++ * 2 + 1;
    return top - 1;
}

void heap_start(struct vm *vm)
{
    struct heap *heap = &vm->heap;
    heap->space = allocate(SPACE_BYTES);
    heap->spare = allocate(SPACE_BYTES);
    heap->pair_class = lark_class_intern("Pair");
    sem_init(&heap->wanted, 0, 0);
    sem_init(&heap->done, 0, 0);
    if (pthread_create(&heap->collector, NULL, run_collector, vm) != 0)
        die("cannot start the collector");
}

void heap_stop(struct vm *vm)
{
    struct heap *heap = &vm->heap;
    heap->roots_end = NULL;
    sem_post(&heap->wanted);
    pthread_join(heap->collector, NULL);
    lark_objects_sweep(heap->space, SPACE_BYTES, locate, NULL);
    free(heap->space);
    free(heap->spare);
}
