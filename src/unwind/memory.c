#include "unwind/memory.h"

int code_byte(struct code_reader *code, uint64_t address)
{
    uint64_t offset = address % sizeof code->block;
    if (!code->has_block || code->block_address != address - offset) {
        code->block_address = address - offset;
        code->has_block = code->target->read(code->target->context, code->block_address,
                                             code->block, sizeof code->block);
    }
    return code->has_block ? code->block[offset] : -1;
}

bool code_matches(struct code_reader *code, uint64_t address, const uint16_t *pattern, size_t size)
{
    for (size_t i = 0; i < size; i++)
        if (pattern[i] != CODE_ANY && pattern[i] != code_byte(code, address + i))
            return false;
    return true;
}
