/* The running program as a target of the unwinder. Modules are those loaded at the start. */
#pragma once

#include "base/macros.h"
#include "unwind/unwind.h"

#include <errno.h>
#include <link.h>
#include <pthread.h>
#include <sys/syscall.h>
#include <unistd.h>

static struct {
    struct unwind_module modules[64];
    size_t count;
    struct unwind_cache cache;
} own;

static inline void *own_pointer(uint64_t address)
{
    return (void *)(uintptr_t)address; /* NOLINT(performance-no-int-to-ptr) */
}

static inline int own_add_module(struct dl_phdr_info *info, size_t size, void *unused)
{
    (void)size;
    (void)unused;
    struct unwind_module *module = &own.modules[own.count++];
    *module = (struct unwind_module){.start = UINT64_MAX,
                                     .frame_offset = (own.count << 48) - info->dlpi_addr};
    const ElfW(Phdr) *const end = info->dlpi_phdr + info->dlpi_phnum;
    for (const ElfW(Phdr) *segment = info->dlpi_phdr; segment < end; segment++)
        if (segment->p_type == PT_GNU_EH_FRAME)
            module->eh_frame_hdr = info->dlpi_addr + segment->p_vaddr;
    for (const ElfW(Phdr) *segment = info->dlpi_phdr; segment < end; segment++) {
        uint64_t start = info->dlpi_addr + segment->p_vaddr;
        if (segment->p_type != PT_LOAD)
            continue;
        module->start = start < module->start ? start : module->start;
        module->end = start + segment->p_memsz;
        if (module->eh_frame_hdr - start < segment->p_memsz)
            module->tables = (struct unwind_window){own_pointer(start), start, segment->p_memsz};
    }
    return own.count == COUNT_OF(own.modules);
}

static inline const struct unwind_module *own_find_module(void *context, uint64_t address)
{
    (void)context;
    for (size_t i = 0; i < own.count; i++)
        if (address >= own.modules[i].start && address < own.modules[i].end)
            return &own.modules[i];
    return NULL;
}

/* The kernel, like qemu, copies the mask in before it looks at what to do with it. */
static inline bool own_is_readable(uint64_t address)
{
    int saved_errno = errno;
    bool readable = address >= 4096 && syscall(SYS_rt_sigprocmask, -1, address & ~7UL, NULL, 8) &&
                    errno == EINVAL;
    errno = saved_errno;
    return readable;
}

__attribute__((no_sanitize("address"))) static inline bool own_read(void *context, uint64_t address,
                                                                    void *out, size_t size)
{
    (void)context;
    if (!own_is_readable(address) || !own_is_readable(address + size - 1))
        return false;
    for (size_t i = 0; i < size; i++)
        ((uint8_t *)out)[i] = *(const volatile uint8_t *)own_pointer(address + i);
    return true;
}

/* The address that a reported frame stands for. */
static inline uint64_t own_address(uint64_t frame)
{
    return frame >> 48 ? frame - own.modules[(frame >> 48) - 1].frame_offset : frame;
}

/* A target for the calling thread. The first call must come before there are other threads. */
static inline struct unwind_target own_target(void)
{
    if (own.count == 0)
        dl_iterate_phdr(own_add_module, NULL);
    pthread_attr_t attributes;
    void *stack = NULL;
    size_t size = 0;
    if (pthread_getattr_np(pthread_self(), &attributes) == 0) {
        pthread_attr_getstack(&attributes, &stack, &size);
        pthread_attr_destroy(&attributes);
    }
    static __thread struct unwind_trail trail;
    return (struct unwind_target){.cache = &own.cache,
                                  .trail = &trail,
                                  .stack = {stack, (uintptr_t)stack, size},
                                  .find_module = own_find_module,
                                  .read = own_read};
}
