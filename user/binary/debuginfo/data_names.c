#include "binary/debuginfo/data_names.h"

#include <dwarf.h>
#include <inttypes.h>

#include "base/text.h"
#include "binary/debuginfo/dwarf_entry.h"
#include "binary/decode/instruction.h"
#include "binary/symbols/demangle.h"

#define MAX_NESTING 32
#define MAX_DIMENSIONS 8
#define LONGEST_INSTRUCTION 16

#define for_each_child(child, parent)                            \
	for (int status_ = dwarf_child(parent, child); !status_; \
	     status_ = dwarf_siblingof(child, child))

/* Without typedefs and qualifiers. `type` may be `entry`. */
static bool type_of(Dwarf_Die *entry, Dwarf_Die *type)
{
	Dwarf_Attribute attribute;

	return dwarf_formref_die(dwarf_attr_integrate(entry, DW_AT_type, &attribute), type) &&
	       !dwarf_peel_type(type, type);
}

static uint64_t size_of(Dwarf_Die *type)
{
	Dwarf_Word size;

	return dwarf_aggregate_size(type, &size) ? 0 : size;
}

static bool number_of(Dwarf_Die *entry, unsigned int name, Dwarf_Word *number)
{
	Dwarf_Attribute attribute;

	return !dwarf_formudata(dwarf_attr(entry, name, &attribute), number);
}

/* These two move `type` and `offset` one level inwards, or fail. */
static bool enter_element(Dwarf_Die *type, uint64_t *offset, char **name)
{
	Dwarf_Word lengths[MAX_DIMENSIONS];
	Dwarf_Die range, element;
	size_t count = 0;

	if (!type_of(type, &element) || !size_of(&element))
		return false;
	for_each_child(&range, type) {
		if (count == MAX_DIMENSIONS)
			return false;
		if (!number_of(&range, DW_AT_count, &lengths[count]))
			lengths[count] = number_of(&range, DW_AT_upper_bound, &lengths[count]) ?
						 lengths[count] + 1 :
						 0;
		count++;
	}
	for (size_t i = 0; i < count; i++) {
		uint64_t stride = size_of(&element);

		for (size_t inner = i + 1; inner < count; inner++)
			stride *= lengths[inner];
		if (!stride)
			return false;
		text_append(name, "[%" PRIu64 "]", *offset / stride);
		*offset %= stride;
	}
	*type = element;
	return true;
}

/* What a standard library wraps around a value, as std::atomic does, is not the user's field. */
static bool is_worth_showing(const char *field)
{
	return field && !text_starts_with(field, "_M_") && !text_starts_with(field, "__");
}

static bool enter_member(Dwarf_Die *type, uint64_t *offset, char **name)
{
	Dwarf_Die member, inner;

	for_each_child(&member, type) {
		int tag = dwarf_tag(&member);
		Dwarf_Word start;

		if ((tag != DW_TAG_member && tag != DW_TAG_inheritance) ||
		    dwarf_hasattr(&member, DW_AT_bit_size) ||
		    !number_of(&member, DW_AT_data_member_location, &start) ||
		    !type_of(&member, &inner) || *offset - start >= size_of(&inner))
			continue;
		/* An empty base class claims a byte that it shares with what follows. */
		if (tag == DW_TAG_inheritance && size_of(&inner) == 1)
			continue;
		if (is_worth_showing(dwarf_diename(&member)))
			text_append(name, ".%s", dwarf_diename(&member));
		*offset -= start;
		*type = inner;
		return true;
	}
	return false;
}

static bool is_record(Dwarf_Die *type)
{
	return dwarf_tag(type) == DW_TAG_structure_type || dwarf_tag(type) == DW_TAG_class_type;
}

/* Nothing says which member of a union is meant, so a path ends there. */
static void append_path(char **name, Dwarf_Die type, uint64_t offset)
{
	for (int depth = 0; depth < MAX_NESTING; depth++) {
		if (dwarf_tag(&type) == DW_TAG_array_type ?
			    !enter_element(&type, &offset, name) :
			    !is_record(&type) || !enter_member(&type, &offset, name))
			break;
	}
	if (offset)
		text_append(name, "+0x%" PRIx64, offset);
}

