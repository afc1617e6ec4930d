#include "symbols/dwarf_image.h"

#include "base/macros.h"

#include <libdeflate.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

static const char *const kinds[] = {
    "abbrev", "addr", "info", "line", "line_str", "ranges", "rnglists", "str", "str_offsets",
};

enum { NAMES_INDEX = 1, MAX_NAME_BYTES = 32, ALIGNMENT = 8 };

/* The start of the image. The contents of the sections follow. */
struct front {
    Elf64_Ehdr header;
    Elf64_Shdr sections[NAMES_INDEX + 1 + COUNT_OF(kinds)];
    char names[NAMES_INDEX + 1 + COUNT_OF(kinds)][MAX_NAME_BYTES];
};

struct part {
    struct elf_section section;
    bool needs_inflating; /* any other compression is left to libelf */
    size_t size;          /* in the image; 0 if it is absent */
};

static struct part find_part(const struct elf_file *file, const char *kind)
{
    char name[MAX_NAME_BYTES], old_name[MAX_NAME_BYTES];
    stpcpy(stpcpy(name, ".debug_"), kind);
    stpcpy(stpcpy(old_name, ".zdebug_"), kind);
    struct part part = {0};
    if (!elf_file_find_section(file, name, &part.section) &&
        !elf_file_find_section(file, old_name, &part.section))
        return part;
    GElf_Chdr packed = {0};
    if (part.section.header.sh_size > ELF_MAX_SECTION_BYTES ||
        (gelf_getchdr(part.section.handle, &packed) && packed.ch_size > ELF_MAX_SECTION_BYTES))
        return part;
    part.needs_inflating = packed.ch_type == ELFCOMPRESS_ZLIB;
    part.size = part.needs_inflating ? packed.ch_size : part.section.header.sh_size;
    return part;
}

static bool inflate_part(const struct elf_file *file, const struct part *part, void *out)
{
    const Elf_Data *packed = elf_section_data(&part->section);
    size_t header_size = gelf_fsize(file->elf, ELF_T_CHDR, 1, EV_CURRENT);
    struct libdeflate_decompressor *decompressor = libdeflate_alloc_decompressor();
    bool ok = packed && decompressor &&
              libdeflate_zlib_decompress(decompressor, (char *)packed->d_buf + header_size,
                                         packed->d_size - header_size, out, part->size,
                                         NULL) == LIBDEFLATE_SUCCESS;
    libdeflate_free_decompressor(decompressor);
    return ok;
}

static bool read_part(const struct elf_file *file, const struct part *part, void *out)
{
    if (part->needs_inflating)
        return inflate_part(file, part, out);
    off_t offset = (off_t)part->section.header.sh_offset;
    return pread(file->fd, out, part->size, offset) == (ssize_t)part->size;
}

static void start_front(struct front *front, const struct elf_file *file)
{
    gelf_getehdr(file->elf, &front->header);
    front->header.e_ident[EI_CLASS] = ELFCLASS64;
    front->header.e_phoff = front->header.e_phnum = 0;
    front->header.e_shoff = offsetof(struct front, sections);
    front->header.e_shentsize = sizeof *front->sections;
    front->header.e_shnum = NAMES_INDEX + 1;
    front->header.e_shstrndx = NAMES_INDEX;
    front->sections[NAMES_INDEX] = (Elf64_Shdr){.sh_type = SHT_STRTAB,
                                                .sh_offset = offsetof(struct front, names),
                                                .sh_size = sizeof front->names};
}

static void list_part(struct front *front, const struct part *part, size_t offset)
{
    uint32_t index = front->header.e_shnum++;
    stpcpy(front->names[index], part->section.name);
    front->sections[index] = (Elf64_Shdr){
        .sh_name = index * MAX_NAME_BYTES,
        .sh_type = SHT_PROGBITS,
        .sh_flags = part->needs_inflating ? 0 : part->section.header.sh_flags & SHF_COMPRESSED,
        .sh_offset = offset,
        .sh_size = part->size,
    };
}

struct dwarf_image dwarf_image_open(const struct elf_file *file)
{
    if (!file->elf)
        return (struct dwarf_image){0};
    struct part parts[COUNT_OF(kinds)];
    size_t size = sizeof(struct front);
    for (size_t i = 0; i < COUNT_OF(kinds); i++) {
        parts[i] = find_part(file, kinds[i]);
        size += roundup(parts[i].size, ALIGNMENT);
    }
    char *bytes = calloc(1, size);
    if (!bytes)
        return (struct dwarf_image){0};

    struct front *front = (struct front *)bytes;
    start_front(front, file);
    for (size_t i = 0, offset = sizeof *front; i < COUNT_OF(kinds); i++) {
        if (parts[i].size && read_part(file, &parts[i], bytes + offset))
            list_part(front, &parts[i], offset);
        offset += roundup(parts[i].size, ALIGNMENT);
    }
    Elf *elf = elf_memory(bytes, size);
    return (struct dwarf_image){elf ? dwarf_begin_elf(elf, DWARF_C_READ, NULL) : NULL, elf, bytes};
}

void dwarf_image_close(struct dwarf_image *image)
{
    dwarf_end(image->dwarf);
    elf_end(image->elf);
    free(image->bytes);
    *image = (struct dwarf_image){0};
}
