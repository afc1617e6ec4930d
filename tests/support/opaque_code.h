/* A piece of generated code for x86-64 that no walk can cross unaided. */
#pragma once

#include "support/program.h"

#include <stacklark.h>
#include <string.h>
#include <sys/mman.h>

/* Saves rbp, fills it and its frame with junk, counts rsi down to 0, and calls rdi with the
 * registers for an exit frame: its own rsp and the caller's rbp. */
static const unsigned char opaque_code[] = {
    0x55,                               /*  0 push rbp */
    0x48, 0x89, 0xf8,                   /*  1 mov rax, rdi */
    0x48, 0xc7, 0xc5, 0x11, 0,    0, 0, /*  4 mov rbp, 0x11 */
    0x55, 0x55,                         /* 11 push rbp; push rbp */
    0x48, 0xff, 0xce, 0x75, 0xfb,       /* 13 dec rsi; jnz 13 */
    0xff, 0xd0,                         /* 18 call rax */
    0x48, 0x83, 0xc4, 0x10,             /* 20 add rsp, 16 */
    0x5d,                               /* 24 pop rbp */
    0xc3,                               /* 25 ret */
};
static const struct lark_code_rule rules[] = {
    {0, LARK_FROM_SP, 8, -8, 0},     {1, LARK_FROM_SP, 16, -8, -16},
    {12, LARK_FROM_SP, 24, -8, -16}, {13, LARK_FROM_SP, 32, -8, -16},
    {24, LARK_FROM_SP, 16, -8, -16}, {25, LARK_FROM_SP, 8, -8, 0},
};

typedef void generated(void (*callee)(void), long count);
static unsigned char *page;

static inline void map_page(void)
{
    page = mmap(NULL, 4096, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    CHECK(page != MAP_FAILED);
}

static inline generated *place(size_t offset, const char *name, size_t rule_count)
{
    memcpy(page + offset, opaque_code, sizeof opaque_code);
    struct lark_code code = {.size = sizeof code,
                             .start = page + offset,
                             .code_bytes = sizeof opaque_code,
                             .function = lark_function_intern(name, NULL, 0),
                             .rules = rules,
                             .rule_count = rule_count};
    CHECK(lark_code_register(&code) == 0);
    return (generated *)(page + offset);
}
