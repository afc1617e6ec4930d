#include "capture/image.h"

#include "capture/memory.h"
#include "wire/region.h"

#include <string.h>
#include <sys/auxv.h>

struct headers {
    const Elf64_Phdr *items;
    size_t count;
};

static struct headers headers_at(struct memory_probe *probe, uint64_t address)
{
    const Elf64_Ehdr *elf = memory_at(address);
    if (!memory_readable(probe, address, sizeof *elf) || memcmp(elf->e_ident, ELFMAG, SELFMAG) != 0)
        return (struct headers){0};
    return (struct headers){memory_at(address + elf->e_phoff), elf->e_phnum};
}

static struct headers find_headers(struct memory_probe *probe, const struct image *image,
                                   uint64_t map_start)
{
    if (image->kind == IMAGE_PROGRAM)
        return (struct headers){memory_at(getauxval(AT_PHDR)), getauxval(AT_PHNUM)};
    /* For a file that the kernel mapped with gaps, the loader gives the start of one segment. */
    struct headers headers = headers_at(probe, map_start);
    return headers.count ? headers : headers_at(probe, image->load_bias);
}

static void find_build_id(struct memory_probe *probe, const Elf64_Phdr *segment,
                          struct image *image)
{
    enum { MAX_NOTE_BYTES = 65536 };
    uint64_t next = image->load_bias + segment->p_vaddr;
    uint64_t end = next + segment->p_filesz;
    uint64_t padding = segment->p_align == 8 ? 7 : 3;
    if (segment->p_filesz > MAX_NOTE_BYTES || !memory_readable(probe, next, segment->p_filesz))
        return;
    while (next + sizeof(Elf64_Nhdr) <= end) {
        const Elf64_Nhdr *note = memory_at(next);
        uint64_t data = (next + sizeof *note + note->n_namesz + padding) & ~padding;
        if (data + note->n_descsz > end)
            return;
        if (note->n_type == NT_GNU_BUILD_ID && note->n_namesz == sizeof ELF_NOTE_GNU &&
            memcmp(note + 1, ELF_NOTE_GNU, sizeof ELF_NOTE_GNU) == 0 && note->n_descsz > 0 &&
            note->n_descsz <= REGION_BUILD_ID_BYTES) {
            image->build_id = memory_at(data);
            image->build_id_size = (uint8_t)note->n_descsz;
        }
        next = (data + note->n_descsz + padding) & ~padding;
    }
}

static void add_segment(const Elf64_Phdr *segment, uint64_t eh_frame_hdr, struct image *image)
{
    uint64_t start = image->load_bias + segment->p_vaddr;
    if (start < image->start)
        image->start = start;
    if (start + segment->p_memsz > image->end)
        image->end = start + segment->p_memsz;
    if (segment->p_flags & PF_R && eh_frame_hdr && eh_frame_hdr - start < segment->p_filesz)
        image->tables = (struct unwind_window){memory_at(start), start, segment->p_filesz};
}

bool image_describe(const struct link_map *link_map, uint64_t map_start, uint64_t eh_frame_hdr,
                    struct image *out)
{
    *out = (struct image){.load_bias = link_map->l_addr, .start = UINT64_MAX};
    if (map_start == getauxval(AT_SYSINFO_EHDR))
        out->kind = IMAGE_VDSO;
    else if (!link_map->l_name[0])
        out->kind = IMAGE_PROGRAM;

    struct memory_probe probe = {0};
    struct headers headers = find_headers(&probe, out, map_start);
    if (!memory_readable(&probe, (uintptr_t)headers.items, headers.count * sizeof *headers.items))
        return false;
    for (size_t i = 0; i < headers.count; i++) {
        const Elf64_Phdr *segment = &headers.items[i];
        if (segment->p_type == PT_LOAD)
            add_segment(segment, eh_frame_hdr, out);
        else if (segment->p_type == PT_NOTE)
            find_build_id(&probe, segment, out);
        else if (segment->p_type == PT_INTERP)
            out->has_loader = true;
    }
    return out->start < out->end;
}
