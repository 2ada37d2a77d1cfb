/*
 * Reads BPF's ring of messages. libbpf's reader would map the ring twice over, which doubles its
 * part of our resident memory, and does not tell when it stops at an unfinished message.
 */
#pragma once

#include "capture/maps/map_view.h"

struct message_ring {
	struct map_view consumer; /* its position */
	struct map_view producer; /* its position, and from the next page on, the messages */
	size_t size;
	int fd; /* the map's; readable while there are messages */
};

/* Fails with errno set. */
bool message_ring_init(struct message_ring *ring, const struct bpf_map *map);
void message_ring_deinit(struct message_ring *ring);

/* The oldest message; NULL if there is none, or it is still being written. */
void *message_ring_peek(const struct message_ring *ring, size_t *size);

/* Gives up the message that was peeked at. */
void message_ring_release(const struct message_ring *ring, size_t size);

bool message_ring_is_empty(const struct message_ring *ring);
