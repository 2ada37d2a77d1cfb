/* CPython 3.9 to 3.15, with or without the GIL. */
#pragma once

#include "capture/runtimes/runtime.h"

extern const struct runtime_type python_runtime;

/* Its two hooks, in python_builds.c and python_code.c. */
bool python_recognise(const struct exports *exports, struct runtime_build *build);
void python_describe(struct code_reader *code, struct runtime_function *function);
