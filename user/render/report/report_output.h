/* A report, for people and for programs. docs/reference/report.md describes both. */
#pragma once

#include "analysis/report/report.h"
#include "render/common/json.h"
#include "render/common/terminal.h"

void report_print(const struct terminal *terminal, const struct report *report);
json_t *report_to_json(const struct report *report);
