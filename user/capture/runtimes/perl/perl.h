/* Perl 5, built with threads. */
#pragma once

#include "capture/runtimes/runtime.h"

extern const struct runtime_type perl_runtime;

/* Its two hooks, in perl_builds.c and perl_code.c. */
bool perl_recognise(const struct exports *exports, struct runtime_build *build);
void perl_describe(struct code_reader *code, struct runtime_function *function);
