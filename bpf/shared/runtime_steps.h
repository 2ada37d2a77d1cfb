/* The walker of each runtime. Whoever includes this defines what runtime_reading.h declares. */
#pragma once

#include "shared/runtimes/perl_walk.h"
#include "shared/runtimes/php_walk.h"
#include "shared/runtimes/python_walk.h"
#include "shared/runtimes/ruby_walk.h"

RUNTIME_INLINE enum runtime_step runtime_step(struct runtime_walk *walk)
{
	switch (walk->layout.kind) {
	case RUNTIME_PYTHON:
		return python_step(walk);
	case RUNTIME_PERL:
		return perl_step(walk);
	case RUNTIME_PHP:
		return php_step(walk);
	case RUNTIME_RUBY:
		return ruby_step(walk);
	default:
		return RUNTIME_FAILS;
	}
}
