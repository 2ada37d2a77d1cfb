#include "binary/debuginfo/dwarf_entry.h"

#include "binary/debuginfo/dwarf_lines.h"

bool range_walk_next(struct range_walk *walk)
{
	do
		walk->next = dwarf_ranges(walk->entry, walk->next, &walk->base, &walk->start,
					  &walk->end);
	while (walk->next > 0 && dwarf_is_tombstone(walk->start));
	return walk->next > 0;
}

const char *dwarf_entry_string(Dwarf_Die *entry, unsigned int attribute)
{
	Dwarf_Attribute value;

	return dwarf_formstring(dwarf_attr_integrate(entry, attribute, &value));
}
