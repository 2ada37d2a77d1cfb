/* The annotations that the page shows on a click, as the JSON that web/annotation.js reads. */
#pragma once

#include <stdio.h>

#include "profile/listing/disassembly.h"

/* What a page annotates: few enough to keep it small, and quick to write. */
#define PAGE_ANNOTATED_FUNCTIONS 30
#define PAGE_ANNOTATED_SHARE 0.005

void html_annotations_write(FILE *stream, const struct profile *profile,
			    const struct disassemblies *disassemblies);
