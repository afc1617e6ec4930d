/* Registration of generated code: the writing side of capture/code_table.h. */
#pragma once

/* Writes all live code to the journal again. The caller holds its lock. */
void code_repeat(void);

void code_after_fork(void);
