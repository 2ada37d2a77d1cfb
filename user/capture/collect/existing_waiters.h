/* Meets the targets that exist before we come, and reads the stacks of those that are waiting. */
#pragma once

#include "capture/collect/inbox.h"

struct error *sightings_take(struct inbox *inbox);
