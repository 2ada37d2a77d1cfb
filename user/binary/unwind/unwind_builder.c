/*
 * Compiles what is known about a file's frames into the rows that BPF searches.
 *
 * Rules are collected first as spans, in two lists: those that override all else, such as for PLT
 * stubs and Go, and those derived from code that has no CFI. Then each executable segment is
 * written once, in order of address, by running each function's CFI program and merging the spans
 * in. What remains follows the frame pointer.
 *
 * Equal rules are stored once, so a row is one word: a rule's number and an offset in a page. The
 * file is untrusted, so every count has a limit.
 */
#include "binary/unwind/unwind_builder.h"

#include "binary/unwind/cfi_rule.h"
#include "binary/unwind/general_row.h"

#define MAX_CODE_BYTES (1UL << 30)
#define MAX_CODE_SEGMENTS 16
#define MAX_ROWS (16UL << 20)
/* Of all the programs run. The whole .eh_frame of libLLVM is 5 MB. */
#define MAX_PROGRAM_BYTES (32UL << 20)
#define MAX_RULES (1UL << 18)
#define MAX_GENERAL_SPANS (1UL << 16)
#define AMPLE_ROWS_PER_FUNCTION 16
#define RECENT_RULE_BITS 8
#define MAX_PADDING_BYTES 15

struct span {
	uint64_t start;
	uint64_t end;
	uint32_t rule;
};

struct span_list {
	VECTOR(struct span) spans;
	size_t next; /* to be written */
};

struct numbered_rule {
	struct unwind_rule rule;
	uint32_t number;
};

/* The number of the UNWIND_GUESS rule, which follows the frame pointer. */
#define GUESS 0

struct unwind_builder {
	const struct elf_file *file;
	struct unwind_table *table;
	struct span_list overriding;
	struct span_list derived;
	size_t cfi_row_count;
	size_t program_bytes;
	size_t general_span_count;
	bool too_large;
	struct interner rules;
	struct numbered_rule recent_rules[1 << RECENT_RULE_BITS];

	/* Rows are written in order, one segment at a time. */
	const struct elf_segment *segment;
	uint64_t address; /* everything below has its rows */
	uint32_t last_rule;
	VECTOR(uint32_t) rows;
	VECTOR(uint32_t) page_starts;
};

/* Nearly every row has one of a few rules, which are quicker to find here than in the interner. */
static uint32_t number_rule(struct unwind_builder *builder, const struct unwind_rule *rule)
{
	uint32_t hash = ((uint32_t)rule->cfa_offset << 8 | rule->saved_mask) * 0x9e3779b1;
	struct numbered_rule *recent = &builder->recent_rules[hash >> (32 - RECENT_RULE_BITS)];

	if (!memcmp(&recent->rule, rule, sizeof(*rule)))
		return recent->number;
	builder->too_large |= interner_count(&builder->rules) > MAX_RULES;
	if (builder->too_large)
		return GUESS;
	*recent =
		(struct numbered_rule){ *rule, interner_add(&builder->rules, rule, sizeof(*rule)) };
	return recent->number;
}

static void push_row(struct unwind_builder *builder, uint64_t offset, uint32_t rule)
{
	uint64_t page = (offset >> UNWIND_PAGE_BITS) - builder->table->extent.first_page;
	uint32_t current =
		builder->rows.count ? *vector_last(&builder->rows) >> UNWIND_PAGE_BITS : 0;

	while (builder->page_starts.count <= page) {
		vector_push(&builder->page_starts, builder->rows.count);
		vector_push(&builder->rows, current << UNWIND_PAGE_BITS);
	}
	if (rule == current)
		return;
	if ((*vector_last(&builder->rows) & UNWIND_PAGE_MASK) == (offset & UNWIND_PAGE_MASK))
		builder->rows.count--;
	vector_push(&builder->rows, rule << UNWIND_PAGE_BITS | (offset & UNWIND_PAGE_MASK));
}

static uint64_t segment_end(const struct unwind_builder *builder)
{
	return builder->segment->address + builder->segment->size;
}

