/* What BPF and the loader rely on in any unwind table, whatever it was made from. */
#pragma once

#include "binary/unwind/unwind_table.h"

/* The layout is that of unwind_rule.h, and every rule can be followed. */
void assert_table_is_sound(const struct unwind_table *table);
