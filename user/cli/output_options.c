#include "cli/output_options.h"

#include "base/output_file.h"
#include "base/text.h"
#include "profile/folded_writer.h"
#include "profile/pprof.h"
#include "render/html.h"
#include "render/svg.h"

struct output_job {
	const struct profile *profile;
	const struct output_options *options;
	const struct profile *after; /* in a comparison, where `profile` is the one before */
};

struct output_format {
	const char *name;
	const char *endings[2];
	output_writer *write; /* gets a struct output_job */
	bool can_compare;
};

static struct error *write_folded(FILE *stream, const void *context)
{
	const struct output_job *job = context;

	folded_write(stream, job->profile, job->options->style);
	return NULL;
}

static struct error *write_pprof(FILE *stream, const void *context)
{
	const struct output_job *job = context;

	pprof_write(stream, job->profile);
	return NULL;
}

static struct error *write_svg(FILE *stream, const void *context)
{
	const struct output_job *job = context;
	AUTO(flame) flame = flame_create(job->profile, job->after, job->options->style);

	svg_write(stream, flame);
	return NULL;
}

static struct error *write_html(FILE *stream, const void *context)
{
	const struct output_job *job = context;
	AUTO(flame) flame = flame_create(job->profile, job->after, job->options->style);
	CLEANUP(chosen_functions_deinit) struct chosen_functions hottest = {};
	struct disassembly_options options = { .naming = &job->options->naming };

	if (!job->after && !job->options->no_annotate)
		function_choice_hottest(job->profile, PAGE_ANNOTATED_FUNCTIONS,
					PAGE_ANNOTATED_SHARE, &hottest);

	CLEANUP(disassemblies_deinit)
	struct disassemblies annotated = disassemblies_read(job->profile, &hottest, &options);

	html_write(stream, flame, &annotated);
	return NULL;
}

/* The first is the default. */
static const struct output_format formats[] = {
	{ "folded", { ".folded" }, write_folded, false },
	{ "pprof", { ".pb.gz", ".pprof" }, write_pprof, false },
	{ "svg", { ".svg" }, write_svg, true },
	{ "html", { ".html", ".htm" }, write_html, true },
};

static const struct output_format *format_named(const char *name)
{
	const char *names[ARRAY_SIZE(formats) + 1] = {};

	for (size_t i = 0; i < ARRAY_SIZE(formats); i++)
		names[i] = formats[i].name;
	return &formats[argument_choice("--format", name, names)];
}

/* NULL if neither a flag nor the path's ending picks one. */
static const struct output_format *chosen_format(const struct output_options *options,
						 const char *path)
{
	if (options->format)
		return options->format;
	for (const struct output_format *format = formats; format < formats + ARRAY_SIZE(formats);
	     format++) {
		for (size_t i = 0; i < ARRAY_SIZE(format->endings) && format->endings[i]; i++) {
			if (text_ends_with(path, format->endings[i]))
				return format;
		}
	}
	return NULL;
}

static const struct output_format *format_of(const struct output_options *options, const char *path)
{
	return chosen_format(options, path) ?: formats;
}

bool output_format_is_named(const struct output_options *options, const char *path)
{
	return chosen_format(options, path);
}

enum {
	OPTION_FORMAT = 0x100,
	OPTION_NO_INLINE,
	OPTION_LINES,
	OPTION_THREADS,
	OPTION_ADDRESSES,
	OPTION_ANNOTATIONS,
	OPTION_DEBUG_DIR,
	OPTION_NO_ANNOTATE,
};

