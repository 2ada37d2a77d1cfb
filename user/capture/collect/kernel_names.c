#include "capture/collect/kernel_names.h"

#include <bpf/bpf.h>

#include "base/text.h"
#include "binary/symbols/kallsyms.h"
#include "kernel_names.skel.h"

static void name_place(const struct kernel_names_bpf *bpf, struct code_names *names,
		       struct code_place *place)
{
	LIBBPF_OPTS(bpf_test_run_opts, run, .ctx_in = &place->address,
		    .ctx_size_in = sizeof(place->address));
	char *answer = bpf->bss->answer;

	if (bpf_prog_test_run_opts(bpf_program__fd(bpf->progs.name_address), &run) ||
	    text_starts_with(answer, "0x"))
		return;
	answer[strcspn(answer, " ")] = '\0';
	code_names_add_frame(names, place, code_names_symbol_frame(names, answer));
}

struct code_names *kernel_names_resolve(const struct address_list *addresses)
{
	struct code_names *names = code_names_create(addresses);

	/* The kernel would answer even so, but a name beside an address gives its layout away. */
	if (!kallsyms_shows_addresses("/proc/kallsyms")) {
		code_names_add_note(
			names, "Kernel frames have no names: /proc/kallsyms gives no addresses. "
			       "Run as root; if sysctl kernel.kptr_restrict is 2, set it to 1.");
		return names;
	}

	struct kernel_names_bpf *bpf = kernel_names_bpf__open_and_load();

	if (!bpf) {
		code_names_add_note(names,
				    "Kernel frames have no names: cannot load a BPF program: %m.");
		return names;
	}
	vector_for_each(place, &names->places)
		name_place(bpf, names, place);
	kernel_names_bpf__destroy(bpf);
	return names;
}
