#include "sound_tables.h"

#include "cmocka_all.h"

static void assert_rule_is_sound(const struct unwind_table *table, const struct unwind_rule *rule)
{
	assert_in_range(rule->kind, UNWIND_GUESS, UNWIND_GENERAL);
	assert_true(rule->cfa_register < UNWIND_SAMPLED_COUNT);
	assert_true(rule->index_register < UNWIND_SAMPLED_COUNT);
	assert_false(rule->saved_by_frame_mask & ~rule->saved_mask);
	if (rule->flags & UNWIND_RETURN_IN_REGISTER)
		assert_in_range(rule->return_offset, 0, UNWIND_REGISTER_COUNT - 1);
	if (rule->kind == UNWIND_GENERAL)
		assert_true((size_t)rule->operand < interner_count(&table->general_rows));
}

void assert_table_is_sound(const struct unwind_table *table)
{
	const uint32_t *words = (const uint32_t *)table->units;
	size_t pages = table->extent.page_count;
	size_t first_rule = howmany(words[pages], UNWIND_UNIT_WORDS);
	bool is_sound = words[0] == pages + 1 && first_rule < table->unit_count;

	for (size_t page = 0; is_sound && page < pages; page++) {
		is_sound =
			words[page] < words[page + 1] && !(words[words[page]] & UNWIND_PAGE_MASK);
		for (uint32_t row = words[page]; is_sound && row < words[page + 1]; row++) {
			uint32_t unit = words[row] >> UNWIND_PAGE_BITS;

			is_sound =
				unit >= first_rule && unit < table->unit_count &&
				(row == words[page] || (words[row] & UNWIND_PAGE_MASK) >
							       (words[row - 1] & UNWIND_PAGE_MASK));
		}
	}
	assert_true(is_sound);
	for (size_t unit = first_rule; unit < table->unit_count; unit++)
		assert_rule_is_sound(table, &table->units[unit].rule);
}
