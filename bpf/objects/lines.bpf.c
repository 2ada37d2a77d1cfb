/*
 * Finds the address that a sample was accessing, and gives the access a number. The stack sampler
 * then takes over, and sums by that number along with the stack.
 */
#include "shared/lines.h"
#include "processes/processes.bpf.h"
#include "registers.bpf.h"

char licence[] SEC("license") = "Dual BSD/GPL";

#define FILTER_BITS 13
#define MOST_PROBES 16
#define NO_SLOT (-1)

const volatile struct line_settings line_settings;
__u64 accesses_used;

struct line_count {
	__u32 tag;
	__u32 samples;
};

ARRAY_MAP(counters, struct cpu_state, BPF_F_MMAPABLE);
ARRAY_MAP(access_cpus, struct access_cpu_state, BPF_F_MMAPABLE);
ARRAY_MAP(accesses, struct access_slot, BPF_F_MMAPABLE);
HASH_MAP(formulas, __u64, struct address_formula);

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, 1 << FILTER_BITS);
	__type(key, __u32);
	__type(value, struct line_count);
} recent_lines SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_PROG_ARRAY);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, __u32);
} stack_sampler SEC(".maps");

static __always_inline bool send_report(struct line_report report)
{
	return !bpf_ringbuf_output(&messages, &report, sizeof(report), BPF_RB_NO_WAKEUP);
}

static __always_inline __u64 locate(const struct process_state *process, __u64 pc)
{
	const struct snapshot_mapping *mapping =
		process ? snapshot_find(process->snapshot, pc) : NULL;

	if (!mapping || pc < mapping->start || pc >= mapping->end)
		return 0;
	return mapping->location + (pc - mapping->start);
}

/* This and the next return why there is no address, or MISS_COUNT. */
static __always_inline enum access_miss follow_formula(struct access_cpu_state *cpu,
						       struct task_struct *task,
						       struct access_key *key, __u64 *pc)
{
	const struct address_formula *formula = bpf_map_lookup_elem(&formulas, &key->location);

	if (!formula) {
		if (key->location)
			send_report((struct line_report){ .location = key->location });
		return MISS_NOT_DECODED;
	}
	if (!(formula->flags & FORMULA_IS_USABLE))
		return MISS_NO_ADDRESS;
	key->address = formula_address(formula, &cpu->state, registers_thread_pointer(task));
	key->is_guess = !!(formula->flags & FORMULA_IS_GUESS);
	key->location += formula->distance;
	*pc += formula->distance;
	return MISS_COUNT;
}

/* The context hides all but the address, and what the kernel has not filled in is garbage. */
static __always_inline enum access_miss read_sample(struct bpf_perf_event_data *context,
						    struct access_key *key, __u32 *latency)
{
	struct perf_sample_data *data =
		BPF_CORE_READ((struct bpf_perf_event_data_kern *)context, data);
	__u64 filled = bpf_core_field_exists(data->sample_flags) ?
			       BPF_CORE_READ(data, sample_flags) :
			       ~0ULL;
	__u64 source = 0;

	if (filled & PERF_SAMPLE_DATA_SRC)
		bpf_core_read(&source, sizeof(source), &data->data_src);
	if (filled & (PERF_SAMPLE_WEIGHT | PERF_SAMPLE_WEIGHT_STRUCT))
		bpf_core_read(latency, sizeof(*latency), &data->weight);
	if (filled & PERF_SAMPLE_ADDR)
		key->address = context->addr << 8 >> 8;
	key->source = data_source_classify(source);
	return !key->address || (line_settings.needs_source && !key->source.flags) ?
		       MISS_NO_ADDRESS :
		       MISS_COUNT;
}

/*
 * A line earns a place by being sampled again before others push it out of a small cache. The
 * fuller the table, the more often. So a walk over much memory leaves room for a late hot line.
 */
static __always_inline bool earns_place(const struct access_key *key)
{
	__u64 hash = hash_mix(settings.seed + key->born_ns, key->address / LINE_BYTES);
	struct line_count *line = array_at(&recent_lines, hash >> (64 - FILTER_BITS));

	if (!line)
		return false;
	if (line->tag != (__u32)hash)
		*line = (struct line_count){ (__u32)hash, 0 };
	return ++line->samples >= 2U << (accesses_used * 8 / ACCESS_CAPACITY) ||
	       key->source.level >= LEVEL_LOCAL_HITM ||
	       (line_settings.keeps_scattered && accesses_used < ACCESS_CAPACITY / 2);
}

