/* Accounts for a recording's samples: in words on stderr, and as JSON for --stats. */
#pragma once

#include "capture/recorder.h"

void record_summary_say(const struct recording *recording);

/* An output_writer, for a struct recording. */
struct error *record_summary_write_json(FILE *stream, const void *context /* a recording */);
