#include "binary/flow/code_outline.h"

#include "binary/elf/function_starts.h"
#include "binary/elf/go_table.h"

#define FUNCTION_ALIGNMENT 16
#define MAX_SECTIONS 65536

struct range_list {
	VECTOR(struct code_range) ranges;
};

const char *const code_outline_stub_sections[] = { ".plt", ".plt.got", ".plt.sec", ".iplt", NULL };

/* Only what the file really loads. */
static void add_code(struct range_list *code, const struct elf_file *file, uint64_t start,
		     uint64_t size)
{
	const struct elf_segment *segment = elf_file_segment_at_address(file, start);

	if (!segment || !segment->executable || start > INT64_MAX)
		return;
	size = MIN(MIN(size, segment->size - (start - segment->address)), INT64_MAX);
	vector_push(&code->ranges, (struct code_range){ start, start + size });
}

/* An executable segment may hold constants too, which its sections tell apart. */
static struct range_list find_code(const struct elf_file *file)
{
	struct range_list code = {};
	Elf_Scn *section = NULL;
	GElf_Shdr header;

	for (int i = 0; i < MAX_SECTIONS && (section = elf_nextscn(file->elf, section)); i++) {
		if (gelf_getshdr(section, &header) && header.sh_type == SHT_PROGBITS &&
		    (header.sh_flags & SHF_EXECINSTR))
			add_code(&code, file, header.sh_addr, header.sh_size);
	}
	if (!code.ranges.count) {
		vector_for_each(segment, &file->segments)
			add_code(&code, file, segment->address, segment->size);
	}
	vector_sort(&code.ranges, compare_leading_u64);
	return code;
}

static struct range_list find_stubs_and_go(const struct elf_file *file)
{
	struct range_list described = {};
	struct go_function first, last;
	struct go_table table;

	for (const char *const *name = code_outline_stub_sections; *name; name++) {
		GElf_Shdr header = elf_file_section(file, *name).header;

		add_code(&described, file, header.sh_addr, header.sh_size);
	}
	if (go_table_read(file, &table) && go_table_function(&table, 0, &first) &&
	    go_table_function(&table, table.function_count - 1, &last))
		vector_push(&described.ranges, (struct code_range){ first.start, last.end });
	vector_sort(&described.ranges, compare_leading_u64);
	return described;
}

struct gap_finder {
	struct code_outline *outline;
	const struct cfi *cfi;
	struct range_list others; /* described, though not by CFI */
	size_t next_function;
	size_t next_other;
	uint64_t address; /* everything below is dealt with */
	uint64_t bytes_left;
};

static bool is_padding(const struct code_outline *outline, uint64_t start, uint64_t end)
{
	size_t rank = vector_rank(&outline->function_starts, end - 1);

	return end - start < FUNCTION_ALIGNMENT &&
	       (!rank || outline->function_starts.items[rank - 1] < start);
}

static void add_gap_until(struct gap_finder *finder, uint64_t end)
{
	uint64_t start = finder->address;

	if (end <= start || !finder->bytes_left || is_padding(finder->outline, start, end))
		return;
	end = start + MIN(end - start, finder->bytes_left);
	finder->bytes_left -= end - start;
	vector_push(&finder->outline->ranges, (struct code_range){ start, end });
}

/* Takes the lowest described range that is left, if it starts before `end`. */
static bool take_described(struct gap_finder *finder, uint64_t end, struct code_range *range)
{
	const __auto_type functions = &finder->cfi->functions;
	const __auto_type others = &finder->others.ranges;
	uint64_t function_start = finder->next_function < functions->count ?
					  functions->items[finder->next_function].start :
					  end;

	if (finder->next_other < others->count &&
	    others->items[finder->next_other].start < MIN(function_start, end)) {
		*range = others->items[finder->next_other++];
		return true;
	}
	if (function_start >= end)
		return false;
	*range = (struct code_range){ function_start,
				      functions->items[finder->next_function++].end };
	return true;
}

static void find_gaps(struct gap_finder *finder, struct code_range code)
{
	finder->address = MAX(finder->address, code.start);
	for (struct code_range described; take_described(finder, code.end, &described);) {
		add_gap_until(finder, described.start);
		finder->address = MAX(finder->address, described.end);
	}
	add_gap_until(finder, code.end);
	finder->address = MAX(finder->address, code.end);
}

struct code_outline code_outline_undescribed(const struct elf_file *file, const struct cfi *cfi)
{
	struct function_starts starts = function_starts_undescribed(file, cfi);
	struct code_outline outline = { .function_starts = { starts.addresses.items,
							     starts.addresses.count,
							     starts.addresses.capacity } };
	struct range_list code = find_code(file);
	struct gap_finder finder = { .outline = &outline,
				     .cfi = cfi,
				     .others = find_stubs_and_go(file),
				     .bytes_left = CODE_OUTLINE_MAX_BYTES };

	vector_for_each(range, &code.ranges)
		find_gaps(&finder, *range);
	vector_deinit(&code.ranges);
	vector_deinit(&finder.others.ranges);
	return outline;
}

void code_outline_deinit(struct code_outline *outline)
{
	vector_deinit(&outline->ranges);
	vector_deinit(&outline->function_starts);
}
