/* The stack sampler: runs on each tick of a perf event, and sums the stack that it finds. */
#include "copy.bpf.h"
#include "counts.bpf.h"

char licence[] SEC("license") = "Dual BSD/GPL";

/* Indexed by CPU. A per-CPU map could neither be this large nor be mapped by the loader. */
ARRAY_MAP(samples, struct sample, 0);
ARRAY_MAP(counters, struct cpu_counters, BPF_F_MMAPABLE);

/* The next two are global, so that the verifier checks them once. */
__noinline int unwind_sample(struct sample *sample, __u64 layout)
{
	if (!sample)
		return STACK_UNREADABLE;

	struct walk *walk = &sample->walk;
	enum unwind_status status = walk_run(walk, layout);

	if (status == STACK_NEEDS_LOADER) {
		if (send_copy(sample))
			return STACK_NEEDS_LOADER;
		status = STACK_LOADER_BEHIND;
	}
	return unwind_conclude(&walk->state, &walk->memory, status,
			       settings.method == UNWIND_FRAME_POINTERS);
}

__noinline int keep_sample(struct sample *sample)
{
	if (!sample)
		return LOST_STACKS_FULL;
	return count_sample(&sample->record, sample->weight,
			    hash_callers(sample->walk.frames, sample->walk.state.depth),
			    hash_callers(sample->kernel_frames, sample->kernel_depth));
}

static __always_inline void describe_origin(struct sample_origin *origin, struct task_struct *task,
					    __u32 pid)
{
	origin->pid = pid;
	origin->tid = visible_tid(task);
	origin->cgroup = bpf_get_current_cgroup_id();
	__builtin_memcpy(origin->comm, task->comm, COMM_SIZE);
	__builtin_memcpy(origin->process, task->group_leader->comm, COMM_SIZE);
}

static __always_inline __u32 read_kernel_stack(struct bpf_perf_event_data *context, __u64 *frames)
{
	if (!settings.kernel_stacks || registers_in_user_mode(context))
		return 0;

	long size = bpf_get_stack(context, frames, KERNEL_MAX_DEPTH * sizeof(*frames), 0);

	return size > 0 ? size / sizeof(*frames) : 0;
}

/* An entry makes us notice the process's next exec, so it must exist before any layout does. */
static __always_inline __u64 find_layout(const struct process_state *process, __u32 pid)
{
	if (process)
		return process->layout;

	struct process_state fresh = { .voided_ns = bpf_ktime_get_ns() };

	bpf_map_update_elem(&processes, &pid, &fresh, BPF_NOEXIST);
	return 0;
}

SEC("perf_event")
int on_sample(struct bpf_perf_event_data *context)
{
	struct task_struct *task = bpf_get_current_task_btf();
	__u32 pid = visible_pid(task);

	if (!pid && !(settings.idle && !task->pid))
		return 0;

	const struct process_state *process = bpf_map_lookup_elem(&processes, &pid);

	if (!is_target(task, process))
		return 0;

	__u32 cpu = bpf_get_smp_processor_id();
	struct cpu_counters *cpu_counters = array_at(&counters, cpu);
	struct sample *sample = array_at(&samples, cpu);
	__u64 status = STACK_KERNEL_ONLY;

	if (!cpu_counters || !sample)
		return 0;
	add_with_barrier(&cpu_counters->entered, 1);
	describe_origin(&sample->record.origin, task, pid);
	sample->weight = cpu_counters->period ?: context->sample_period;
	sample->kernel_depth = read_kernel_stack(context, sample->kernel_frames);
	if (settings.user_stacks && walk_begin(&sample->walk, context, task))
		status = (__u32)unwind_sample(sample, find_layout(process, pid));
	else
		sample->walk.state.depth = 0;
	if (status != STACK_NEEDS_LOADER) {
		sample->record.status = status;

		__u64 loss = (__u32)keep_sample(sample);

		if (loss < LOSS_REASON_COUNT)
			cpu_counters->lost[loss]++;
	}
	add_with_barrier(&cpu_counters->left, 1);
	return 0;
}
