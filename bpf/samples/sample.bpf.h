/*
 * What every source does with a sample: sample_begin(), describe_origin(), set its weight and its
 * kernel frames, take_user_stack(), keep_sample() unless it went to the loader, and sample_end().
 */
#pragma once

#include "samples/copy.bpf.h"
#include "samples/sums.bpf.h"

/* In samples, or by weight when that is what we sum. */
static __always_inline void count_loss(__u32 cpu_slot, __u64 reason, __u64 weight)
{
	struct cpu_state *cpu = array_at(&cpu_states, cpu_slot);

	if (cpu && reason < LOSS_REASON_COUNT)
		__sync_fetch_and_add(&cpu->lost[reason],
				     settings.sums_time || settings.sums_weight ? weight : 1);
}

/* On NULL, the source counts what it had as LOST_SCRATCH_BUSY. Else sample_end() must follow. */
static __always_inline struct sample *sample_begin(__u32 cpu_slot)
{
	struct cpu_state *cpu = array_at(&cpu_states, cpu_slot);

	if (!cpu)
		return NULL;
	__sync_fetch_and_add(&cpu->samples, 1);

	struct sample *sample = scratch_claim(cpu, cpu_slot);

	if (sample && settings.timed)
		sample->began_ns = bpf_ktime_get_ns();
	return sample;
}

/* Claims this CPU's slot or else a spare. Returns its number, or -1. Global, for the verifier. */
__noinline int claim_any_slot(void)
{
	__u32 own = bpf_get_smp_processor_id();

	if (sample_begin(own))
		return (int)own;
	for (__u32 i = 1; i <= settings.spare_slots; i++) {
		__u32 slot = settings.loader_slot + i;
		struct cpu_state *spare = array_at(&cpu_states, slot);
		struct sample *sample = spare ? scratch_claim(spare, slot) : NULL;

		if (sample) {
			sample->runtime.borrower = bpf_get_current_task();
			sample->began_ns = settings.timed ? bpf_ktime_get_ns() : 0;
			return (int)slot;
		}
	}
	return -1;
}

/* sample_begin() for a program that can be preempted. See sampler_plan_add_spare_slots(). */
static __always_inline struct sample *sample_begin_preemptible(void)
{
	return array_at(&scratch, claim_any_slot());
}

static __always_inline void sample_end(struct sample *sample)
{
	struct cpu_state *cpu = array_at(&cpu_states, sample->cpu_slot);

	if (!cpu)
		return;
	if (settings.timed)
		cpu->busy_ns += bpf_ktime_get_ns() - sample->began_ns;
	if (settings.spare_slots)
		sample->runtime.borrower = 0;
	scratch_release(cpu);
}

static __always_inline void describe_origin(struct sample_origin *origin, struct task_struct *task,
					    __u32 pid)
{
	origin->pid = pid;
	origin->tid = visible_tid(task);
	origin->cgroup = cgroup_of(task)->kn->id;
	__builtin_memcpy(origin->comm, task->comm, COMM_SIZE);
	__builtin_memcpy(origin->process, task->group_leader->comm, COMM_SIZE);
}

static __always_inline __u32 kernel_depth_of(long size)
{
	return size > 0 ? size / sizeof(__u64) : 0;
}

/* Notes what a walk of the runtime's frames would start from. Follows walk_begin(). */
static __always_inline void describe_runtime_thread(struct sample *sample, struct task_struct *task,
						    const struct process_state *process)
{
	struct runtime_thread *thread = &sample->runtime.thread;

	sample->runtime.depth = 0;
	sample->walk.runtime.is_on_stack = sample->walk.runtime.builtins_size = 0;
	/* With no loader, the frames would have no names. */
	if (!settings.runtime_frames || !process || !process->runtime.layout ||
	    !shared.loader_pid) {
		thread->runtime.layout = 0;
		return;
	}
	thread->runtime = process->runtime;
	if (thread->runtime.is_on_stack && settings.method == UNWIND_TABLES)
		sample->walk.runtime = thread->runtime;
	thread->process = hash_mix(settings.seed ^ process->born_ns, sample->record.origin.pid);
	thread->thread_pointer = registers_thread_pointer(task);
	thread->waits_on = settings.sums_time && sample->extras.wait_since_ns ?
				   REGISTERS_FIRST_ARGUMENT(&sample->walk.registers) :
				   0;
	thread->vm_register = REGISTERS_VM_INSTRUCTION(&sample->walk.registers);
	thread->pid = sample->record.origin.pid;
	thread->tid = sample->record.origin.tid;
}

/* Follows walk_begin(). `process` is NULL if it is unknown. Global, to spare its caller's stack. */
__noinline int prepare_walk(struct sample *sample, const struct process_state *process)
{
	if (!sample)
		return 0;
	if (!process)
		process = add_process(sample->record.origin.pid);
	sample->walk.snapshot = process ? process->snapshot : 0;
	sample->walk.born_ns = process ? process->born_ns : 0;
	describe_runtime_thread(sample, bpf_get_current_task_btf(), process);
	walk_prepare(&sample->walk);
	return 0;
}

/* To the verifier, a move may run on past the walk's `frames`, so the sample has this many more. */
#define FRAMES_A_MOVE 256

/*
 * Moves the runtime's frames to the end of the stack, which must have room. Global, to spare its
 * caller's stack.
 */
