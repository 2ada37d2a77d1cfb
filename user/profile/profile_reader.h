/* Tells a saved profile's format by its content, and reads it. */
#pragma once

#include "profile/profile.h"

/* Reads `fd` to its end. Locations that the file gives no function have no lines yet. */
struct error *profile_read(int fd, struct profile **result);
