/* What every part of the stack sampler uses: its settings and its messages to the loader. */
#pragma once

#include <linux/bpf.h>
#include <stdbool.h>

#include <bpf/bpf_core_read.h>
#include <bpf/bpf_helpers.h>
#include <bpf/bpf_tracing.h>

#include "kernel_types.h"
#include "shared/hash.h"
#include "shared/messages.h"

/* The loader sets the sizes. A map that it gives none is not created. */
#define HASH_MAP(name, key_type, value_type)     \
	struct {                                 \
		__uint(type, BPF_MAP_TYPE_HASH); \
		__type(key, key_type);           \
		__type(value, value_type);       \
	} name SEC(".maps")

#define ARRAY_MAP(name, value_type, flags)        \
	struct {                                  \
		__uint(type, BPF_MAP_TYPE_ARRAY); \
		__uint(map_flags, flags);         \
		__type(key, __u32);               \
		__type(value, value_type);        \
	} name SEC(".maps")

#define LESSER(a, b) ((a) < (b) ? (a) : (b))
#define GREATER(a, b) ((a) > (b) ? (a) : (b))

const volatile struct sampler_settings settings;
struct sampler_state shared;

struct {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
} messages SEC(".maps");

static __always_inline void *array_at(void *array, __u32 index)
{
	return bpf_map_lookup_elem(array, &index);
}

/* BPF has no such instruction, but the CPU does not wait for a load that nothing uses. */
static __always_inline void prefetch(const void *value)
{
	if (value)
		(void)*(const volatile __u64 *)value;
}

static __always_inline bool send_message(enum message_kind kind, __u32 pid, __u64 start, __u64 end)
{
	struct message message = { kind, pid, bpf_ktime_get_ns(), start, end };

	return shared.loader_pid &&
	       !bpf_ringbuf_output(&messages, &message, sizeof(message),
				   kind == MESSAGE_UNMAPPED ? BPF_RB_NO_WAKEUP :
							      BPF_RB_FORCE_WAKEUP);
}

/* The compiler emits a fully ordered instruction only when the result is used. */
static __always_inline void add_with_barrier(__u64 *counter, __u64 amount)
{
	__u64 before = __sync_fetch_and_add(counter, amount);

	barrier_var(before);
}
