/* The results of c2c and mem. Each of these is an output_writer. */
#pragma once

#include "analysis/contention.h"
#include "analysis/memory_costs.h"

struct error *contention_write_text(FILE *stream, const void *contention);
struct error *contention_write_json(FILE *stream, const void *contention);
struct error *contention_write_html(FILE *stream, const void *contention);

struct error *memory_costs_write_text(FILE *stream, const void *costs);
struct error *memory_costs_write_json(FILE *stream, const void *costs);
struct error *memory_costs_write_html(FILE *stream, const void *costs);