static const struct argp_option flags[] = {
	{ "output", 'o', "FILE", 0, "Write here rather than to standard output; may be repeated",
	  0 },
	{ "format", OPTION_FORMAT, "folded|pprof|svg|html", 0,
	  "Override the format that a file's ending picks", 0 },
	{ "folded", 'f', NULL, 0, "The same as --format folded", 0 },
	{ "no-inline", OPTION_NO_INLINE, NULL, 0, "Fold inlined functions into their callers", 0 },
	{ "lines", OPTION_LINES, NULL, 0, "Add the file and line to each frame", 0 },
	{ "threads", OPTION_THREADS, NULL, 0, "Tell threads apart, as COMM-PID/TID", 0 },
	{ "addresses", OPTION_ADDRESSES, NULL, 0, "Add the binary and offset to each frame", 0 },
	{ "user-stacks-only", 'U', NULL, 0, "Leave kernel frames out", 0 },
	{ "kernel-stacks-only", 'K', NULL, 0, "Leave user frames out", 0 },
	{ "annotations", OPTION_ANNOTATIONS, NULL, 0,
	  "Mark kernel, inlined and JIT frames: _[k] _[i] _[j]", 0 },
	{ NULL, 'a', NULL, 0, "--annotations; before -- CMD, --all", 0 },
	{ "delimited", 'd', NULL, 0, "Put a - frame between user and kernel", 0 },
	{ "no-annotate", OPTION_NO_ANNOTATE, NULL, 0, "Leave instructions and source out of a page",
	  0 },
	{ "debug-dir", OPTION_DEBUG_DIR, "DIR", 0, "Look for debug files here too; may be repeated",
	  0 },
	{},
};

static bool *style_switch(struct frame_style *style, int key)
{
	switch (key) {
	case OPTION_NO_INLINE:
		return &style->no_inline;
	case OPTION_LINES:
		return &style->lines;
	case OPTION_THREADS:
		return &style->threads;
	case OPTION_ADDRESSES:
		return &style->addresses;
	case 'U':
		return &style->user_only;
	case 'K':
		return &style->kernel_only;
	case OPTION_ANNOTATIONS:
		return &style->suffixes;
	case 'd':
		return &style->delimiter;
	default:
		return NULL;
	}
}

static error_t parse_option(int key, char *argument, struct argp_state *state)
{
	struct output_options *options = state->input;
	bool *setting = style_switch(&options->style, key);

	if (setting) {
		*setting = true;
		return 0;
	}
	switch (key) {
	case 'o':
		vector_push(&options->paths, argument);
		return 0;
	case 'a':
		options->has_dash_a = true;
		options->style.suffixes |= !options->precedes_command;
		return 0;
	case 'f':
	case OPTION_FORMAT:
		options->format = format_named(argument ?: "folded");
		return 0;
	case OPTION_NO_ANNOTATE:
		options->no_annotate = true;
		return 0;
	case OPTION_DEBUG_DIR:
		vector_push(&options->naming.debug_dirs, argument_folder("--debug-dir", argument));
		return 0;
	case ARGP_KEY_END:
		if (options->style.user_only && options->style.kernel_only)
			arguments_reject("-U and -K together leave no frames; give one of them");
		return 0;
	default:
		return ARGP_ERR_UNKNOWN;
	}
}

const struct argp output_parser = { .options = flags, .parser = parse_option };

void output_options_deinit(struct output_options *options)
{
	vector_deinit(&options->paths);
	vector_deinit(&options->naming.debug_dirs);
}

struct error *output_options_check(const struct output_options *options)
{
	vector_for_each(path, &options->paths) {
		TRY(output_file_check(*path));
		if (format_of(options, *path)->write == write_pprof &&
		    output_file_is_terminal(*path))
			return error_advise(error_create("pprof is binary, and this is a terminal"),
					    "Use -o FILE.pb.gz, or a pipe.");
	}
	return NULL;
}

struct error *output_options_check_beside(const struct output_options *options, const char *flag,
					  const char *path)
{
	vector_for_each(other, &options->paths) {
		if (output_files_collide(path, *other))
			return error_advise(error_usage("%s and -o both name %s", flag, path),
					    "Give each a file of its own.");
	}
	return output_file_check(path);
}

bool output_options_use_stdout(const struct output_options *options)
{
	vector_for_each(path, &options->paths) {
		if (!strcmp(*path, "-") || !strcmp(*path, "/dev/stdout"))
			return true;
	}
	return false;
}

struct error *output_profile(const struct output_options *options, const char *path,
			     const struct profile *profile)
{
	return output_file_write(path, format_of(options, path)->write,
				 &(struct output_job){ profile, options, NULL });
}

struct error *output_comparison(const struct output_options *options, const char *path,
				const struct profile *before, const struct profile *after)
{
	const struct output_format *format = format_of(options, path);

	if (!format->can_compare)
		return error_create(
			"%s: a comparison cannot be written as %s; name a .svg or .html file", path,
			format->name);
	return output_file_write(path, format->write,
				 &(struct output_job){ before, options, after });
}

const char *output_ending(const struct output_options *options, const char *path)
{
	return format_of(options, path)->endings[0];
}
