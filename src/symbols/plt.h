/* Names for the stubs through which a module calls into others. No symbol table lists them. */
#pragma once

#include "symbols/symbol_table.h"

/* Adds NAME@plt to `stubs` for each one. `symbols`, which is finished, names the stubs that lead to
 * the module's own indirect functions. */
void plt_add_stubs(struct symbol_table *stubs, const struct elf_file *file,
                   const struct symbol_table *symbols);
