/* What a report says of a profile before its rows. */
#pragma once

#include "profile/model/profile.h"
#include "render/common/json.h"
#include "render/common/terminal.h"

/* Its size, event, losses and notes. `label` starts the first line, and may be "". */
void overview_print(const struct terminal *terminal, const char *label,
		    const struct profile *profile);
json_t *overview_to_json(const struct profile *profile);
