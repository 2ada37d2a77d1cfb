/* What a runtime's walker may call. BPF and the loader each define these. */
#pragma once

#include "shared/hash.h"
#include "shared/runtime_walk.h"

#ifdef __bpf__
/* Global, so that it is verified once. The verifier then takes its pointer for possibly NULL. */
#define RUNTIME_FUNCTION __attribute__((noinline))
#else
#define RUNTIME_FUNCTION static
#endif

/* Fills the start of `buffer` from the process. */
RUNTIME_FUNCTION int runtime_read(struct runtime_walk *walk, __u64 address, __u64 size);
/* The same for `stretch`. */
RUNTIME_FUNCTION int runtime_read_stretch(struct runtime_walk *walk, __u64 address, __u64 size);
/* 0 if it cannot be read. */
RUNTIME_FUNCTION __u64 runtime_read_word(struct runtime_walk *walk, __u64 address);
/*
 * The id of `walk->code`. `check` is a hash of enough of the code's contents to tell it from other
 * code that has been at the same addresses.
 */
RUNTIME_FUNCTION __u32 runtime_identify(struct runtime_walk *walk, __u64 check);
