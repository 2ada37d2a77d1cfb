#include "render/flame.h"

#include <string.h>

#include "base/text.h"

/* A frame as it is first met, before the frames are sorted. */
struct met_frame {
	struct flame_frame frame;
	uint32_t id;
};

struct builder {
	struct flame *flame;
	bool shows_suffixes;
	VECTOR(struct met_frame) met;
};

/* Labels always have their suffix here, which keeps an inlined copy apart from a called one. */
static uint32_t meet_label(struct builder *builder, const char *text, enum frame_kind kind)
{
	struct interner *names = &builder->flame->names;
	bool drops_suffix = !builder->shows_suffixes && kind != FRAME_USER && kind != FRAME_MARKER;
	uint32_t name =
		interner_add(names, text, strlen(text) - (drops_suffix ? strlen("_[k]") : 0));
	uint32_t id = builder->met.count;

	vector_push(&builder->met, (struct met_frame){ { interner_key(names, name), kind }, id });
	return id;
}

static void add_profile(struct builder *builder, enum flame_side side, struct frame_style style)
{
	struct flame *flame = builder->flame;
	CLEANUP(frame_labels_deinit)
	struct frame_labels labels = { .profile = flame->profiles[side], .style = style };
	AUTO_FREE VECTOR(uint32_t) met_of_label = {};
	uint32_t unknown = meet_label(builder, "[unknown]", FRAME_MARKER);

	labels.style.suffixes = true;
	vector_for_each(sample, &labels.profile->samples) {
		if (sample->count <= 0)
			continue;
		frame_labels_of_sample(&labels, sample);
		vector_for_each(label, &labels.row) {
			for (uint32_t next = met_of_label.count; next <= *label; next++)
				vector_push(&met_of_label,
					    meet_label(builder, frame_label_text(&labels, next),
						       frame_label_kind(&labels, next)));
			vector_push(&flame->stack_frames, met_of_label.items[*label]);
		}
		if (!labels.row.count)
			vector_push(&flame->stack_frames, unknown);
		vector_push(&flame->stacks,
			    (struct flame_stack){ NULL, MAX(labels.row.count, 1), side, sample });
		flame->totals[side] += sample->count;
	}
}

static int compare_met(const void *a, const void *b)
{
	const struct flame_frame *left = a, *right = b;

	return strcmp(left->name, right->name) ?: COMPARE(left->kind, right->kind);
}

/*
 * Numbers the frames in order of name, so that stacks sort as integers. A comparison goes by name
 * alone: a function is still the same one after the compiler has inlined it.
 */
static void number_frames(struct builder *builder)
{
	struct flame *flame = builder->flame;
	AUTO_FREE uint32_t *numbers = xcalloc(builder->met.count, sizeof(*numbers));

	vector_sort(&builder->met, compare_met);
	vector_for_each(met, &builder->met) {
		if (met == builder->met.items || met[-1].frame.name != met->frame.name ||
		    (met[-1].frame.kind != met->frame.kind && !flame_is_comparison(flame)))
			vector_push(&flame->frames, met->frame);
		numbers[met->id] = flame->frames.count - 1;
	}
	vector_for_each(frame, &flame->stack_frames)
		*frame = numbers[*frame];
}

static int compare_stacks(const void *a, const void *b)
{
	const struct flame_stack *left = a, *right = b;

	for (uint32_t i = 0, depth = MIN(left->depth, right->depth); i < depth; i++) {
		if (left->frames[i] != right->frames[i])
			return COMPARE(left->frames[i], right->frames[i]);
	}
	/* A function's own time comes after its callees. */
	return COMPARE(right->depth, left->depth);
}

static void sort_stacks(struct flame *flame)
{
	const uint32_t *frames = flame->stack_frames.items;

	vector_for_each(stack, &flame->stacks) {
		stack->frames = frames;
		frames += stack->depth;
	}
	vector_sort(&flame->stacks, compare_stacks);
	flame->counts_before = xcalloc(flame->stacks.count + 1, sizeof(*flame->counts_before));
	for (size_t i = 0; i < flame->stacks.count; i++) {
		const struct flame_stack *stack = &flame->stacks.items[i];

		memcpy(flame->counts_before[i + 1], flame->counts_before[i],
		       sizeof(*flame->counts_before));
		flame->counts_before[i + 1][stack->side] += stack->sample->count;
	}
}

struct flame *flame_create(const struct profile *before, const struct profile *after,
			   struct frame_style style)
{
	struct flame *flame = xcalloc(1, sizeof(*flame));
	struct builder builder = { .flame = flame, .shows_suffixes = style.suffixes };

	flame->profiles[FLAME_BEFORE] = before;
	flame->profiles[FLAME_AFTER] = after;
	add_profile(&builder, FLAME_BEFORE, style);
	if (after)
		add_profile(&builder, FLAME_AFTER, style);
	number_frames(&builder);
	sort_stacks(flame);
	vector_deinit(&builder.met);
	return flame;
}

void flame_destroy(struct flame *flame)
{
	if (!flame)
		return;
	vector_deinit(&flame->frames);
	vector_deinit(&flame->stacks);
	vector_deinit(&flame->stack_frames);
	interner_deinit(&flame->names);
	free(flame->counts_before);
	free(flame);
}

/* The stacks of a box, and the first of them that no child has taken yet. */
struct run {
	size_t first, next, end;
};

static double mean_share(const struct flame *flame, const double *counts)
{
	double sum = 0;
	int sides = 0;

	for (int side = 0; side < FLAME_SIDES; side++) {
		if (flame->totals[side] > 0) {
			sum += counts[side] / flame->totals[side];
			sides++;
		}
	}
	return sides ? sum / sides : 0;
}

static struct flame_box box_of_run(const struct flame *flame, struct run run, uint32_t depth)
{
	struct flame_box box = { .depth = depth };

	if (depth)
		box.frame = &flame->frames.items[flame->stacks.items[run.first].frames[depth - 1]];
	for (int side = 0; side < FLAME_SIDES; side++)
		box.counts[side] =
			flame->counts_before[run.end][side] - flame->counts_before[run.first][side];
	box.left = mean_share(flame, flame->counts_before[run.first]);
	box.width = mean_share(flame, box.counts);
	return box;
}

static struct run take_child(const struct flame *flame, struct run *parent, uint32_t depth)
{
	const struct flame_stack *stacks = flame->stacks.items;
	size_t first = parent->next, low = first + 1, high = parent->end;

	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (stacks[middle].depth > depth &&
		    stacks[middle].frames[depth] == stacks[first].frames[depth])
			low = middle + 1;
		else
			high = middle;
	}
	parent->next = low;
	return (struct run){ first, first, low };
}

void flame_walk(const struct flame *flame, flame_visitor *visit, void *context)
{
	AUTO_FREE VECTOR(struct run) path = {};
	struct run run = { .end = flame->stacks.count };
	struct flame_box box = box_of_run(flame, run, 0);

	if (visit(&box, context))
		vector_push(&path, run);
	while (path.count) {
		struct run *parent = vector_last(&path);

		if (parent->next == parent->end ||
		    flame->stacks.items[parent->next].depth < path.count) {
			path.count--;
			continue;
		}
		run = take_child(flame, parent, path.count - 1);
		box = box_of_run(flame, run, path.count);
		box.repeats_parent = run.first == parent->first && run.end == parent->end;
		if (visit(&box, context))
			vector_push(&path, run);
	}
}
