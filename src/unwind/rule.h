/* Works out the compact rule for an address that the cache does not have. */
#pragma once

#include "unwind/cache.h"

/* Never returns RULE_MISSING. The result depends on the module and the address alone. */
uint32_t rule_derive(const struct unwind_target *target, const struct unwind_module *module,
                     uint64_t pc, bool pc_is_return);
