/* The results of c2c and mem. Each of these is an output_writer. */
#pragma once

#include "analysis/memory/contention.h"
#include "analysis/memory/memory_costs.h"

/* The context is a struct contention. */
struct error *contention_write_text(FILE *stream, const void *context);
struct error *contention_write_json(FILE *stream, const void *context);
struct error *contention_write_html(FILE *stream, const void *context);

/* The context is a struct memory_costs. */
struct error *memory_costs_write_text(FILE *stream, const void *context);
struct error *memory_costs_write_json(FILE *stream, const void *context);
struct error *memory_costs_write_html(FILE *stream, const void *context);
