/* The timer source: a perf event on each CPU, a clock or any other, sampled out of step. */
#pragma once

#include "capture/sources/source.h"

extern const struct source_type timer_source;
