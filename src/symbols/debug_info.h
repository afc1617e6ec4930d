/* The files, lines and inlined functions of one module, from its DWARF.
 * Context: one thread at a time. */
#pragma once

#include "support/pool.h"
#include "symbols/debug_file.h"
#include "symbols/source_frame.h"

struct debug_info;

/* Reads what it needs into memory and keeps no descriptor. It takes both files in any case;
 * `shared` is the dwz file, and may be closed. Code lies at `code_address` and above, and the text
 * of frames goes into `texts`. Returns NULL if there is no DWARF that we can read. */
struct debug_info *debug_info_open(struct elf_file *file, struct elf_file *shared,
                                   uint64_t code_address, struct pool *texts);
void debug_info_close(struct debug_info *info);

/* Returns the count of frames, or 0 if nothing is known. The last frame's names are empty where
 * there are lines but no functions, as in assembly or split DWARF. */
size_t debug_info_resolve(struct debug_info *info, uint64_t address,
                          struct source_frame frames[SOURCE_MAX_FRAMES]);