static void set_name(const struct debug_search *search, size_t index, const char *name)
{
	struct code_names *names = search->names;

	if (!names->places.items[index].frame_count)
		code_names_add_frame(names, &names->places.items[index],
				     code_names_plain_frame(names, name));
}

static bool fixed_address_of(Dwarf_Die *variable, uint64_t *address)
{
	Dwarf_Attribute attribute, indexed;
	Dwarf_Op *steps;
	size_t count;

	if (dwarf_getlocation(dwarf_attr(variable, DW_AT_location, &attribute), &steps, &count) ||
	    count != 1)
		return false;
	*address = steps->number;
	if (steps->atom == DW_OP_addrx)
		return !dwarf_getlocation_attr(&attribute, steps, &indexed) &&
		       !dwarf_formaddr(&indexed, address);
	return steps->atom == DW_OP_addr;
}

static void name_variable(Dwarf_Die *variable, const struct debug_search *search)
{
	const struct address_list *addresses = &search->query->addresses;
	const char *own_name = dwarf_entry_string(variable, DW_AT_name);
	uint64_t start;
	Dwarf_Die type;

	if (!own_name || !fixed_address_of(variable, &start) || !start || !type_of(variable, &type))
		return;

	uint64_t size = size_of(&type);

	for (size_t i = address_list_lower_bound(addresses, start);
	     i < addresses->count && addresses->items[i] - start < size; i++) {
		AUTO_FREE char *name = xstrdup(own_name);

		append_path(&name, type, addresses->items[i] - start);
		set_name(search, i, name);
	}
}

/* NOLINTNEXTLINE(misc-no-recursion): bounded by MAX_NESTING */
static void name_variables_in(Dwarf_Die *scope, int depth, const struct debug_search *search)
{
	Dwarf_Die child;

	for_each_child(&child, scope) {
		int tag = dwarf_tag(&child);

		if (tag == DW_TAG_variable)
			name_variable(&child, search);
		else if (depth < MAX_NESTING &&
			 (tag == DW_TAG_namespace || tag == DW_TAG_subprogram ||
			  tag == DW_TAG_lexical_block))
			name_variables_in(&child, depth + 1, search);
	}
}

void data_names_add_variables(Dwarf *dwarf, const struct debug_search *search)
{
	Dwarf_CU *position = NULL;
	Dwarf_Die unit;

	while (search->names->frames.count < search->names->places.count &&
	       !dwarf_get_units(dwarf, position, &position, NULL, NULL, &unit, NULL))
		name_variables_in(&unit, 0, search);
}

static void name_symbol(const GElf_Sym *symbol, const char *linker_name,
			const struct debug_search *search)
{
	const struct address_list *addresses = &search->query->addresses;

	for (size_t i = address_list_lower_bound(addresses, symbol->st_value);
	     linker_name && i < addresses->count &&
	     addresses->items[i] - symbol->st_value < symbol->st_size;
	     i++) {
		AUTO_FREE char *name = demangle(linker_name);

		if (addresses->items[i] != symbol->st_value)
			text_append(&name, "+0x%" PRIx64, addresses->items[i] - symbol->st_value);
		set_name(search, i, name);
	}
}

void data_names_add_symbols(const struct elf_file *file, const struct debug_search *search)
{
	struct elf_section table = elf_file_section(file, ".symtab");
	GElf_Sym symbol;

	if (!table.handle)
		table = elf_file_section(file, ".dynsym");

	Elf_Data *data = elf_getdata(table.handle, NULL);

	for (int i = 0; gelf_getsym(data, i, &symbol); i++) {
		if (GELF_ST_TYPE(symbol.st_info) == STT_OBJECT)
			name_symbol(&symbol,
				    elf_strptr(file->elf, table.header.sh_link, symbol.st_name),
				    search);
	}
}

/* An access through a register, and the name that is found for it. */
struct field_search {
	uint64_t pc;
	struct memory_operand memory;
	char *name;
};

