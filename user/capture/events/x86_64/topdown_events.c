#include "capture/events/topdown_events.h"

#include "base/files.h"
#include "base/text.h"

/* Ice Lake and later, where `slots` must lead; the efficiency cores have no `slots`. */
static const char *const intel_metrics[] = {
	"slots",
	"topdown-retiring",
	"topdown-bad-spec",
	"topdown-fe-bound",
	"topdown-be-bound",
	"topdown-heavy-ops",
	"topdown-br-mispredict",
	"topdown-fetch-lat",
	"topdown-mem-bound",
	NULL,
};

/* Sandy Bridge to Cascade Lake. */
static const char *const intel_slots[] = {
	"topdown-total-slots",	 "topdown-slots-issued",     "topdown-slots-retired",
	"topdown-fetch-bubbles", "topdown-recovery-bubbles", NULL,
};

/* Zen 4 and 5, for which sysfs has no names. */
static const char amd_groups[] = "{cpu/event=0xc1,name=topdown-retiring/,"
				 "cpu/event=0xaa,umask=0x07,name=topdown-slots-issued/,"
				 "cpu/event=0x1a0,umask=0x01,name=topdown-fe-bound/,"
				 "cpu/event=0x1a0,umask=0x1e,name=topdown-be-bound/}:W,"
				 "{cpu/event=0xd6,umask=0x02,name=topdown-incomplete-cycles/,"
				 "cpu/event=0xd6,umask=0xa2,name=topdown-load-cycles/}:W";

static struct error *add_named(struct event_list *list, const struct pmu *pmu,
			       const char *const *names)
{
	AUTO_FREE char *group = xstrdup("{");

	for (; *names; names++) {
		if (pmu_has_event(pmu, *names))
			text_append(&group, "%s%s/%s,name=%s/", group[1] ? "," : "", pmu->name,
				    *names, *names);
	}
	/* Without `slots` they are ordinary counters, which may be too few. */
	text_append(&group, "}%s", pmu_has_event(pmu, "slots") ? "" : ":W");
	return event_list_parse(list, group);
}

static unsigned long read_hex_after(const char *text, const char *label)
{
	const char *found = strstr(text, label);

	return found ? strtoul(found + strlen(label), NULL, 16) : 0;
}

/* The file starts as in "cpu:type:x86,ven0002fam0019mod0011:". */
static bool is_zen_4_or_5(const struct pmu_set *pmus)
{
	AUTO_FREE char *alias = file_read_text("%s/devices/system/cpu/modalias", pmus->sysfs);

	if (!alias || !strstr(alias, ",ven0002fam"))
		return false;

	unsigned long family = read_hex_after(alias, "fam"), model = read_hex_after(alias, "mod");

	if (family == 0x19)
		return (model >= 0x10 && model <= 0x1f) || (model >= 0x60 && model <= 0xaf);
	return family == 0x1a && (model <= 0x4f || (model >= 0x60 && model <= 0x7f));
}

struct error *topdown_events_add(struct event_list *list, bool counts_whole_cores)
{
	for (size_t i = 0; i < list->pmus.core_count; i++) {
		const struct pmu *pmu = &list->pmus.all.items[i];
		AUTO_FREE char *total_slots = pmu_event_terms(pmu, "topdown-total-slots");

		if (pmu_has_event(pmu, "topdown-retiring"))
			TRY(add_named(list, pmu, intel_metrics));
		else if (total_slots && (counts_whole_cores || !strstr(total_slots, "any")))
			TRY(add_named(list, pmu, intel_slots));
		else if (is_zen_4_or_5(&list->pmus))
			TRY(event_list_parse(list, amd_groups));
	}
	return NULL;
}
