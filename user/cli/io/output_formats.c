#include "cli/io/output_formats.h"

#include "base/text.h"
#include "cli/core/arguments.h"
#include "profile/formats/folded_writer.h"
#include "profile/formats/pprof.h"
#include "render/flame/html.h"
#include "render/flame/svg.h"

static struct error *write_folded(FILE *stream, const void *context)
{
	const struct output_job *job = context;

	folded_write(stream, job->profile, job->style);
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
	AUTO(flame) flame = flame_create(job->profile, job->after, job->style);

	svg_write(stream, flame);
	return NULL;
}

static struct error *write_html(FILE *stream, const void *context)
{
	const struct output_job *job = context;
	AUTO(flame) flame = flame_create(job->profile, job->after, job->style);
	CLEANUP(chosen_functions_deinit) struct chosen_functions hottest = {};
	struct disassembly_options options = { .naming = job->naming };

	if (!job->after && !job->no_annotate)
		function_choice_hottest(job->profile, PAGE_ANNOTATED_FUNCTIONS,
					PAGE_ANNOTATED_SHARE, &hottest);

	CLEANUP(disassemblies_deinit)
	struct disassemblies annotated = disassemblies_read(job->profile, &hottest, &options);

	html_write(stream, flame, &annotated);
	return NULL;
}

static const struct output_format formats[] = {
	{ "folded", { ".folded" }, write_folded, false, false },
	{ "pprof", { ".pb.gz", ".pprof" }, write_pprof, false, true },
	{ "svg", { ".svg" }, write_svg, true, false },
	{ "html", { ".html", ".htm" }, write_html, true, false },
};

const struct output_format *output_format_named(const char *name)
{
	const char *names[ARRAY_SIZE(formats) + 1] = {};

	for (size_t i = 0; i < ARRAY_SIZE(formats); i++)
		names[i] = formats[i].name;
	return &formats[argument_choice("--format", name, names)];
}

const struct output_format *output_format_by_ending(const char *path)
{
	for (const struct output_format *format = formats; format < formats + ARRAY_SIZE(formats);
	     format++) {
		for (size_t i = 0; i < ARRAY_SIZE(format->endings) && format->endings[i]; i++) {
			if (text_ends_with(path, format->endings[i]))
				return format;
		}
	}
	return NULL;
}
