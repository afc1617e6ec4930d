/* Runs an FDE's call frame instructions to get the row of rules for one address. */
#pragma once

#include "unwind/arch.h"
#include "unwind/eh_frame.h"

/* Where the caller's value of a register is. */
enum cfi_rule {
    CFI_SAME,
    CFI_UNDEFINED,
    CFI_AT_OFFSET, /* saved at the CFA plus the operand */
    CFI_IS_OFFSET,
    CFI_IN_REGISTER,
    CFI_AT_EXPRESSION, /* the operand is the expression's distance from the FDE */
    CFI_IS_EXPRESSION,
};

struct cfi_row {
    int32_t cfa_offset;
    int32_t cfa_expression; /* its distance from the FDE; 0 to use the register and the offset */
    uint8_t cfa_register;
    uint8_t rules[ARCH_COLUMNS];
    int32_t operands[ARCH_COLUMNS];
};

/* False if the instructions are corrupt or unsupported. */
bool cfi_find_row(const struct fde *fde, uint64_t address, struct cfi_row *out);

/* False if a simple rule cannot say what the row says of the CFA, the return address and fp. */
bool cfi_simplify(const struct fde *fde, const struct cfi_row *row, struct unwind_simple_rule *out);