__noinline int move_runtime_frames(struct sample *sample)
{
	if (!sample)
		return 0;

	__u64 count = sample->runtime.depth, depth = sample->walk.state.depth;

	sample->runtime.depth = 0;
	sample->walk.state.depth = depth + count;
#pragma nounroll
	for (__u64 done = 0; done < RUNTIME_MAX_DEPTH && done < count; done += FRAMES_A_MOVE) {
		__u64 left = count - done, place = depth + done;

		barrier_var(place);
		barrier_var(left);
		bpf_probe_read_kernel(&sample->walk.frames[place % UNWIND_MAX_DEPTH],
				      LESSER(left, FRAMES_A_MOVE) * 8,
				      &sample->runtime.frames[done]);
	}
	return 0;
}

/* Stores an interpreter's frames after the native ones. Where room is short, those give way. */
static __always_inline enum unwind_status append_runtime_frames(struct sample *sample,
								enum unwind_status status)
{
	__u32 count = sample->runtime.depth;

	if (!count)
		return status;
	if (sample->walk.state.depth + count > UNWIND_MAX_DEPTH) {
		sample->walk.state.depth = UNWIND_MAX_DEPTH - count;
		status = STACK_TOO_DEEP;
	}
	move_runtime_frames(sample);
	return status;
}

/* After the walker of a runtime whose frames are on the stack. */
static __always_inline void take_stack_back(struct sample *sample)
{
	struct walk *walk = &sample->walk;
	__u32 room = settings.max_depth - walk->state.depth;

	if (runtime_needs_loader(&sample->runtime)) {
		sample->runtime.depth = 0;
		walk->status = STACK_NEEDS_LOADER;
		return;
	}
	walk->status = runtime_give_stack_back(&sample->runtime, &walk->state);
	if (sample->runtime.depth > room) {
		sample->runtime.depth = room;
		walk->status = STACK_TOO_DEEP;
	}
	move_runtime_frames(sample);
}

/*
 * Walks native frames. Returns true if the runtime's walker is to run before the next call. This
 * and the next two are global, so that they are verified once.
 */
__noinline int walk_native_frames(struct sample *sample)
{
	if (!sample)
		return false;

	struct walk *walk = &sample->walk;

	if (settings.runtime_frames && walk->status == STACK_IN_RUNTIME)
		take_stack_back(sample);
	walk_run(walk, &sample->extras);
	if (!settings.runtime_frames || walk->status != STACK_IN_RUNTIME)
		return false;
	runtime_take_stack(&sample->runtime, &walk->state);
	bpf_probe_read_kernel(sample->runtime.stack.registers, sizeof(walk->state.registers),
			      walk->state.registers);
	return true;
}

/* Sets the record's status. A stack of more than `most_frames` goes to the loader. */
__noinline int conclude_walk(struct sample *sample, __u32 most_frames)
{
	if (!sample)
		return 0;

	struct walk *walk = &sample->walk;
	enum unwind_status status = walk_finish(walk, &sample->extras);

	if (walk->used_live_mapping)
		ask_for_snapshot(sample->record.origin.pid, sample->record.origin.tid);
	if (status == STACK_NEEDS_LOADER ||
	    (most_frames < UNWIND_MAX_DEPTH &&
	     walk->state.depth + sample->runtime.depth > most_frames)) {
		if (shared.loader_pid && send_copy(sample)) {
			sample->record.status = STACK_NEEDS_LOADER;
			return 0;
		}
		status = shared.loader_pid ? STACK_LOADER_BEHIND : STACK_NO_LOADER;
		if (walk->state.depth > most_frames)
			walk->state.depth = most_frames;
		if (walk->state.depth + sample->runtime.depth > most_frames)
			sample->runtime.depth = 0;
	}
	status = unwind_conclude(&walk->state, &walk->memory, status,
				 settings.method == UNWIND_FRAME_POINTERS);
	if (settings.runtime_frames)
		status = append_runtime_frames(sample, status);
	sample->record.status = walk->has_addresses ? STACK_NO_LOADER : status;
	sample->record.used_derived_rule = walk->state.ever_derived;
	sample->record.born_ns = walk->has_addresses ? walk->born_ns : 0;
	return 0;
}

__noinline int keep_sample(struct sample *sample)
{
	if (!sample)
		return 0;
	if (settings.slice_ns)
		find_slice(&sample->time, sample->weight);

	__u64 loss = count_sample(&sample->record, sample->weight, sample->extras.counters,
				  hash_callers(sample->walk.frames, sample->walk.state.depth),
				  hash_callers(sample->kernel_frames, sample->kernel_depth),
				  &sample->time);

	count_loss(sample->cpu_slot, loss, sample->weight);
	return 0;
}

static __always_inline void omit_user_stack(struct sample *sample, enum unwind_status status)
{
	sample->record.status = status;
	sample->record.born_ns = 0;
	sample->record.used_derived_rule = false;
	sample->walk.state.depth = 0;
}

/*
 * Fills in the current task's user stack. `interrupted` is NULL if it was in the kernel. Only a
 * program itself may call this: see call_walker().
 */
static __always_inline void take_user_stack(struct sample *sample, struct walker_call call,
					    struct task_struct *task,
					    const struct process_state *process,
					    const struct bpf_perf_event_data *interrupted,
					    __u32 most_frames)
{
	const struct process_runtime *runtime = &sample->runtime.thread.runtime;

	omit_user_stack(sample, STACK_KERNEL_ONLY);
	if (!settings.user_stacks || !walk_begin(&sample->walk, interrupted, task))
		return;
	prepare_walk(sample, process);
	if (settings.runtime_frames && runtime->layout && !runtime->is_on_stack)
		call_walker(call.context, call.walkers, runtime->kind);
#pragma nounroll
	for (long i = 0; walk_native_frames(sample) && i < RUNTIME_MOST_HANDOVERS; i++)
		call_walker(call.context, call.walkers, runtime->kind);
	conclude_walk(sample, most_frames);
}
