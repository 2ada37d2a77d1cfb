/* The lines of an interpreted function, for a terminal and as JSON. */
#pragma once

#include "profile/listing/runtime_listing.h"
#include "render/common/json.h"
#include "render/common/terminal.h"

/* Stretches whose lines each have less than `least_share` of the function are folded. */
void runtime_lines_print(const struct terminal *terminal, const struct runtime_listing *listing,
			 double least_share);

/* Has the keys of a native function's annotation, and every sampled line. */
json_t *runtime_lines_to_json(const struct runtime_listing *listing);
