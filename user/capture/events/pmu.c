#include "capture/events/pmu.h"

#include <dirent.h>

#include "base/files.h"
#include "base/text.h"

/* Files such as energy-pkg.scale describe an event, and are not one. */
static bool is_name(const char *file)
{
	return *file && !strchr(file, '.');
}

static void visit_folder(const char *path, void (*visit)(void *context, const char *name),
			 void *context)
{
	AUTO_FREE struct dirent **entries = NULL;
	int count = scandir(path, &entries, NULL, versionsort);

	for (int i = 0; i < count; i++) {
		if (is_name(entries[i]->d_name))
			visit(context, entries[i]->d_name);
		free(entries[i]);
	}
}

static void add_pmu(void *context, const char *name)
{
	struct pmu_set *set = context;
	AUTO_FREE char *path = xasprintf("%s/bus/event_source/devices/%s", set->sysfs, name);
	AUTO_FREE char *type = file_read_text("%s/type", path);
	AUTO_FREE char *cpus = file_read_text("%s/cpus", path);
	AUTO_FREE char *mask = cpus ? NULL : file_read_text("%s/cpumask", path);
	struct pmu pmu = { .is_core = cpus || !strcmp(name, "cpu"), .has_cpus = cpus || mask };
	uint64_t number;

	if (!type || !text_to_u64(type, 10, &number))
		return;
	/* The list is empty when all the cores of one kind are offline. */
	if (pmu.has_cpus && !cpu_list_parse(cpus ?: mask, &pmu.cpus))
		return;
	pmu.name = xstrdup(name);
	pmu.path = TAKE(path);
	pmu.type = number;
	pmu.is_uncore = mask && !pmu.is_core;
	set->core_count += pmu.is_core;
	vector_push(&set->all, pmu);
}

static int compare_pmus(const void *left, const void *right)
{
	const struct pmu *a = left, *b = right;

	if (a->is_core != b->is_core)
		return b->is_core - a->is_core;
	return a->is_core ? COMPARE(a->type, b->type) : strverscmp(a->name, b->name);
}

void pmu_set_init(struct pmu_set *set, const char *sysfs_root)
{
	*set = (struct pmu_set){ xstrdup(sysfs_root			     ?:
						 secure_getenv("SYSFS_PATH") ?:
									       "/sys"),
				 {},
				 0 };

	AUTO_FREE char *devices = xasprintf("%s/bus/event_source/devices", set->sysfs);

	visit_folder(devices, add_pmu, set);
	vector_sort(&set->all, compare_pmus);
}

void pmu_set_deinit(struct pmu_set *set)
{
	vector_for_each(pmu, &set->all) {
		free(pmu->name);
		free(pmu->path);
	}
	vector_deinit(&set->all);
	free(set->sysfs);
}

void pmu_set_reread_cpus(struct pmu_set *set)
{
	for (struct pmu *pmu = set->all.items; pmu < set->all.items + set->core_count; pmu++) {
		AUTO_FREE char *text = file_read_text("%s/cpus", pmu->path);
		struct cpu_list cpus;

		if (text && cpu_list_parse(text, &cpus))
			pmu->cpus = cpus;
	}
}

const struct pmu *pmu_set_find(const struct pmu_set *set, const char *name)
{
	vector_for_each(pmu, &set->all) {
		if (!strcmp(pmu->name, name))
			return pmu;
	}
	return NULL;
}

static bool is_numbered(const char *name, const char *stem)
{
	uint64_t number;

	if (!text_starts_with(name, stem))
		return false;
	name += strlen(stem);
	return !*name || (*name == '_' && text_to_u64(name + 1, 10, &number));
}

bool pmu_answers_to(const struct pmu *pmu, const char *name)
{
	return is_numbered(pmu->name, name) || (text_starts_with(pmu->name, "uncore_") &&
						is_numbered(pmu->name + strlen("uncore_"), name));
}

char *pmu_event_terms(const struct pmu *pmu, const char *event)
{
	return is_name(event) ? file_read_text("%s/events/%s", pmu->path, event) : NULL;
}

bool pmu_has_event(const struct pmu *pmu, const char *event)
{
	AUTO_FREE char *terms = pmu_event_terms(pmu, event);

	return terms;
}

/* As in "config:0-7,32-35". */
static char *read_format(const struct pmu *pmu, const char *field)
{
	static const char *const whole_words[] = { "config", "config1", "config2" };

	for (size_t i = 0; i < ARRAY_SIZE(whole_words); i++) {
		if (!strcmp(field, whole_words[i]))
			return xasprintf("%s:0-63", field);
	}
	return pmu && is_name(field) ? file_read_text("%s/format/%s", pmu->path, field) : NULL;
}

bool pmu_has_field(const struct pmu *pmu, const char *field)
{
	AUTO_FREE char *format = read_format(pmu, field);

	return format;
}

static __u64 *find_word(struct perf_event_attr *attr, const char *name)
{
	if (!strcmp(name, "config"))
		return &attr->config;
	if (!strcmp(name, "config1"))
		return &attr->config1;
	return strcmp(name, "config2") ? NULL : &attr->config2;
}

struct error *pmu_set_field(const struct pmu *pmu, const char *field, uint64_t value,
			    struct perf_event_attr *attr)
{
	AUTO_FREE char *format = read_format(pmu, field);
	char *ranges = format;
	__u64 *word = format ? find_word(attr, strsep(&ranges, ":")) : NULL;
	struct cpu_list places; /* bits are listed as CPUs are */
	unsigned int width = 0;

	if (!word || !ranges || !cpu_list_parse(ranges, &places))
		return error_usage("the format of the field %s is not supported", field);
	for (unsigned int bit = 0; bit < 64; bit++) {
		if (cpu_list_has(&places, bit))
			*word |= (value >> width++ & 1) << bit;
	}
	if (width < 64 && value >> width)
		return error_usage("%s is at most %#llx", field, (1ULL << width) - 1);
	return NULL;
}

void pmu_visit_names(const struct pmu *pmu, const char *folder,
		     void (*visit)(void *context, const char *name), void *context)
{
	AUTO_FREE char *path = xasprintf("%s/%s", pmu->path, folder);

	visit_folder(path, visit, context);
}
