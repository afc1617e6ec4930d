#include "observe/code_rules.h"

#include "wire/code_table.h"

enum { MAX_STEPS = 65536 };

static bool find_piece(struct code_rules *rules, uint64_t address, struct code_piece *piece,
                       uint64_t *offset)
{
    struct remote *remote = rules->remote;
    uint64_t chain = rules->table_address + offsetof(struct code_table, chains) +
                     (address >> CODE_PAGE_SHIFT) % CODE_CHAINS * sizeof(uint64_t);
    uint8_t is_used;
    uint64_t next;
    if (!remote_read(remote, rules->table_address + offsetof(struct code_table, used), &is_used,
                     sizeof is_used) ||
        !is_used || !remote_read(remote, chain, &next, sizeof next))
        return false;

    for (struct code_link link; next && rules->steps++ < MAX_STEPS; next = (uintptr_t)link.next) {
        struct record_code code;
        if (!remote_read(remote, next, &link, sizeof link) ||
            !remote_read(remote, (uintptr_t)link.piece, piece, sizeof *piece) ||
            !remote_read(remote, (uintptr_t)piece->record, &code, sizeof code))
            return false;
        *offset = address - code.start;
        if (*offset < code.size)
            return true;
    }
    return false;
}

bool code_rules_find(struct code_rules *rules, uint64_t address, struct unwind_simple_rule *out)
{
    struct code_piece piece;
    uint64_t offset;
    if (!find_piece(rules, address, &piece, &offset))
        return false;
    size_t low = 0;
    for (size_t high = piece.rule_count; low < high;) {
        size_t middle = low + (high - low) / 2;
        struct lark_code_rule rule;
        if (!remote_read(rules->remote, (uintptr_t)piece.rules + middle * sizeof rule, &rule,
                         sizeof rule))
            return false;
        if (rule.offset > offset) {
            high = middle;
            continue;
        }
        low = middle + 1;
        *out = (struct unwind_simple_rule){rule.base == LARK_FROM_FP, rule.caller_sp,
                                           rule.return_offset, rule.fp_offset};
    }
    return low > 0;
}
