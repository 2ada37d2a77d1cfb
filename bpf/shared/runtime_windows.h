/*
 * Reads objects of one sort through a window on the process's memory. A read costs far more than
 * the bytes that it copies, and a walk often meets objects in the order in which they were made,
 * side by side. So once two in a row have been neighbours, the window reads ahead.
 *
 * What a window holds lasts for one walk, as a note does.
 */
#pragma once

#include "shared/runtime_reading.h"

#define RUNTIME_PAGE_BYTES 4096
#define RUNTIME_NEIGHBOUR_BYTES 512

/*
 * Fills the start of a window's words from the process. BPF and the loader each define it. A
 * failure does not ask for the loader: windows read ahead, and a copy would lack the same page of a
 * stack.
 */
RUNTIME_INLINE bool runtime_read_window(struct runtime_walk *walk, struct runtime_window *window,
					__u64 address, __u64 size);

/* A walker that uses windows calls this first. */
RUNTIME_INLINE void runtime_windows_clear(struct runtime_walk *walk)
{
	for (int i = 0; i < RUNTIME_WINDOW_COUNT; i++)
		walk->windows[i].start = walk->windows[i].size = 0;
}

/* It reads ahead only within the object's page, since the next may not be there. */
RUNTIME_FUNCTION int runtime_move_window(struct runtime_walk *walk, __u64 use, __u64 address,
					 __u64 size)
{
	if (!walk || use >= RUNTIME_WINDOW_COUNT)
		return false;

	struct runtime_window *window = &walk->windows[use];
	__u64 below = address % RUNTIME_PAGE_BYTES, above = RUNTIME_PAGE_BYTES - below;

	if (window->start - address - 1 < RUNTIME_NEIGHBOUR_BYTES) {
		below = below < RUNTIME_WINDOW_BYTES ? below : RUNTIME_WINDOW_BYTES - 8;
		address -= below;
		size += below;
	} else if (address - window->start < window->size + RUNTIME_NEIGHBOUR_BYTES &&
		   above > size) {
		size = above < RUNTIME_WINDOW_BYTES ? above : RUNTIME_WINDOW_BYTES;
	}
	window->start = address;
	window->size = runtime_read_window(walk, window, address, size) ? size : 0;
	return window->size != 0;
}

/*
 * The first `size` bytes of an object, at most RUNTIME_OBJECT_BYTES, until the window is used
 * again. NULL if they cannot be read.
 */
RUNTIME_INLINE const __u64 *runtime_view(struct runtime_walk *walk, enum runtime_window_use use,
					 __u64 address, __u64 size)
{
	const struct runtime_window *window = &walk->windows[use];
	__u64 offset = (address & ~7ULL) - window->start;

	if (offset >= RUNTIME_WINDOW_BYTES || offset + size > window->size) {
		if (!runtime_move_window(walk, use, address & ~7ULL, size))
			return (const __u64 *)0;
		offset = address - window->start;
	}
	return &window->words[offset % RUNTIME_WINDOW_BYTES / 8];
}

/* These take an aligned field out of a view. */
RUNTIME_INLINE __u64 runtime_word_in(const __u64 *object, __u64 offset)
{
	return object[offset % RUNTIME_OBJECT_BYTES / 8];
}

RUNTIME_INLINE __u32 runtime_int_in(const __u64 *object, __u64 offset)
{
	return runtime_word_in(object, offset) >> offset % 8 * 8;
}
