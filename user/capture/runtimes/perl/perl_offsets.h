/* The versions of Perl that we know. tests/workloads/perl_offsets.c checks each against its
 * headers. */
#pragma once

#include "shared/runtimes/perl_layout.h"

#define PERL_NEWEST 44
#define PERL_KNOWN_VERSIONS "5.32, 5.36 and 5.44"

static const struct perl_layout perl_layouts[PERL_NEWEST + 1] = {
	[32] = { .statement = 224,
		 .stack_info = 240,
		 .compiling = 1952,
		 .aux_follows_buckets = true },
	[36] = { .statement = 208, .stack_info = 224, .compiling = 1936 },
	[44] = { .statement = 208, .stack_info = 224, .compiling = 1720 },
};
