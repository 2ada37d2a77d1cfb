/* An annotation for a terminal, and as JSON. docs/reference/annotate.md is the manual of both. */
#pragma once

#include "render/annotate/annotation_view.h"
#include "render/common/json.h"
#include "render/common/terminal.h"

void annotation_print(const struct terminal *terminal, const struct annotation *annotation,
		      struct annotation_style style);

/* Has every instruction, however cold. */
json_t *annotation_to_json(const struct annotation *annotation, enum assembly_syntax syntax);
