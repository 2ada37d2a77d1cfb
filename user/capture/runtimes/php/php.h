/* PHP 8, in builds that are not thread-safe. */
#pragma once

#include "capture/runtimes/runtime.h"

extern const struct runtime_type php_runtime;

/* Its two hooks, in php_builds.c and php_code.c. */
bool php_recognise(const struct exports *exports, struct runtime_build *build);
void php_describe(struct code_reader *code, struct runtime_function *function);
