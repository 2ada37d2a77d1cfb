#include "capture/runtimes/runtime_names.h"

#include "base/hash_map.h"
#include "capture/maps/map_view.h"
#include "shared/messages.h"

/* In sweeps. BPF must stop giving out an id a whole window before its name goes. */
#define IDLE_UNTIL_UNCACHED 2
#define IDLE_UNTIL_FORGOTTEN 4
/* Of all names and line tables. Code that comes after that has no name. */
#define MOST_BYTES (64UL << 20)
#define MOST_LINES_OF_FUNCTION 32768
#define NO_SLOT UINT64_MAX

struct named_code {
	const struct runtime_type *type;
	struct runtime_function function;
	uint64_t slot; /* in BPF's cache */
	size_t size;
	unsigned int idle_sweeps;
};

struct runtime_names {
	struct hash_map by_id;
	struct map_view cache;
	size_t size, most_size;
	uint32_t live_count;
	bool has_refused; /* since the last sweep */
};

struct runtime_names *runtime_names_create(const struct sampler *sampler)
{
	struct runtime_names *names = xcalloc(1, sizeof(*names));

	names->most_size = MOST_BYTES;
	if (sampler_settings(sampler)->runtime_frames)
		names->cache = map_view_of(sampler_map(sampler, "runtime_ids"), true);
	if (names->cache.bytes && sampler_runtime_code_count(sampler))
		memset(names->cache.bytes, 0, sizeof(uint64_t) << RUNTIME_CACHE_BITS);
	return names;
}

static void named_code_destroy(struct named_code *code)
{
	if (!code)
		return;
	free(code->function.name);
	free(code->function.path);
	vector_deinit(&code->function.lines);
	free(code);
}

static void replace(struct runtime_names *names, uint32_t id, struct named_code *code)
{
	struct named_code *old = hash_map_get(&names->by_id, id);

	names->size += (code ? code->size : 0) - (old ? old->size : 0);
	named_code_destroy(old);
	hash_map_set(&names->by_id, id, code);
}

void runtime_names_destroy(struct runtime_names *names)
{
	if (!names)
		return;
	hash_map_for_each(slot, &names->by_id)
		named_code_destroy(slot->value);
	hash_map_deinit(&names->by_id);
	map_view_close(&names->cache);
	free(names);
}

static void uncache(struct runtime_names *names, uint32_t id, uint64_t slot)
{
	uint64_t *entries = names->cache.bytes;

	if (entries && slot >> RUNTIME_CACHE_BITS == 0 && (entries[slot] & RUNTIME_ID_MASK) == id)
		entries[slot] = 0;
}

void runtime_names_limit(struct runtime_names *names, size_t bytes)
{
	names->most_size = MIN(bytes, MOST_BYTES);
}

static void add(struct runtime_names *names, uint32_t id, uint64_t slot, uint32_t tid,
		const struct runtime_code_copy *copy)
{
	CLEANUP(code_reader_deinit) struct code_reader reader = { .copy = copy, .tid = tid };
	const struct runtime_type *type = runtime_type_of(copy->layout.kind);

	if (!type || names->size > names->most_size) {
		names->has_refused = true;
		return;
	}

	struct named_code *code = xcalloc(1, sizeof(*code));
	const struct runtime_function *function = &code->function;

	*code = (struct named_code){ .type = type, .slot = slot };
	type->describe(&reader, &code->function);
	if (function->lines.count > MOST_LINES_OF_FUNCTION)
		vector_deinit(&code->function.lines);
	code->size = sizeof(*code) + strlen(function->name ?: "") + strlen(function->path ?: "") +
		     function->lines.capacity * vector_item_size(&function->lines);
	replace(names, id, code);
}

void runtime_names_add(struct runtime_names *names, const struct runtime_code_message *message)
{
	add(names, message->message.start, message->message.end, message->message.pid,
	    &message->copy);
}

uint32_t runtime_names_add_live(struct runtime_names *names, const struct runtime_walk *walk)
{
	struct runtime_code_copy copy = { .layout = walk->layout, .code = walk->code };
	uint32_t id = RUNTIME_ID_MASK - names->live_count++ % (RUNTIME_IDS_OF_BPF / 2);

	add(names, id, NO_SLOT, walk->thread.tid, &copy);
	return id;
}

static uint32_t line_at(const struct runtime_function *function, uint32_t position)
{
	size_t rank = vector_rank(&function->lines, position);

	if (position == RUNTIME_POSITION_UNKNOWN)
		return 0;
	if (function->position_is_line)
		return position;
	return rank ? function->lines.items[rank - 1].line : 0;
}

struct runtime_place runtime_names_find(struct runtime_names *names, uint64_t frame)
{
	struct named_code *code = hash_map_get(&names->by_id, runtime_frame_id(frame));

	if (runtime_frame_id(frame) == RUNTIME_WAITS_FOR_LOCK) {
		const struct runtime_type *type = runtime_type_of(frame & RUNTIME_POSITION_UNKNOWN);

		return (struct runtime_place){ type, type ? type->lock_frame : NULL, "", 0 };
	}
	if (!code)
		return (struct runtime_place){};
	/* Code that could not be read is left to grow idle, and so is asked for again. */
	if (code->function.name)
		code->idle_sweeps = 0;
	return (struct runtime_place){ code->type, code->function.name, code->function.path,
				       line_at(&code->function, frame & RUNTIME_POSITION_UNKNOWN) };
}

void runtime_names_sweep(struct runtime_names *names)
{
	AUTO_FREE VECTOR(uint32_t) forgotten = {};

	hash_map_for_each(slot, &names->by_id) {
		struct named_code *code = slot->value;

		if (++code->idle_sweeps == IDLE_UNTIL_UNCACHED)
			uncache(names, slot->key, code->slot);
		else if (code->idle_sweeps == IDLE_UNTIL_FORGOTTEN)
			vector_push(&forgotten, slot->key);
	}
	vector_for_each(id, &forgotten)
		replace(names, *id, NULL);
	/* BPF is to tell again of the code that there was no room for. */
	if (names->has_refused && names->cache.bytes)
		memset(names->cache.bytes, 0, sizeof(uint64_t) << RUNTIME_CACHE_BITS);
	names->has_refused = false;
}
