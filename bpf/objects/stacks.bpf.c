/* The stack sampler: runs on each tick of a perf event, and sums the stack that it finds. */
#include "sources/event_counters.bpf.h"
#include "sources/waits.bpf.h"

char licence[] SEC("license") = "Dual BSD/GPL";

static __always_inline void read_kernel_stack(struct bpf_perf_event_data *context,
					      struct sample *sample)
{
	sample->kernel_depth = 0;
	if (!settings.kernel_stacks || registers_in_user_mode(context))
		return;
	/* A precise event's chain starts with a marker, and then the interrupt's address. */
	sample->kernel_depth = kernel_depth_of(bpf_get_stack(context, sample->kernel_frames,
							     KERNEL_MAX_DEPTH * sizeof(__u64),
							     settings.precise ? 1 : 0));
	if (settings.precise) {
		sample->kernel_frames[0] = registers_pc(context);
		sample->kernel_depth = sample->kernel_depth ?: 1;
	}
}

static __always_inline void read_extras(struct bpf_perf_event_data *context, struct sample *sample)
{
	struct sample_extras *extras = &sample->extras;

	if (settings.precise)
		extras->precise_pc = registers_in_user_mode(context) ? registers_pc(context) : 0;
	if (settings.method == UNWIND_BRANCHES) {
		long size = bpf_read_branch_records(context, extras->branches,
						    sizeof(extras->branches), 0);

		extras->branch_count = size > 0 ? size / sizeof(extras->branches[0]) : 0;
	}
	if (settings.counter_count && read_event_counters(sample))
		count_loss(sample, SKIPPED_BY_COUNTERS, 1);
	if (settings.waits)
		extras->wait_since_ns = 0;
}

SEC("perf_event")
int on_sample(struct bpf_perf_event_data *context)
{
	struct task_struct *task = bpf_get_current_task_btf();
	__u32 pid = visible_pid(task);

	if (!pid && !(settings.idle && !task->pid))
		return 0;
	if (targets_are_listed() && !shared.may_be_listed[pid % LISTED_FILTER_SIZE])
		return 0;

	const struct process_state *process = bpf_map_lookup_elem(&processes, &pid);

	if (!is_target(task, process, true))
		return 0;

	__u32 cpu = bpf_get_smp_processor_id();
	const struct cpu_state *cpu_state = array_at(&counters, cpu);
	struct sample *sample = cpu_state ? sample_begin(cpu) : NULL;

	if (!cpu_state || !sample)
		return 0;
	prefetch_recent_rules(&sample->walk);
	prefetch(sample->kernel_frames);
	describe_origin(&sample->record.origin, task, pid, cgroup_of(task)->kn->id);
	sample->record.activity = ACTIVITY_RUNNING;
	sample->weight = cpu_state->period ?: context->sample_period;
	read_kernel_stack(context, sample);
	read_extras(context, sample);
	if (settings.accesses) {
		sample->record.origin.access = cpu_state->access;
		sample->extras.precise_pc = cpu_state->access_pc;
	}
	/* A precise event's pc is older than its other registers, so its walk is the interrupt's.
	 */
	take_user_stack(sample, task, process,
			registers_in_user_mode(context) && !settings.precise ? context : NULL,
			UNWIND_MAX_DEPTH);
	if (sample->record.status != STACK_NEEDS_LOADER)
		keep_sample(sample);
	sample_end(sample);
	return 0;
}

/* Run by the loader at the start, to find the targets that are there already. */
SEC("iter/task")
int find_targets(struct bpf_iter__task *context)
{
	struct task_struct *task = context->task;

	if (!task)
		return 0;

	__u32 pid = visible_pid(task);
	const struct process_state *process = bpf_map_lookup_elem(&processes, &pid);

	if (!pid || (task->flags & PF_EXITING) || !is_target(task, process, false))
		return 0;
	if (!process && !(task->flags & PF_KTHREAD))
		meet_process(pid);
	if (settings.waits)
		sight_waiter(context->meta->seq, task, pid);
	return 0;
}
