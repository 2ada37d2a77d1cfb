/*
 * score_rules FILE [LOG [FIELD]]: prints, as JSON, how the rules derived for a file compare with
 * its CFI, and the CPU time that deriving them takes beside that of decoding the same code once
 * with Zydis or Capstone. LOG gets each instruction that has a wrong rule or none. FIELD is made
 * wrong in every rule first, to test the oracle.
 */
#include <time.h>

#include "base/files.h"
#include "binary/flow/frame_flow.h"
#include "binary/unwind/derived_rules.h"
#include "flow_oracle.h"

static double cpu_seconds(void)
{
	return (double)clock() / CLOCKS_PER_SEC;
}

static void make_rule(void *abi, const struct frame_run *run)
{
	if (run->state)
		derived_rule_of(run->state, abi);
}

static double time_deriving(const struct elf_file *file)
{
	double start = cpu_seconds();
	struct frame_abi abi = *frame_abi_of(file->header.e_machine);
	AUTO(frame_flow) flow = frame_flow_create(file, &(struct cfi){});

	frame_flow_visit(flow, make_rule, &abi);
	return cpu_seconds() - start;
}

/* For each byte, from the first megabyte. */
static double time_decoding(const struct elf_file *file)
{
	GElf_Shdr text = elf_file_section(file, ".text").header;
	struct cursor code = elf_file_loaded_bytes(file, text.sh_addr, MIN(text.sh_size, 1 << 20));
	AUTO(decoder) decoder = NULL;
	size_t size = code.left;

	if (decoder_create(file->header.e_machine, &decoder))
		exit(EXIT_FAILURE);

	double start = cpu_seconds();

	while (code.left)
		cursor_take(&code, decoder_decode(decoder, code, 0).length);
	return (cpu_seconds() - start) / (double)size;
}

static const char *spoiled_field;

static void spoil(struct unwind_rule *rule)
{
	if (!strcmp(spoiled_field, "cfa_offset"))
		rule->cfa_offset += 8;
	else if (!strcmp(spoiled_field, "cfa_register"))
		rule->cfa_register ^= 1;
	else if (!strcmp(spoiled_field, "return_offset"))
		rule->return_offset ^= 8;
	else if (!strcmp(spoiled_field, "saved"))
		rule->saved[0] ^= 8;
	else if (!strcmp(spoiled_field, "saved_mask"))
		rule->saved_mask = 0;
}

int main(int count, char **arguments)
{
	AUTO_CLOSE int fd = count > 1 ? file_open_regular(arguments[1]) : -1;
	AUTO_FCLOSE FILE *log = count > 2 ? fopen(arguments[2], "we") : NULL;
	AUTO(elf_file) file = NULL;

	if (fd < 0 || elf_file_open(fd, ELF_ACCESS_MAP, &file) ||
	    !frame_abi_of(file->header.e_machine)) {
		fputs("usage: score_rules FILE [LOG [FIELD]], where FILE is for x86-64 or arm64\n",
		      stderr);
		return EXIT_FAILURE;
	}

	spoiled_field = count > 3 ? arguments[3] : NULL;

	double deriving = time_deriving(file), decoding = time_decoding(file);
	struct oracle_score score = flow_oracle_score(
		file, (struct oracle_options){ log, spoiled_field ? spoil : NULL });

	printf("{\"right\": %zu, \"wrong\": %zu, \"without_rule\": %zu, \"not_judged\": %zu, "
	       "\"right_by_state\": %zu, \"code_bytes\": %zu, \"functions\": %zu, "
	       "\"functions_found\": %zu, "
	       "\"deriving_seconds\": %f, \"decoding_seconds\": %f}\n",
	       score.right, score.wrong, score.without_rule, score.not_judged, score.right_by_state,
	       score.code_bytes, score.functions, score.functions_found, deriving,
	       decoding * (double)score.code_bytes);
	return EXIT_SUCCESS;
}
