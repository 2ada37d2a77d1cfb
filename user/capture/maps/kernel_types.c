#include "capture/maps/kernel_types.h"

#include <bpf/btf.h>
#include <bpf/libbpf.h>
#include <string.h>

#include "base/interner.h"

/* It parts a struct's name from that of one version of it. */
#define FLAVOUR_MARK "___"

struct selection {
	const struct btf *kernel;
	uint32_t *new_ids;	  /* by the kernel's id; 0 for a type that is not chosen */
	VECTOR(uint32_t) old_ids; /* in the order of the new ones */
};

static void btf_cleanup(struct btf **btf)
{
	btf__free(*btf);
}

static uint32_t choose(struct selection *selection, uint32_t id)
{
	if (id && !selection->new_ids[id]) {
		vector_push(&selection->old_ids, id);
		selection->new_ids[id] = selection->old_ids.count;
	}
	return selection->new_ids[id];
}

static void choose_namesakes(struct selection *selection, const struct btf *ours)
{
	AUTO_INTERNER names = {};
	uint32_t unused;

	for (uint32_t id = 1; id < btf__type_cnt(ours); id++) {
		const struct btf_type *type = btf__type_by_id(ours, id);
		const char *name = btf__name_by_offset(ours, type->name_off);
		const char *flavour = strstr(name, FLAVOUR_MARK);

		if (*name && (btf_is_composite(type) || btf_is_any_enum(type)))
			interner_add(&names, name,
				     flavour ? (size_t)(flavour - name) : strlen(name));
	}
	for (uint32_t id = 1, count = btf__type_cnt(selection->kernel); id < count; id++) {
		const struct btf_type *type = btf__type_by_id(selection->kernel, id);

		if (!type->name_off || !(btf_is_composite(type) || btf_is_any_enum(type)))
			continue;

		const char *name = btf__name_by_offset(selection->kernel, type->name_off);

		if (interner_find(&names, name, strlen(name), &unused))
			choose(selection, id);
	}
}

/* Chooses the types that a copied type is made of. No relocation looks through a pointer. */
static void renumber_parts(struct selection *selection, struct btf_type *type)
{
	if (btf_is_composite(type)) {
		for (int i = 0; i < btf_vlen(type); i++)
			btf_members(type)[i].type = choose(selection, btf_members(type)[i].type);
	} else if (btf_is_array(type)) {
		btf_array(type)->type = choose(selection, btf_array(type)->type);
		btf_array(type)->index_type = choose(selection, btf_array(type)->index_type);
	} else if (btf_is_mod(type) || btf_is_typedef(type)) {
		type->type = choose(selection, type->type);
	} else if (btf_is_ptr(type)) {
		type->type = 0;
	}
}

static bool copy_chosen(struct selection *selection, struct btf *copy)
{
	for (size_t i = 0; i < selection->old_ids.count; i++) {
		int id = btf__add_type(
			copy, selection->kernel,
			btf__type_by_id(selection->kernel, selection->old_ids.items[i]));

		if (id < 0)
			return false;
		renumber_parts(selection, (struct btf_type *)btf__type_by_id(copy, id));
	}
	return true;
}

bool kernel_types_write(const struct bpf_object *object, int fd)
{
	CLEANUP(btf_cleanup) struct btf *kernel = btf__load_vmlinux_btf();
	CLEANUP(btf_cleanup) struct btf *copy = kernel ? btf__new_empty() : NULL;

	if (!copy)
		return false;

	struct selection selection = { .kernel = kernel,
				       .new_ids =
					       xcalloc(btf__type_cnt(kernel), sizeof(uint32_t)) };
	uint32_t size;

	choose_namesakes(&selection, bpf_object__btf(object));

	const void *bytes = copy_chosen(&selection, copy) ? btf__raw_data(copy, &size) : NULL;

	free(selection.new_ids);
	vector_deinit(&selection.old_ids);
	return bytes && write(fd, bytes, size) == size;
}
