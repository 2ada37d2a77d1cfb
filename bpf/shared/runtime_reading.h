/* What a runtime's walker may call. BPF and the loader each define these. */
#pragma once

#include "shared/hash.h"
#include "shared/runtime_walk.h"

#ifdef __bpf__
/* Global, so that it is verified once. The verifier then takes its pointer for possibly NULL. */
#define RUNTIME_FUNCTION __attribute__((noinline))
#else
#define RUNTIME_FUNCTION static __attribute__((unused))
#endif

/* Fills the start of `buffer` from the process. For a failure, see runtime_needs_loader(). */
RUNTIME_FUNCTION int runtime_read(struct runtime_walk *walk, __u64 address, __u64 size);
/* 0 if it cannot be read, which is such a failure too. */
RUNTIME_FUNCTION __u64 runtime_read_word(struct runtime_walk *walk, __u64 address);
/* The id that was announced under `key`, which must depend on the process; 0 if none is cached. */
RUNTIME_FUNCTION __u32 runtime_recall(struct runtime_walk *walk, __u64 key);
/* Gives `walk->code` a new id, and has the loader name it. `check` is passed on to the namer. */
RUNTIME_FUNCTION __u32 runtime_announce(struct runtime_walk *walk, __u64 key, __u64 check);
/* What this kind of walker left there in earlier walks, of any thread. NULL fails the walk. */
RUNTIME_INLINE struct runtime_memory *runtime_memory(struct runtime_walk *walk);

/* For an address that is only a guess, where a failed read is no cause to ask the loader. */
RUNTIME_INLINE __u64 runtime_guess_word(struct runtime_walk *walk, __u64 address)
{
	__u64 had_failed_read = walk->has_failed_read, word = runtime_read_word(walk, address);

	walk->has_failed_read = had_failed_read;
	return word;
}

/* The same for every read of this step so far. */
RUNTIME_INLINE void runtime_forgive_guesses(struct runtime_walk *walk)
{
	walk->has_failed_read = false;
}

/*
 * The id of `walk->code`. `check` is a hash of enough of the code's contents to tell it from other
 * code that has been at the same addresses.
 */
RUNTIME_INLINE __u32 runtime_identify(struct runtime_walk *walk, __u64 check)
{
	__u64 key = runtime_code_hash(walk, check);

	return runtime_recall(walk, key) ?: runtime_announce(walk, key, check);
}
