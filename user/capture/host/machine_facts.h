/* What a profile should remember of the machine that recorded it. */
#pragma once

#include "profile/model/profile.h"

/* Sets "arch" and "cpu_features". */
void machine_facts_add(struct profile *profile);
