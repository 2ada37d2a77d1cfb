/* Does with a profile that was read what the commands do, and checks what comes out. */
#pragma once

#include "profile/profile.h"

/* Does one of many things, so that a run stays quick. Any two numbers pick what, and in which way.
 */
void profile_use(const struct profile *profile, unsigned int use, unsigned int way);

/* How many there are. */
unsigned int profile_use_count(void);