/* The index of the key's slot, or NO_SLOT. Global, so that the verifier checks it once. */
__noinline int find_access(const struct access_key *key, int may_add)
{
	if (!key)
		return NO_SLOT;

	__u64 hash = hash_mix(hash_mix(settings.seed, key->address), key->location);

	hash = hash_mix(hash_mix(hash, key->born_ns), (__u64)key->tid << 32 | key->cpu);
	hash = hash_mix(hash, key->is_guess << 16 | key->source.level << 8 | key->source.flags) | 1;
	for (__u32 i = 0, position = hash >> 32; i < MOST_PROBES; i++, position += i) {
		__u32 index = position % ACCESS_SLOTS;
		struct access_slot *slot = array_at(&accesses, index);

		if (!slot || slot->hash == hash)
			return (int)index;
		if (slot->hash)
			continue;
		if (!may_add || accesses_used >= ACCESS_CAPACITY)
			break;
		if (!__sync_val_compare_and_swap(&slot->hash, 0, hash)) {
			slot->key = *key;
			__sync_fetch_and_add(&accesses_used, 1);
			return (int)index;
		}
	}
	return NO_SLOT;
}

/* Returns the access's number, or 0. */
static __always_inline __u32 count_access(struct access_cpu_state *cpu, struct access_key *key,
					  __u32 latency, __u32 window)
{
	bool has_earned = earns_place(key);
	int index = find_access(key, has_earned);

	if (index == NO_SLOT && !has_earned && line_settings.keeps_scattered) {
		key->address = 0;
		has_earned = true;
		index = find_access(key, true);
	}

	struct access_slot *slot = array_at(&accesses, index);

	if (!slot) {
		cpu->misses[MISS_TABLE_FULL] += has_earned;
		cpu->misses[MISS_SCATTERED] += !has_earned;
		return 0;
	}
	slot->latency += latency;
	slot->latency_samples += !!latency;
	if (slot->window != window && !send_report((struct line_report){ 0, index + 1, window }))
		cpu->misses[MISS_REPORT_DROPPED]++;
	slot->window = window;
	return index + 1;
}

static __always_inline void describe_access(struct bpf_perf_event_data *context,
					    struct access_cpu_state *cpu,
					    struct cpu_state *handover,
					    const struct process_state *process,
					    struct access_key *key)
{
	__u64 now = bpf_ktime_get_ns(), pc = registers_pc(context);
	enum access_miss miss = MISS_IN_KERNEL;
	__u32 latency = 0;

	cpu->threads[key->tid % RECENT_THREADS] =
		(struct recent_thread){ key->pid, key->tid, key->born_ns, now };
	if (registers_in_user_mode(context)) {
		bpf_user_pt_regs_t registers = context->regs;

		registers_load(&cpu->state, &registers);
		key->location = registers_are_32_bit(&registers) ? 0 : locate(process, pc);
		miss = line_settings.from_timer ?
			       follow_formula(cpu, bpf_get_current_task_btf(), key, &pc) :
			       read_sample(context, key, &latency);
	}
	if (miss < MISS_COUNT) {
		cpu->misses[miss]++;
		return;
	}
	handover->access = count_access(cpu, key, latency, now / LINE_WINDOW_NS);
	handover->access_pc = pc;
}

SEC("perf_event")
int on_access(struct bpf_perf_event_data *context)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct access_key key = { .pid = visible_pid(task), .cpu = bpf_get_smp_processor_id() };
	const struct process_state *process = bpf_map_lookup_elem(&processes, &key.pid);
	struct cpu_state *handover = array_at(&counters, key.cpu);
	struct access_cpu_state *cpu = array_at(&access_cpus, key.cpu);

	if (!key.pid || !handover || !cpu || !is_target(task, process, true))
		return 0;
	handover->access = handover->access_pc = 0;
	process = process ?: meet_process(key.pid);
	key.tid = visible_tid(task);
	key.born_ns = process ? process->born_ns : 0;
	describe_access(context, cpu, handover, process, &key);
	bpf_tail_call(context, &stack_sampler, 0);
	return 0;
}
