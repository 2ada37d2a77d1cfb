/* Ruby 3.1 to 3.4, with or without YJIT. */
#pragma once

#include "capture/runtimes/runtime.h"

extern const struct runtime_type ruby_runtime;

/* Its two hooks, in ruby_builds.c and ruby_code.c. */
bool ruby_recognise(const struct exports *exports, struct runtime_build *build);
void ruby_describe(struct code_reader *code, struct runtime_function *function);
