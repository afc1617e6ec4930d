#include "unwind/eh_frame.h"

/* A pointer's encoding is a format in the low bits and what it is relative to above them. */
enum {
    FORMAT_MASK = 0x0f,
    FORMAT_NATIVE = 0x00,
    FORMAT_ULEB128 = 0x01,
    FORMAT_U16 = 0x02,
    FORMAT_U32 = 0x03,
    FORMAT_U64 = 0x04,
    FORMAT_SLEB128 = 0x09,
    FORMAT_S16 = 0x0a,
    FORMAT_S32 = 0x0b,
    FORMAT_S64 = 0x0c,
    RELATIVE_TO_ITSELF = 0x10,
    RELATIVE_TO_HEADER = 0x30,
    ENCODING_OMITTED = 0xff,
};

enum {
    MAX_ENTRY_BYTES = 1 << 20, /* bounds the time of one lookup */
    MAX_AUGMENTATION_LETTERS = 8,
};

struct table_row {
    int32_t code_offset;
    int32_t entry_offset;
};

static uint64_t read_number(struct cursor *cursor, uint8_t encoding)
{
    switch (encoding & FORMAT_MASK) {
    case FORMAT_S32:
        return (uint64_t)cursor_signed(cursor, 4);
    case FORMAT_U32:
        return cursor_unsigned(cursor, 4);
    case FORMAT_NATIVE:
    case FORMAT_U64:
    case FORMAT_S64:
        return cursor_unsigned(cursor, 8);
    case FORMAT_S16:
        return (uint64_t)cursor_signed(cursor, 2);
    case FORMAT_U16:
        return cursor_unsigned(cursor, 2);
    case FORMAT_ULEB128:
        return cursor_uleb128(cursor);
    case FORMAT_SLEB128:
        return (uint64_t)cursor_sleb128(cursor);
    default:
        cursor_fail(cursor);
        return 0;
    }
}

uint64_t fde_read_pointer(const struct fde *fde, struct cursor *cursor)
{
    uint64_t base = 0;
    int relation = fde->pointer_encoding & ~FORMAT_MASK;
    if (relation == RELATIVE_TO_ITSELF)
        base = window_address(fde->tables, cursor);
    else if (relation != 0)
        cursor_fail(cursor);
    return base + read_number(cursor, fde->pointer_encoding);
}

/* The body of the CIE or FDE at `address`. */
static struct cursor open_entry(const struct unwind_window *tables, uint64_t address)
{
    struct cursor cursor = window_cursor(tables, address);
    uint64_t size = cursor_unsigned(&cursor, 4);
    if (size == UINT32_MAX)
        size = cursor_unsigned(&cursor, 8);
    if (size > MAX_ENTRY_BYTES)
        cursor_fail(&cursor);
    return cursor_split(&cursor, size);
}

static bool read_augmentation(const uint8_t *letters, struct cursor *cie, struct fde *out)
{
    out->has_augmentation_data = *letters == 'z';
    if (!out->has_augmentation_data)
        return *letters == '\0';

    struct cursor data = cursor_split(cie, cursor_uleb128(cie));
    while (*++letters) {
        switch (*letters) {
        case 'R':
            out->pointer_encoding = cursor_byte(&data);
            break;
        case 'S':
            out->is_signal_frame = true;
            break;
        case 'P': /* the personality routine */
            read_number(&data, cursor_byte(&data));
            break;
        case 'L': /* the encoding of exception tables */
            cursor_byte(&data);
            break;
        case 'B': /* return addresses are signed with the second key */
        case 'G': /* the frame's memory is tagged */
            break;
        default:
            return false;
        }
    }
    return !data.failed;
}

