/* The two kinds of line in perf script's text. Both parsers cut up the line if they succeed. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* The kernel's limit. */
#define PERF_COMM_LENGTH 15
/* How the name of a record that is no sample starts. */
#define PERF_RECORD_PREFIX "PERF_RECORD_"

struct perf_sample_line {
	char *comm;   /* with perf's padding removed */
	uint32_t pid; /* 0 unless -F +pid was given */
	uint32_t tid;
	uint64_t time_ns;
	bool has_no_time;
	uint64_t period;   /* 0 if it is not shown */
	const char *event; /* "" if it is not shown */
	char *rest;	   /* a tracepoint's fields, or the frame of a sample with no call graph */
};

bool perf_sample_line_parse(char *line, struct perf_sample_line *sample);

struct perf_frame_line {
	uint64_t address;
	const char *symbol; /* without its offset; "" if it is not known */
	const char *path;   /* "" if it is not known */
	bool is_inlined;
};

bool perf_frame_line_parse(char *line, struct perf_frame_line *frame);
/* For the `rest` of a sample's line. */
bool perf_frame_line_find(char *rest, struct perf_frame_line *frame);

/* Reads seconds with up to nine decimals. Returns what follows them, or NULL. */
const char *perf_time_parse(const char *text, uint64_t *time_ns);
