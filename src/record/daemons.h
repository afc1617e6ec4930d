/* Names the processes that outlive the command, in the note `still_running`. */
#pragma once

#include "collect/collector.h"

/* Call it with the session in our environment, after collector_look(). */
void daemons_note(struct collector *collector);
