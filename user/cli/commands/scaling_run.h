/* One run of `scaling`: the command is pinned, sampled and timed. */
#pragma once

#include "capture/host/cores.h"
#include "capture/recorder/recorder.h"

struct scaling_run {
	size_t cores;
	double seconds;
	struct profile *profile; /* the caller's; NULL if the run has not been made */
	int status;		 /* the command's */
	bool was_stopped;	 /* by a signal, before the command ended */
};

struct scaling_setup {
	struct target_options target;
	struct recorder_options recorder;
	struct naming_options naming;
	cpu_order cpus;
	int signal_fd;
};

/* Fills in all but `run->cores`. */
struct error *scaling_run_make(const struct scaling_setup *setup, struct scaling_run *run);