/* Gives `rule` to the code from the current address up to `end`. */
static void write_until(struct unwind_builder *builder, uint64_t end, uint32_t rule)
{
	const struct elf_segment *segment = builder->segment;

	end = MIN(end, segment_end(builder));
	if (end <= builder->address)
		return;
	builder->too_large |= builder->rows.count > MAX_ROWS;
	if (!builder->too_large)
		push_row(builder, builder->address - segment->address + segment->offset, rule);
	builder->address = end;
	builder->last_rule = rule;
}

static void add_span(struct unwind_builder *builder, struct span_list *list, struct span span)
{
	builder->too_large |= list->spans.count == MAX_ROWS / 4;
	if (span.start < span.end && !builder->too_large)
		vector_push(&list->spans, span);
}

void unwind_builder_add(struct unwind_builder *builder, uint64_t start, uint64_t end,
			struct unwind_rule rule)
{
	add_span(builder, &builder->overriding,
		 (struct span){ start, end, number_rule(builder, &rule) });
}

void unwind_builder_add_derived(struct unwind_builder *builder, uint64_t start, uint64_t end,
				struct unwind_rule rule)
{
	add_span(builder, &builder->derived,
		 (struct span){ start, end, number_rule(builder, &rule) });
}

static void write_span(struct unwind_builder *builder, const struct span *span)
{
	/* Between a return and the next function, giving the padding their rule saves two rows. */
	bool spans_padding = span->start - builder->address <= MAX_PADDING_BYTES &&
			     span->rule == builder->last_rule;

	if (!spans_padding)
		write_until(builder, span->start, GUESS);
	write_until(builder, span->end, span->rule);
}

/* Takes the next span of a list, if it starts before `end` in this segment. */
static const struct span *take_span_before(const struct unwind_builder *builder,
					   struct span_list *list, uint64_t end)
{
	if (list->next == list->spans.count ||
	    list->spans.items[list->next].start >= MIN(end, segment_end(builder)))
		return NULL;
	return &list->spans.items[list->next++];
}

static void write_overriding_before(struct unwind_builder *builder, uint64_t end)
{
	for (const struct span *span;
	     (span = take_span_before(builder, &builder->overriding, end));)
		write_span(builder, span);
}

/* Writes a span, except where others override it. */
static void write_around_overriding(struct unwind_builder *builder, const struct span *span)
{
	write_overriding_before(builder, span->start + 1);
	for (const struct span *inner;
	     (inner = take_span_before(builder, &builder->overriding, span->end));) {
		write_span(builder, &(struct span){ span->start, inner->start, span->rule });
		write_span(builder, inner);
	}
	write_span(builder, span);
}

static void write_derived_before(struct unwind_builder *builder, uint64_t end)
{
	for (const struct span *span; (span = take_span_before(builder, &builder->derived, end));)
		write_around_overriding(builder, span);
}

static uint32_t number_cfi_row(struct unwind_builder *builder, uint64_t start,
			       const struct cfi_row *row)
{
	struct unwind_rule rule;

	cfi_row_to_rule(row, &rule);
	/* CFI often says that there is no caller only from the second instruction on. */
	if (start == builder->file->header.e_entry && elf_file_is_program(builder->file))
		rule = (struct unwind_rule){ .kind = UNWIND_ENTRY };
	if (rule.kind == UNWIND_GENERAL && (builder->general_span_count++ >= MAX_GENERAL_SPANS ||
					    !general_row_keep(builder->table, row, &rule.operand)))
		rule = (struct unwind_rule){ .kind = UNWIND_BLIND };
	return number_rule(builder, &rule);
}

static void write_cfi_row(void *context, uint64_t start, uint64_t end, const struct cfi_row *row)
{
	struct unwind_builder *builder = context;

	builder->too_large |= ++builder->cfi_row_count > MAX_ROWS;
	write_overriding_before(builder, start + 1);
	if (end > builder->address && !builder->too_large)
		write_around_overriding(
			builder, &(struct span){ start, end, number_cfi_row(builder, start, row) });
}

static void write_function(struct unwind_builder *builder, const struct cfi *cfi,
			   const struct cfi_function *function)
{
	write_derived_before(builder, function->start);
	builder->program_bytes += function->program_size;
	builder->too_large |= builder->program_bytes > MAX_PROGRAM_BYTES;
	if (!builder->too_large)
		cfi_visit_rows(cfi, function, write_cfi_row, builder);
}

