#include "capture/events/event_vendor.h"

#include <perfmon/pfmlib_perf_event.h>
#include <string.h>

#include "base/library.h"

#define FUNCTION(name) __typeof__(pfm_##name) *name
#define LOAD(name) .name = LIBRARY_FUNCTION(handle, pfm_##name)

struct libpfm {
	FUNCTION(initialize);
	FUNCTION(strerror);
	FUNCTION(get_os_event_encoding);
	FUNCTION(get_pmu_info);
	FUNCTION(get_event_next);
	FUNCTION(get_event_info);
	FUNCTION(get_event_attr_info);
};

/* Cheap after the first time: the library stays loaded, and initializes itself once. */
static bool libpfm_load(struct libpfm *pfm)
{
	void *handle = dlopen("libpfm.so.4", RTLD_NOW);

	if (!handle)
		return false;
	*pfm = (struct libpfm){
		LOAD(initialize),	   LOAD(strerror),	 LOAD(get_os_event_encoding),
		LOAD(get_pmu_info),	   LOAD(get_event_next), LOAD(get_event_info),
		LOAD(get_event_attr_info),
	};
	return pfm->initialize() == PFM_SUCCESS;
}

struct error *event_vendor_find(const char *name, struct perf_event_attr *attr, bool *is_found)
{
	struct perf_event_attr found = {};
	pfm_perf_encode_arg_t request = { .attr = &found, .size = sizeof(request) };
	struct libpfm pfm;

	*is_found = false;
	if (!libpfm_load(&pfm))
		return !strpbrk(name, "_.") ?
			       NULL :
			       error_advise(
				       error_create("cannot look %s up without libpfm.so.4", name),
				       "Install libpfm4 for the vendor's event names.");

	int status = pfm.get_os_event_encoding(name, PFM_PLM0 | PFM_PLM3 | PFM_PLMH,
					       PFM_OS_PERF_EVENT, &request);

	if (status == PFM_ERR_NOTFOUND)
		return NULL;
	if (status != PFM_SUCCESS)
		return error_advise(error_usage("%s: %s", name, pfm.strerror(status)),
				    "`bpfprof list %.*s` shows its forms.",
				    (int)strcspn(name, ":."), name);
	attr->type = found.type;
	attr->config = found.config;
	attr->config1 = found.config1;
	attr->config2 = found.config2;
	attr->exclude_user = found.exclude_user;
	attr->exclude_kernel = found.exclude_kernel;
	*is_found = true;
	return NULL;
}

static void visit_event(const struct libpfm *pfm, const char *prefix, int index,
			event_visitor *visit, void *context)
{
	pfm_event_info_t event = { .size = sizeof(event) };
	bool has_masks = false;

	if (pfm->get_event_info(index, PFM_OS_NONE, &event) != PFM_SUCCESS)
		return;

	AUTO_FREE char *name = xasprintf("%s%s", prefix, event.name);

	for (int i = 0; i < event.nattrs; i++) {
		pfm_event_attr_info_t mask = { .size = sizeof(mask) };

		if (pfm->get_event_attr_info(index, i, PFM_OS_NONE, &mask) != PFM_SUCCESS ||
		    mask.type != PFM_ATTR_UMASK)
			continue;

		AUTO_FREE char *masked = xasprintf("%s.%s", name, mask.name);

		visit(context, &(struct event_entry){ masked, NULL, "vendor", mask.desc });
		has_masks = true;
	}
	if (!has_masks)
		visit(context, &(struct event_entry){ name, NULL, "vendor", event.desc });
}

void event_vendor_visit(event_visitor *visit, void *context)
{
	/* The library that is installed may know more models than its header did. */
	enum {
		MAX_MODELS = 4 * PFM_PMU_MAX
	};
	struct libpfm pfm;

	if (!libpfm_load(&pfm))
		return;
	for (int model = 0; model < MAX_MODELS; model++) {
		pfm_pmu_info_t pmu = { .size = sizeof(pmu) };

		if (pfm.get_pmu_info(model, &pmu) != PFM_SUCCESS || !pmu.is_present ||
		    pmu.type == PFM_PMU_TYPE_OS_GENERIC)
			continue;

		AUTO_FREE char *prefix =
			pmu.type == PFM_PMU_TYPE_CORE ? xstrdup("") : xasprintf("%s::", pmu.name);

		for (int index = pmu.first_event; index >= 0; index = pfm.get_event_next(index))
			visit_event(&pfm, prefix, index, visit, context);
	}
}
