/* Makes a region and hands it to the tool, keeping no descriptor and never waiting. */
#pragma once

#include "wire/region.h"
#include "wire/session.h"

/* Returns 0 and sets `*out`, or a negative errno with nothing left behind. */
int handoff_region(const struct session *session, struct region **out);
