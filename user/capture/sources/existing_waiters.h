/* Begins the waits of the threads that were waiting before we came, and reads their stacks. */
#pragma once

#include "capture/collect/inbox.h"

struct error *existing_waiters_read(const struct sampler *sampler, struct inbox *inbox);
