/* Where the source files of an interpreted program are, and with whose rights root reads them. */
#pragma once

#include "profile/listing/source_text.h"
#include "profile/model/profile.h"

/*
 * While the task's process runs, that is in its root, as its user. Afterwards it is in our root, as
 * nobody; or nowhere, if it ran in a container.
 */
struct source_origin script_origin_open(const struct profile *profile, uint32_t task_id);
void script_origin_close(struct source_origin *origin);
