/* Walks a runtime's frames from the loader, for a thread that waits and so is never sampled. */
#pragma once

#include "capture/runtimes/runtime_names.h"

/*
 * Sets the frames and the depth of `walk`, whose thread and layout are set, and adds their code to
 * `names`. The result is only sound if the thread has not run meanwhile.
 */
void remote_walk_run(struct runtime_walk *walk, struct runtime_names *names);
