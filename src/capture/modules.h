/* The loaded files that samples have met.
 *
 * Nothing tells us of dlopen or dlclose: an address is looked up with _dl_find_object, and what it
 * finds is matched against a table that only grows. An entry never changes, and its index is its
 * space in every frame and in every region, so cached rules survive a fork or a restart. An entry
 * is copied to a region when a sample for that region first needs it. Signal-safe. */
#pragma once

#include "capture/recording.h"
#include "unwind/unwind.h"

/* The module that holds `address`, or NULL. It is published in `recording`, unless that is NULL. */
const struct unwind_module *modules_find(const struct recording *recording, uint64_t address);

/* The frame that stands for an exact address. */
uint64_t modules_frame(const struct recording *recording, uint64_t address);

/* The loader's name for the file of a frame that is on the stack now, or NULL if it has none. */
const char *modules_name(uint64_t frame);

/* The run-time address of a native frame. */
uint64_t modules_address(uint64_t frame);
