#include <math.h>

#include "render/annotate/annotation_output.h"
#include "render/common/advice_output.h"

static json_t *with_line(json_t *object, const struct disassembly *disassembly, uint32_t id)
{
	struct source_line line = disassembly_line(disassembly, id);

	json_object_set_new(object, "line", json_figure(line.number ?: NAN));
	json_object_set_new(object, "file", json_text(line.file));
	json_object_set_new(object, "function", json_text(line.function));
	return object;
}

/* Corrected counts are split among paths, so they are rounded to hide floating-point error. */
static json_t *with_cost(json_t *object, const struct annotation *annotation, double samples,
			 double corrected)
{
	corrected = round(corrected * 1e6) / 1e6;
	json_object_set_new(object, "samples", json_figure(samples));
	json_object_set_new(object, "share", json_figure(samples / annotation->total));
	json_object_set_new(object, "corrected", json_figure(corrected));
	json_object_set_new(object, "corrected_share",
			    json_figure(MIN(1, corrected / annotation->total)));
	return object;
}

static json_t *inlining_to_json(const struct disassembly *disassembly, uint32_t index)
{
	json_t *callers = json_array();
	uint32_t count;
	const struct code_frame *frames = disassembly_frames(disassembly, index, &count);

	for (uint32_t i = 1; i < count; i++)
		json_array_append_new(
			callers, json_text(code_names_string(disassembly->names, frames[i].name)));
	return callers;
}

static json_t *instruction_to_json(const struct annotation *annotation, uint32_t index,
				   enum assembly_syntax syntax)
{
	const struct disassembly *disassembly = annotation->disassembly;
	const struct instruction *instruction = &disassembly->code->instructions.items[index];
	AUTO_FREE char *text = annotation_instruction_text(annotation, index, syntax);
	json_t *object = json_pack("{so so}", "address", json_address(instruction->address), "text",
				   json_text(text));

	with_cost(object, annotation, disassembly->samples[index], annotation->corrected[index]);
	with_line(object, disassembly, disassembly->line_of[index]);
	json_object_update_new(
		object,
		json_pack("{so sb sb si si}", "inlined_into", inlining_to_json(disassembly, index),
			  "stalled", annotation_is_probable_stall(annotation, index), "jump_target",
			  annotation->is_jump_target[index], "loop_depth",
			  loops_depth(&annotation->loops, index), "length", instruction->length));
	return object;
}

static json_t *lines_to_json(const struct annotation *annotation)
{
	const struct disassembly *disassembly = annotation->disassembly;
	json_t *lines = json_array();

	vector_for_each(cost, &annotation->lines) {
		json_t *object = with_line(json_object(), disassembly, cost->line);

		json_object_set_new(object, "source",
				    json_text(disassembly_line(disassembly, cost->line).text));
		json_array_append_new(
			lines, with_cost(object, annotation, cost->samples, cost->corrected));
	}
	return lines;
}

static json_t *finding_to_json(const struct annotation *annotation, const struct finding *finding,
			       enum assembly_syntax syntax)
{
	const struct disassembly *disassembly = annotation->disassembly;
	uint32_t index = finding->instruction;
	AUTO_FREE char *place = annotation_finding_place(annotation, finding, syntax);
	AUTO_FREE char *text = xasprintf("%s: %s %s", place, finding->evidence, finding->remedy);
	AUTO_FREE char *instruction = annotation_instruction_text(annotation, index, syntax);

	return with_line(
		json_pack("{ss so so so so so so}", "id", finding->id, "address",
			  json_address(disassembly->code->instructions.items[index].address),
			  "text", json_text(text), "instruction", json_text(instruction), "share",
			  json_figure(finding->share), "evidence", json_text(finding->evidence),
			  "remedy", json_text(finding->remedy)),
		disassembly, disassembly->line_of[index]);
}

json_t *annotation_to_json(const struct annotation *annotation, enum assembly_syntax syntax)
{
	const struct disassembly *disassembly = annotation->disassembly;
	json_t *instructions = json_array(), *findings = json_array();

	for (uint32_t index = 0; index < disassembly->code->instructions.count; index++)
		json_array_append_new(instructions, instruction_to_json(annotation, index, syntax));
	vector_for_each(finding, &annotation->findings.list)
		json_array_append_new(findings, finding_to_json(annotation, finding, syntax));

	json_t *root = json_pack(
		"{so so sb so so sb so so so so}", "symbol", json_text(disassembly->function->name),
		"binary", json_text(disassembly->path), "inlined",
		disassembly->function->is_inlined, "samples", json_figure(annotation->total),
		"share", json_figure(annotation->total / profile_total_count(annotation->profile)),
		"precise", annotation->skid == SKID_NONE, "notes", json_texts(&disassembly->notes),
		"lines", lines_to_json(annotation), "instructions", instructions, "findings",
		findings);

	advice_add_to_json(root, NULL, &annotation->findings.unchecked);
	return root;
}
