#include "cli/io/input_sum.h"

#include <errno.h>
#include <sys/stat.h>

#include "analysis/common/overview.h"
#include "base/figures.h"
#include "base/text.h"
#include "base/text_list.h"
#include "cli/io/input.h"
#include "cli/io/input_folder.h"
#include "profile/model/profile_merge.h"

struct adder {
	struct input_choice choice;
	struct input_sum *sum; /* holds the first profile, until a second needs the merger */
	struct profile_merger *merger;
	size_t files;
	double largest_count;
	struct time_span covered;
	bool has_folder;
	bool has_empty_window;
	text_list notes;
};

static void adder_deinit(struct adder *adder)
{
	profile_merger_destroy(adder->merger);
	text_list_deinit(&adder->notes);
}

static bool is_chosen(const struct input_choice *choice, const struct profile *part)
{
	return time_span_takes(choice->span, part->start_ns, part->duration_ns) &&
	       !(time_span_is_set(choice->rival) &&
		 time_span_takes(choice->rival, part->start_ns, part->duration_ns));
}

static void remember(struct adder *adder, const char *path, const struct profile *part)
{
	double count = profile_total_count(part);

	if (!adder->files++ || count > adder->largest_count) {
		free(adder->sum->largest_path);
		adder->sum->largest_path = xstrdup(path);
		adder->largest_count = count;
	}
	if (!part->start_ns)
		return;
	adder->covered.since_ns = MIN(adder->covered.since_ns ?: UINT64_MAX, part->start_ns);
	adder->covered.until_ns = MAX(adder->covered.until_ns, part->start_ns + part->duration_ns);
}

static struct error *merge(struct adder *adder, const char *path, const struct profile *part)
{
	if (!adder->merger) {
		AUTO(profile) first = TAKE(adder->sum->profile);

		adder->merger = profile_merger_create();
		TRY(profile_merger_add(adder->merger, first));
	}

	struct error *error = profile_merger_add(adder->merger, part);

	return error ? error_wrap(error, "%s does not go with %s", path, adder->sum->largest_path) :
		       NULL;
}

static struct error *add_file(struct adder *adder, const char *path)
{
	AUTO(profile) part = NULL;

	TRY(input_read_unnamed(path, &part));
	if (time_span_is_set(adder->choice.span) && !part->start_ns)
		return error_advise(error_create("%s does not say when it was recorded", path),
				    "Leave it out, or leave out --since and --until.");
	if (!is_chosen(&adder->choice, part))
		return NULL;
	if (adder->files)
		TRY(merge(adder, path, part));
	remember(adder, path, part);
	if (adder->files == 1)
		adder->sum->profile = TAKE(part);
	return NULL;
}

/* What an idle target leaves. It names no unit, so it goes with any other window. */
static bool is_empty_window(const char *path)
{
	struct stat status;

	return text_ends_with(path, ".folded") && !stat(path, &status) && !status.st_size;
}

static struct error *add_folder(struct adder *adder, const char *path)
{
	AUTO_INPUT_FOLDER folder = {};
	size_t vanished = 0, empty = 0;

	adder->has_folder = true;
	TRY(input_folder_init(&folder, path, adder->choice.span));
	vector_for_each(file, &folder.paths) {
		if (is_empty_window(*file)) {
			empty++;
			continue;
		}

		AUTO(error) error = add_file(adder, *file);

		/* A recorder that is still running deletes its oldest windows. */
		if (error && !(access(*file, F_OK) && errno == ENOENT))
			return TAKE(error);
		vanished += !!error;
	}
	adder->has_empty_window |= empty > 0;
	if (empty)
		text_list_add(&adder->notes, "Windows with no samples in %s: %zu.", path, empty);
	if (vanished)
		text_list_add(&adder->notes,
			      "Files deleted from %s before they could be read: %zu.", path,
			      vanished);
	if (folder.ignored)
		text_list_add(&adder->notes, "Ignored in %s: %s%s", path, folder.first_ignored,
			      folder.ignored > 1 ? "" : ".");
	if (folder.ignored > 1)
		text_append(vector_last(&adder->notes), " and %zu more.", folder.ignored - 1);
	return NULL;
}

static struct error *nothing_chosen(const struct input_choice *choice)
{
	AUTO_FREE char *span = time_span_describe(choice->span);

	if (!time_span_is_set(choice->span))
		return error_create("the profiles in %s were deleted before they could be read",
				    choice->paths[0]);
	return error_advise(error_create("nothing in %s%s was recorded %s%s", choice->paths[0],
					 choice->count > 1 ? " or the other files" : "", span,
					 time_span_is_set(choice->rival) ?
						 ", to compare the later span with" :
						 ""),
			    "Choose other times. Without --since and --until, report shows those "
			    "that there are.");
}

static void add_notes(const struct adder *adder, struct profile *profile)
{
	AUTO_FREE char *span = time_span_describe(adder->covered);

	if (time_span_is_set(adder->covered) &&
	    (adder->has_folder || time_span_is_set(adder->choice.span)))
		profile_add_note(profile, "%s %s, recorded %s.",
				 count_text((double)adder->files).text,
				 adder->files == 1 ? "file" : "files", span);
	vector_for_each(note, &adder->notes)
		profile_add_note(profile, "%s", *note);
}

struct error *input_sum_init(struct input_sum *sum, struct input_choice choice,
			     const struct naming_options *naming)
{
	CLEANUP(adder_deinit) struct adder adder = { .choice = choice, .sum = sum };

	*sum = (struct input_sum){};
	for (size_t i = 0; i < choice.count; i++) {
		const char *path = choice.paths[i];
		struct stat status;
		bool is_folder =
			strcmp(path, "-") != 0 && !stat(path, &status) && S_ISDIR(status.st_mode);

		TRY(is_folder ? add_folder(&adder, path) : add_file(&adder, path));
	}
	if (!adder.files && (!adder.has_empty_window || time_span_is_set(choice.span)))
		return nothing_chosen(&choice);
	if (!adder.files)
		*sum = (struct input_sum){ profile_create(), xstrdup(choice.paths[0]) };
	if (adder.merger)
		sum->profile = profile_merger_finish(adder.merger);
	naming_name_saved(sum->profile, naming);
	if (adder.merger && profile_is_described(sum->profile))
		naming_note_missing_symbols(sum->profile);
	add_notes(&adder, sum->profile);
	return NULL;
}

void input_sum_deinit(struct input_sum *sum)
{
	profile_destroy(sum->profile);
	free(sum->largest_path);
}