/* Whether the variable's value is the base register's plus `*offset`. */
static bool is_held_in_base(Dwarf_Die *variable, const struct field_search *field, int64_t *offset)
{
	Dwarf_Attribute attribute;
	Dwarf_Op *steps;
	size_t count;

	if (dwarf_getlocation_addr(dwarf_attr(variable, DW_AT_location, &attribute), field->pc,
				   &steps, &count, 1) != 1)
		return false;
	*offset = count == 2 ? (int64_t)steps->number : 0;
	if (count == 2)
		return steps[0].atom == DW_OP_breg0 + field->memory.base &&
		       steps[1].atom == DW_OP_stack_value;
	return count == 1 && steps->atom == DW_OP_reg0 + field->memory.base;
}

static void try_pointer(Dwarf_Die *variable, struct field_search *field)
{
	Dwarf_Die pointer, type;
	int64_t shift;

	if (!is_held_in_base(variable, field, &shift) || !type_of(variable, &pointer) ||
	    (dwarf_tag(&pointer) != DW_TAG_pointer_type &&
	     dwarf_tag(&pointer) != DW_TAG_reference_type) ||
	    !type_of(&pointer, &type) || !is_record(&type))
		return;

	uint64_t offset = (uint64_t)field->memory.displacement - shift;
	const char *name = dwarf_diename(&type);
	Dwarf_Attribute attribute;

	/* A struct with no tag goes by its typedef. */
	if (!name && dwarf_formref_die(dwarf_attr(&pointer, DW_AT_type, &attribute), &pointer))
		name = dwarf_diename(&pointer);
	if (!name || offset >= size_of(&type))
		return;
	field->name = xasprintf("(%s)", name);
	append_path(&field->name, type, offset);
}

/* Outer scopes come first, as an inlined accessor knows only the innermost part of an object. */
/* NOLINTNEXTLINE(misc-no-recursion): bounded by MAX_NESTING */
static void find_field_in(Dwarf_Die *scope, int depth, struct field_search *field)
{
	Dwarf_Die child;

	for_each_child(&child, scope) {
		if (depth && !field->name &&
		    (dwarf_tag(&child) == DW_TAG_variable ||
		     dwarf_tag(&child) == DW_TAG_formal_parameter))
			try_pointer(&child, field);
	}
	for_each_child(&child, scope) {
		if (field->name || depth == MAX_NESTING)
			return;
		if (dwarf_tag(&child) == DW_TAG_namespace || dwarf_haspc(&child, field->pc) > 0)
			find_field_in(&child, depth + 1, field);
	}
}

static void name_field(Dwarf_Die *unit, const struct elf_file *binary, struct decoder *decoder,
		       const struct debug_search *search, size_t index)
{
	uint64_t pc = search->query->addresses.items[index];
	uint8_t bytes[LONGEST_INSTRUCTION];
	struct cursor code = elf_file_read(binary, pc, bytes, sizeof(bytes));

	if (!code.left)
		return;

	struct instruction instruction = decoder_decode(decoder, code, pc);
	struct field_search field = { pc, instruction.memory[0], NULL };

	if (!instruction.memory_count || field.memory.base >= REGISTER_FIRST_VECTOR ||
	    field.memory.index != REGISTER_NONE || field.memory.segment)
		return;
	find_field_in(unit, 0, &field);
	if (field.name)
		set_name(search, index, field.name);
	free(field.name);
}

void data_names_add_fields(Dwarf *dwarf, const struct elf_file *binary,
			   const struct debug_search *search)
{
	const struct address_list *addresses = &search->query->addresses;
	AUTO(decoder) decoder = NULL;
	AUTO(error) error = decoder_create(binary->header.e_machine, &decoder);
	Dwarf_CU *position = NULL;
	Dwarf_Die unit;

	while (!error && !dwarf_get_units(dwarf, position, &position, NULL, NULL, &unit, NULL)) {
		for (struct range_walk range = range_walk_of(&unit); range_walk_next(&range);) {
			for (size_t i = address_list_lower_bound(addresses, range.start);
			     i < addresses->count && addresses->items[i] < range.end; i++)
				name_field(&unit, binary, decoder, search, i);
		}
	}
}
