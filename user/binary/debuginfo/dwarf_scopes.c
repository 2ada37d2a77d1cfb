#include "binary/debuginfo/dwarf_scopes.h"

#include <dwarf.h>

#include "base/text.h"
#include "binary/debuginfo/dwarf_entry.h"

#define MAX_REFERENCES 8
#define MAX_SCOPES 64
#define MAX_NAME_BYTES 4096

struct child {
	uint64_t offset;
	Dwarf_Die entry;
};

struct dwarf_children {
	struct child *items;
	size_t count;
	size_t capacity;
};

/* The work on one name. `steps` bounds it, whatever cycles the entries have. */
struct scope_walk {
	struct dwarf_scopes *scopes;
	struct code_names *names;
	int steps;
};

struct dwarf_scopes dwarf_scopes_of_unit(Dwarf_Die *unit)
{
	int language = dwarf_srclang(unit);

	return (struct dwarf_scopes){ .is_cplusplus = language == DW_LANG_C_plus_plus ||
						      language == DW_LANG_C_plus_plus_03 ||
						      language == DW_LANG_C_plus_plus_11 ||
						      language == DW_LANG_C_plus_plus_14 };
}

void dwarf_scopes_deinit(struct dwarf_scopes *scopes)
{
	vector_for_each(children, &scopes->children)
		vector_deinit(children);
	vector_deinit(&scopes->children);
	interner_deinit(&scopes->parents);
}

static const struct dwarf_children *children_of(struct dwarf_scopes *scopes, Dwarf_Die *parent)
{
	uint32_t id = interner_add(&scopes->parents, &parent->addr, sizeof(parent->addr));

	if (id == scopes->children.count) {
		struct dwarf_children children = {};
		Dwarf_Die entry;

		for (int end = dwarf_child(parent, &entry); !end;
		     end = dwarf_siblingof(&entry, &entry))
			vector_push(&children, (struct child){ dwarf_dieoffset(&entry), entry });
		vector_push(&scopes->children, children);
	}
	return &scopes->children.items[id];
}

/* Moves `scope` to its child that holds `entry`. False once `entry` is itself the child. */
static bool descend(struct dwarf_scopes *scopes, Dwarf_Die *scope, Dwarf_Die *entry)
{
	const struct dwarf_children *children = children_of(scopes, scope);
	size_t rank = vector_rank(children, dwarf_dieoffset(entry));

	if (rank)
		*scope = children->items[rank - 1].entry;
	return rank && scope->addr != entry->addr;
}

/* An inlined call refers to a definition, and that to the declaration inside its class. */
static Dwarf_Die declaration_of(Dwarf_Die entry)
{
	Dwarf_Attribute reference;

	for (int i = 0; i < MAX_REFERENCES; i++) {
		if (!dwarf_attr(&entry, DW_AT_abstract_origin, &reference) &&
		    !dwarf_attr(&entry, DW_AT_specification, &reference))
			break;
		dwarf_formref_die(&reference, &entry);
	}
	return entry;
}

struct lambda_label {
	char text[sizeof("{lambda:-2147483648:-2147483648}")];
};

/* Only the place where it was written tells one lambda of a function from another. */
static const char *label_lambda(Dwarf_Die *closure, struct lambda_label *label)
{
	int line, column;

	if (dwarf_decl_line(closure, &line))
		return "{lambda}";
	if (dwarf_decl_column(closure, &column))
		snprintf(label->text, sizeof(label->text), "{lambda:%d}", line);
	else
		snprintf(label->text, sizeof(label->text), "{lambda:%d:%d}", line, column);
	return label->text;
}

/* NULL for a scope that adds nothing to a name, such as a block. */
static const char *label_of(Dwarf_Die *scope, const char *member, struct lambda_label *room)
{
	const char *name = dwarf_entry_string(scope, DW_AT_name);

	switch (dwarf_tag(scope)) {
	case DW_TAG_namespace:
		return name ?: "(anonymous namespace)";
	case DW_TAG_class_type:
	case DW_TAG_structure_type:
	case DW_TAG_union_type:
		if (name)
			return name;
		return text_starts_with(member, "operator()") ? label_lambda(scope, room) :
								"{unnamed type}";
	default:
		return NULL;
	}
}

static struct code_frame frame_of(struct scope_walk *walk, Dwarf_Die *function);

static uint32_t qualify(struct scope_walk *walk, Dwarf_Die *function, const char *name)
{
	Dwarf_Die entry = declaration_of(*function), scope;
	char text[MAX_NAME_BYTES] = "";
	size_t length = 0;

	if (!dwarf_diecu(&entry, &scope, NULL, NULL))
		return code_names_add_string(walk->names, name);
	while (walk->steps++ < MAX_SCOPES && descend(walk->scopes, &scope, &entry)) {
		struct lambda_label room;
		const char *label = label_of(&scope, name, &room);

		if (dwarf_tag(&scope) == DW_TAG_subprogram) {
			label = code_names_string(walk->names, frame_of(walk, &scope).name);
			length = 0;
		}
		if (label && *label)
			length += snprintf(text + length, sizeof(text) - length, "%s::", label);
		length = MIN(length, sizeof(text) - 1);
	}
	snprintf(text + length, sizeof(text) - length, "%s", name);
	return code_names_add_string(walk->names, text);
}

/* In C a linkage name is only an assembler label, such as glibc's __GI_strlen. */
static struct code_frame frame_of(struct scope_walk *walk, Dwarf_Die *function)
{
	const char *linkage = dwarf_entry_string(function, DW_AT_linkage_name) ?:
				      dwarf_entry_string(function, DW_AT_MIPS_linkage_name);

	if (linkage && linkage[0] == '_' && linkage[1] && strchr("ZRD", linkage[1]))
		return code_names_symbol_frame(walk->names, linkage);

	const char *name = dwarf_entry_string(function, DW_AT_name) ?: linkage;
	struct code_frame frame = code_names_plain_frame(walk->names, name);

	if (name && frame.name && walk->scopes->is_cplusplus)
		frame.name = qualify(walk, function, name);
	return frame;
}

struct code_frame dwarf_scopes_frame(struct dwarf_scopes *scopes, Dwarf_Die *function,
				     struct code_names *names)
{
	return frame_of(&(struct scope_walk){ scopes, names, 0 }, function);
}

struct code_function dwarf_scopes_callee(struct dwarf_scopes *scopes, Dwarf_Die *call_site,
					 struct code_names *names)
{
	Dwarf_Attribute reference;
	Dwarf_Die callee;

	if (!dwarf_formref_die(dwarf_attr(call_site, DW_AT_call_origin, &reference) ?:
				       dwarf_attr(call_site, DW_AT_abstract_origin, &reference),
			       &callee) ||
	    dwarf_tag(&callee) != DW_TAG_subprogram)
		return (struct code_function){};
	return code_frame_function(dwarf_scopes_frame(scopes, &callee, names));
}