static bool read_cie(uint64_t address, struct fde *out)
{
    struct cursor cie = open_entry(out->tables, address);
    uint64_t id = cursor_unsigned(&cie, 4);
    uint8_t version = cursor_byte(&cie);
    const uint8_t *letters = cie.next;
    for (int count = 0; cursor_byte(&cie) != '\0'; count++)
        if (count == MAX_AUGMENTATION_LETTERS)
            return false;
    if (version == 4)
        cursor_take(&cie, 2); /* the sizes of an address and a segment */

    out->code_alignment = cursor_uleb128(&cie);
    out->data_alignment = cursor_sleb128(&cie);
    uint64_t return_column = version == 1 ? cursor_byte(&cie) : cursor_uleb128(&cie);
    out->return_column = (uint8_t)return_column;
    if (cie.failed || id != 0 || version < 1 || version > 4 || return_column > UINT8_MAX ||
        !read_augmentation(letters, &cie, out))
        return false;
    out->common_program = cie;
    return true;
}

static bool read_fde(const struct unwind_window *tables, uint64_t address, struct fde *out)
{
    out->tables = tables;
    out->address = address;
    out->pointer_encoding = FORMAT_NATIVE;
    out->is_signal_frame = false;

    struct cursor entry = open_entry(tables, address);
    uint64_t body_address = window_address(tables, &entry);
    uint64_t cie_distance = cursor_unsigned(&entry, 4);
    if (cie_distance == 0 || !read_cie(body_address - cie_distance, out))
        return false;

    out->start = fde_read_pointer(out, &entry);
    out->end = out->start + read_number(&entry, out->pointer_encoding);
    if (out->has_augmentation_data)
        cursor_take(&entry, cursor_uleb128(&entry));
    out->program = entry;
    return !entry.failed;
}

static struct table_row row_at(const uint8_t *table, uint64_t index)
{
    struct table_row row;
    memcpy(&row, table + index * sizeof row, sizeof row);
    return row;
}

/* The last of `count` rows, at least one, that starts at or before `code_offset`; else the first.
 */
static struct table_row search_table(const uint8_t *table, uint64_t count, int64_t code_offset)
{
    uint64_t first = 0;
    while (count > 1) {
        uint64_t half = count / 2;
        /* The table is seldom in the CPU's caches: fetch both of the next probes meanwhile. */
        __builtin_prefetch(table + (first + half / 2) * sizeof(struct table_row));
        __builtin_prefetch(table + (first + half + half / 2) * sizeof(struct table_row));
        first += row_at(table, first + half).code_offset <= code_offset ? half : 0;
        count -= half;
    }
    return row_at(table, first);
}

enum fde_search fde_find(const struct unwind_module *module, uint64_t address, struct fde *out)
{
    if (module->eh_frame_hdr == 0)
        return FDE_ABSENT;

    struct cursor header = window_cursor(&module->tables, module->eh_frame_hdr);
    uint8_t version = cursor_byte(&header);
    uint8_t section_encoding = cursor_byte(&header);
    uint8_t count_encoding = cursor_byte(&header);
    uint8_t table_encoding = cursor_byte(&header);
    if (version != 1)
        return FDE_CORRUPT;
    /* Linkers write the table in this one encoding, or leave it out. */
    if (count_encoding == ENCODING_OMITTED || table_encoding != (RELATIVE_TO_HEADER | FORMAT_S32))
        return FDE_ABSENT;

    read_number(&header, section_encoding);
    uint64_t count = read_number(&header, count_encoding);
    if (header.failed || count > header.left / sizeof(struct table_row))
        return FDE_CORRUPT;
    if (count == 0)
        return FDE_ABSENT;

    struct table_row row =
        search_table(header.next, count, (int64_t)(address - module->eh_frame_hdr));
    if (!read_fde(&module->tables, module->eh_frame_hdr + (uint64_t)row.entry_offset, out))
        return FDE_CORRUPT;
    return address >= out->start && address < out->end ? FDE_FOUND : FDE_ABSENT;
}

bool unwind_function_bounds(const struct unwind_module *module, uint64_t address, uint64_t *start,
                            uint64_t *end)
{
    struct fde fde;
    if (fde_find(module, address, &fde) != FDE_FOUND)
        return false;
    *start = fde.start;
    *end = fde.end;
    return true;
}
