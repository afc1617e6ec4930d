/* x86-64: enough of an instruction to find its end and follow the stack. Signal-safe. */
#pragma once

#include "unwind/arch.h"

enum { NO_REGISTER = -1 };
enum { RSP = 4, RBP = 5 }; /* as instructions number them */
enum { REX_B = 1, REX_R = 4, REX_W = 8 };
enum { MAP_0F = 0x100, MAP_0F38 = 0x200, MAP_0F3A = 0x300 };

struct instruction {
    struct code_reader *code;
    uint64_t next; /* while decoding, the next byte; then the next instruction */
    bool failed;
    bool has_short_operand;
    uint8_t rex;
    int opcode;    /* with its map */
    int extension; /* ModRM's middle field, where it is part of the opcode */
    int reg;       /* the same field as a register */
    int rm;        /* the other operand, if it is a register */
    int base;      /* else its base register, if it has one and no index */
    bool is_rip_relative;
    int64_t displacement;
    int64_t immediate;
};

/* False if it cannot be read, is not understood, or is one after which no code runs. */
bool instruction_decode(struct code_reader *code, uint64_t address, struct instruction *in);
