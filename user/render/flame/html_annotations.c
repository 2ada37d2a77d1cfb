#include "render/flame/html_annotations.h"

#include <inttypes.h>

#include "analysis/common/thresholds.h"
#include "render/annotate/annotation_view.h"
#include "render/common/json.h"

static const struct annotation_style style = { .least_share = SHOWN_INSTRUCTION_SHARE };

/* Takes the text. */
static json_t *json_from(char *text)
{
	AUTO_FREE char *owned = text;

	return json_text(owned);
}

/* So that a click on an inlined function finds the function that holds its code. */
static json_t *inlined_names(const struct profile *profile, const struct chosen_function *function)
{
	AUTO_INTERNER seen = {};
	json_t *names = json_array();

	vector_for_each(sample, &function->samples) {
		struct profile_lines lines = profile_lines_of(profile, sample->location);

		for (size_t i = 0; i + 1 < lines.count; i++) {
			uint32_t name = profile_function(profile, lines.items[i].function)->name;

			if (interner_add(&seen, &name, sizeof(name)) == json_array_size(names))
				json_array_append_new(names,
						      json_text(profile_string(profile, name)));
		}
	}
	return names;
}

static json_t *findings_of(const struct annotation *annotation)
{
	json_t *findings = json_array();

	vector_for_each(finding, &annotation->findings.list)
		json_array_append_new(
			findings, json_pack("{ss so so ss}", "id", finding->id, "place",
					    json_from(annotation_finding_place(annotation, finding,
									       style.syntax)),
					    "evidence", json_text(finding->evidence), "remedy",
					    finding->remedy));
	return findings;
}

static json_t *notes_of(const struct annotation *annotation)
{
	json_t *notes = json_pack("[os]", json_from(annotation_headline(annotation)),
				  annotation_skid_text(annotation));

	vector_for_each(note, &annotation->disassembly->notes)
		json_array_append_new(notes, json_text(*note));
	vector_for_each(rule, &annotation->findings.unchecked.skipped) {
		if (rule == annotation->findings.unchecked.skipped.items ||
		    strcmp(rule->reason, rule[-1].reason) != 0)
			json_array_append_new(notes,
					      json_sprintf("Some checks were not evaluated, as %s.",
							   rule->reason));
	}
	return notes;
}

/* [kind, samples, corrected samples, loops, address, text, remark] */
static json_t *row_of(const char *kind, const struct listing_row *row)
{
	json_t *address =
		row->kind != LISTING_INSTRUCTION ?
			json_string("") :
			json_sprintf("%c%" PRIx64, row->is_jump_target ? '>' : ' ', row->address);

	return json_pack("[s o o s o o o]", kind, json_figure(row->samples),
			 json_figure(row->corrected), row->loops, address, json_text(row->text),
			 json_text(row->remark));
}

static json_t *summary_of(const struct annotation *annotation)
{
	size_t count = annotation_summary_length(annotation, style.least_share);
	json_t *rows = json_array();

	for (const struct line_cost *cost = annotation->lines.items; count; cost++, count--) {
		AUTO_FREE char *place = annotation_line_place(annotation, cost->line);
		char *text = disassembly_line(annotation->disassembly, cost->line).text;
		struct listing_row row = { .kind = LISTING_SOURCE,
					   .samples = cost->samples,
					   .corrected = cost->corrected,
					   .loops = "",
					   .text = text ?: "",
					   .remark = place };

		json_array_append_new(rows, row_of("source", &row));
	}
	return rows;
}

static json_t *listing_of(const struct annotation *annotation)
{
	static const char *const kinds[] = { [LISTING_PART] = "part",
					     [LISTING_SOURCE] = "source",
					     [LISTING_INSTRUCTION] = "instruction",
					     [LISTING_FINDING] = "found",
					     [LISTING_FOLD] = "fold" };
	CLEANUP(listing_deinit) struct listing listing = listing_create(annotation, style);
	json_t *rows = json_array();

	vector_for_each(row, &listing.rows)
		json_array_append_new(rows, row_of(kinds[row->kind], row));
	return rows;
}

static json_t *details_of(const struct profile *profile, const struct disassembly *disassembly)
{
	const struct error *error = disassembly->error;

	if (error)
		return json_pack("{s[o]}", "notes",
				 json_from(xasprintf("It cannot be annotated: %s. %s", error->cause,
						     error->remedy ?: "")));

	AUTO(annotation) annotation = annotation_create(profile, disassembly);

	return json_pack("{so sb so so so so}", "total", json_figure(annotation->total),
			 "isPrecise", annotation->skid == SKID_NONE, "notes", notes_of(annotation),
			 "findings", findings_of(annotation), "summary", summary_of(annotation),
			 "listing", listing_of(annotation));
}

/* '<' occurs only inside strings, where its escape keeps it from ending the page's element. */
static int write_escaped(const char *bytes, size_t size, void *stream)
{
	for (size_t i = 0; i < size; i++) {
		if (bytes[i] == '<')
			fputs("\\u003c", stream);
		else
			fputc(bytes[i], stream);
	}
	return 0;
}

void html_annotations_write(FILE *stream, const struct profile *profile,
			    const struct disassemblies *disassemblies)
{
	json_auto_t *all = json_array();

	vector_for_each(disassembly, &disassemblies->list) {
		json_t *object = details_of(profile, disassembly);

		json_object_set_new(object, "name", json_text(disassembly->function->name));
		json_object_set_new(object, "inlined",
				    inlined_names(profile, disassembly->function));
		json_array_append_new(all, object);
	}
	json_dump_callback(all, write_escaped, stream, JSON_COMPACT | JSON_REAL_PRECISION(6));
}
