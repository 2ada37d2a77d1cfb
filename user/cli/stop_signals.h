/* Turns the signals that end a run into something to wait for. */
#pragma once

#include <signal.h>

#include "base/error.h"

struct stop_signals {
	int fd; /* readable once one has come */
	sigset_t mask_before;
};

/* Call it after forking a command, which would inherit the blocked signals. */
struct error *stop_signals_catch(struct stop_signals *signals);

/* Drops those that came, and lets the next one end the program. May be called twice. */
void stop_signals_release(struct stop_signals *signals);
#define AUTO_STOP_SIGNALS(name) \
	CLEANUP(stop_signals_release) struct stop_signals name = { .fd = -1 }
