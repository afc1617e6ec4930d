/* The debug sections that we use, copied from a file into an ELF image in memory.
 *
 * Given the file itself, libdw would read every debug section, inflate them at a third of the
 * speed, and open the path in .gnu_debugaltlink with our rights. A zeroed image is closed. */
#pragma once

#include "symbols/elf_file.h"

#include <elfutils/libdw.h>

struct dwarf_image {
    Dwarf *dwarf; /* NULL if there is none that we can read */
    Elf *elf;
    void *bytes;
};

/* The file may be closed already, and is not needed afterwards. */
struct dwarf_image dwarf_image_open(const struct elf_file *file);
void dwarf_image_close(struct dwarf_image *image);
