/* The names of functions in DWARF. */
#pragma once

#include "symbols/names.h"

#include <elfutils/libdw.h>

/* The linker's name for a function or an inlined copy of one, or else its plain name; or NULL. */
const char *dwarf_names_system(Dwarf_Die *function);

/* Appends its name, with its namespaces and classes, as name_append_symbol() would give it. */
void dwarf_names_append(struct name *name, Dwarf_Die *function);

/* Moves `die` to the entry that declares it, which all copies of a function share. */
void dwarf_names_find_declaration(Dwarf_Die *die);
