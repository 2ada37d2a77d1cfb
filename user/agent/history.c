#include "agent/history.h"

#include <string.h>

#include "base/files.h"
#include "profile/formats/pprof.h"
#include "profile/formats/profile_reader.h"

#define MOST_BYTES (4U << 20)

void history_deinit(struct history *history)
{
	vector_for_each(window, &history->windows)
		free(window->bytes);
	vector_deinit(&history->windows);
}

static void drop_oldest(struct history *history)
{
	struct packed_window *windows = history->windows.items;

	history->size -= windows->size;
	free(windows->bytes);
	memmove(windows, windows + 1, --history->windows.count * sizeof(*windows));
}

void history_add(struct history *history, const struct profile *window)
{
	struct packed_window packed = { .ended_ns = clock_now() };
	FILE *stream = open_memstream(&packed.bytes, &packed.size);

	pprof_write(stream, window);
	fclose(stream);
	while (history->windows.count &&
	       (history->size + packed.size > MOST_BYTES ||
		history->windows.items->ended_ns + HISTORY_LENGTH < packed.ended_ns))
		drop_oldest(history);
	vector_push(&history->windows, packed);
	history->size += packed.size;
}

struct error *history_sum(const struct history *history, uint64_t since_ns, size_t most_stacks,
			  const struct task_filter *filter, struct profile **sum)
{
	for (size_t i = history->windows.count;
	     i-- && history->windows.items[i].ended_ns > since_ns;) {
		const struct packed_window *packed = &history->windows.items[i];

		if ((*sum)->samples.count > most_stacks) {
			profile_add_note(
				*sum, "Older windows are left out, to bound the agent's memory.");
			break;
		}

		AUTO_CLOSE int fd = file_from_bytes(packed->bytes, packed->size);
		AUTO(profile) window = NULL;

		lseek(fd, 0, SEEK_SET);
		TRY(profile_read(fd, &window));
		TRY(task_filter_add(filter, window, sum));
	}
	return NULL;
}