static void write_segment(struct unwind_builder *builder, const struct cfi *cfi,
			  const struct elf_segment *segment)
{
	size_t next = segment->address ? vector_rank(&cfi->functions, segment->address - 1) : 0;

	builder->segment = segment;
	builder->address = segment->address;
	builder->last_rule = GUESS;
	while (next < cfi->functions.count && !builder->too_large &&
	       cfi->functions.items[next].start < segment_end(builder))
		write_function(builder, cfi, &cfi->functions.items[next++]);
	write_derived_before(builder, segment_end(builder));
	write_overriding_before(builder, segment_end(builder));
	write_until(builder, segment_end(builder), GUESS);
	push_row(builder, segment->offset + segment->size, GUESS);
}

struct error *unwind_builder_write_rows(struct unwind_builder *builder, const struct cfi *cfi)
{
	uint64_t first = 0, written = 0;
	size_t count = 0;

	vector_sort(&builder->overriding.spans, compare_leading_u64);
	/* Room that is never written to takes no memory, whereas growing would copy the rows. */
	vector_reserve(&builder->rows, cfi->functions.count * AMPLE_ROWS_PER_FUNCTION);
	vector_for_each(segment, &builder->file->segments) {
		if (!segment->executable || !segment->size || segment->offset < written)
			continue;
		if (!count++) {
			first = segment->offset;
			builder->table->extent.first_page = first >> UNWIND_PAGE_BITS;
		}
		if (count > MAX_CODE_SEGMENTS || segment->size > MAX_CODE_BYTES ||
		    segment->offset - first > MAX_CODE_BYTES - segment->size ||
		    first >> UNWIND_PAGE_BITS > INT32_MAX || segment->address > INT64_MAX)
			return error_create("it has over 1 GB of code, or over 16 segments of it");
		write_segment(builder, cfi, segment);
		written = segment->offset + segment->size;
	}
	return builder->too_large ? error_create("its unwind table is too large") : NULL;
}

/* Grows the rows into the table in place, as they are most of it. */
void unwind_builder_lay_out(struct unwind_builder *builder)
{
	struct unwind_table *table = builder->table;
	size_t pages = builder->page_starts.count;
	size_t first_row = pages + 1;
	size_t first_rule = howmany(first_row + builder->rows.count, UNWIND_UNIT_WORDS);

	table->extent.page_count = pages;
	table->unit_count = first_rule + interner_count(&builder->rules);
	table->units =
		xreallocarray(TAKE(builder->rows.items), table->unit_count, sizeof(*table->units));

	uint32_t *words = (uint32_t *)table->units;

	for (size_t i = builder->rows.count; i--;)
		words[first_row + i] = words[i] + (first_rule << UNWIND_PAGE_BITS);
	for (size_t i = first_row + builder->rows.count; i % UNWIND_UNIT_WORDS; i++)
		words[i] = 0;
	for (size_t i = 0; i < pages; i++)
		words[i] = first_row + builder->page_starts.items[i];
	words[pages] = first_row + builder->rows.count;
	for (size_t i = 0; i < interner_count(&builder->rules); i++)
		memcpy(&table->units[first_rule + i], interner_key(&builder->rules, i),
		       sizeof(struct unwind_rule));
}

struct unwind_builder *unwind_builder_create(const struct elf_file *file,
					     struct unwind_table *table)
{
	struct unwind_builder *builder = xcalloc(1, sizeof(*builder));

	builder->file = file;
	builder->table = table;
	interner_add(&builder->rules, &(struct unwind_rule){ .kind = UNWIND_GUESS },
		     sizeof(struct unwind_rule));
	return builder;
}

void unwind_builder_destroy(struct unwind_builder *builder)
{
	if (!builder)
		return;
	vector_deinit(&builder->overriding.spans);
	vector_deinit(&builder->derived.spans);
	vector_deinit(&builder->rows);
	vector_deinit(&builder->page_starts);
	interner_deinit(&builder->rules);
	free(builder);
}
