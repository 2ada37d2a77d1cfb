/* Hands a sample that we cannot finish to the loader, with a copy of the stack. */
#pragma once

#include "walk.bpf.h"

/* A sample being handled. One for each CPU. */
struct sample {
	struct stack_record record;
	__u64 weight;
	__u32 kernel_depth;
	struct walk walk;
	__u64 kernel_frames[UNWIND_MAX_DEPTH];
};

/* A reservation must have a constant size, so there are three. */
#define COPY_SMALL_PAGES 3
#define COPY_USUAL_PAGES 17

static __always_inline __u64 pages_up_to(__u64 start, __u64 top)
{
	return (top - start) / COPY_PAGE_SIZE + 1;
}

/*
 * The main stack ends at the program's arguments, and a thread's at its control block. A stack
 * with neither in reach, such as a coroutine's, gets the usual amount.
 */
static __always_inline __u64 pages_to_copy(struct task_struct *task, __u64 start)
{
	__u64 main_pages = pages_up_to(start, task->mm->start_stack);
	__u64 thread_pages = pages_up_to(start, registers_thread_pointer(task));
	__u64 pages = main_pages < thread_pages ? main_pages : thread_pages;

	if (pages > 4096)
		return COPY_USUAL_PAGES;
	return pages < COPY_MAX_PAGES ? pages : COPY_MAX_PAGES;
}

/* The copy starts at the stack pointer, and registers may be saved below it. */
static long fetch_saved_register(__u32 number, struct walk **context)
{
	struct unwind_state *state = &(*context)->state;
	__u64 *value = &state->registers[number % UNWIND_REGISTER_SLOTS];

	if ((state->in_memory >> number & 1) && bpf_probe_read_user(value, 8, (void *)*value))
		state->known &= ~(1U << number);
	return 0;
}

static __always_inline void copy_pages(struct stack_copy *copy, __u64 room)
{
	copy->present = 0;
	for (__u64 i = 0; i < room; i++) {
		__u64 address = copy->message.start + i * COPY_PAGE_SIZE;

		if (address >= copy->message.end)
			break;

		/* Success is 0 and failure is negative. */
		__u64 failed = bpf_probe_read_user(copy->pages[i], COPY_PAGE_SIZE, (void *)address);

		barrier_var(failed);
		copy->present |= (~failed >> 63) << i;
	}
}

static __always_inline bool send_copy_of_size(const struct sample *sample, __u64 start, __u64 pages,
					      const __u64 room)
{
	const struct walk *walk = &sample->walk;
	/* Read before reserving: then no earlier message can be from after this thread ran on. */
	__u64 now = bpf_ktime_get_ns();
	struct stack_copy *copy =
		bpf_ringbuf_reserve(&messages, sizeof(*copy) + room * COPY_PAGE_SIZE, 0);

	if (!copy)
		return false;
	copy->message = (struct message){ MESSAGE_STACK_COPY, sample->record.origin.pid, now, start,
					  start + pages * COPY_PAGE_SIZE };
	copy->origin = sample->record.origin;
	copy->weight = sample->weight;
	copy->is_32_bit = registers_are_32_bit(&walk->registers);
	copy->kernel_depth = sample->kernel_depth;
	bpf_probe_read_kernel(copy->kernel_frames, sizeof(copy->kernel_frames),
			      sample->kernel_frames);
	bpf_probe_read_kernel(&copy->state, sizeof(copy->state), &walk->state);
	bpf_probe_read_kernel(copy->frames, sizeof(copy->frames), walk->frames);
	copy_pages(copy, room);
	bpf_ringbuf_submit(copy, BPF_RB_FORCE_WAKEUP);
	return true;
}

/* Fails when the ring is full. Global, so that the verifier checks it once. */
__noinline int send_copy(struct sample *sample)
{
	if (!sample)
		return false;

	struct walk *walk = &sample->walk;
	struct walk *context = walk;

	if (walk->state.depth > COPY_MAX_RESUMED)
		walk_rewind(walk);
	bpf_loop(UNWIND_SAMPLED_COUNT, fetch_saved_register, &context, 0);
	walk->state.in_memory = 0;

	__u64 start = (walk->state.registers[UNWIND_STACK_POINTER] - UNWIND_RED_ZONE) &
		      -(__u64)COPY_PAGE_SIZE;
	__u64 pages = pages_to_copy(bpf_get_current_task_btf(), start);

	if (pages <= COPY_SMALL_PAGES)
		return send_copy_of_size(sample, start, pages, COPY_SMALL_PAGES);
	if (pages <= COPY_USUAL_PAGES)
		return send_copy_of_size(sample, start, pages, COPY_USUAL_PAGES);
	return send_copy_of_size(sample, start, pages, COPY_MAX_PAGES);
}
