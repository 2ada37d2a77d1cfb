/* Meets the targets that exist before we come, and reads the stacks of those that are waiting. */
#pragma once

#include "capture/collect/inbox.h"

struct error *existing_waiters_read(struct inbox *inbox);
