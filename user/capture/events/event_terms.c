#include "capture/events/event_terms.h"

#include "base/files.h"
#include "base/text.h"
#include "capture/events/event_generic.h"

#define MODIFIERS "ukhpPGHIDeW"

bool event_raw_code(const char *name, uint64_t *code)
{
	return *name == 'r' && text_to_u64(name + 1, 16, code);
}

/* A term without a value is 1. */
static struct error *parse_value(const char *term, const char *text, uint64_t *value)
{
	*value = 1;
	if (text && !text_to_u64(text, text_starts_with(text, "0x") ? 16 : 10, value))
		return error_usage("%s takes a number, not '%s'", term, text);
	return NULL;
}

static struct error *set_field(struct event *event, const char *field, const char *text)
{
	uint64_t value;

	TRY(parse_value(field, text, &value));
	if (strcmp(field, "period") != 0 && strcmp(field, "freq") != 0)
		return pmu_set_field(event->pmu, field, value, &event->attr);
	event->attr.sample_period = value;
	event->attr.freq = *field == 'f';
	return NULL;
}

static void read_unit(struct event *event, const char *name)
{
	AUTO_FREE char *scale = file_read_text("%s/events/%s.scale", event->pmu->path, name);

	if (scale && !text_to_double(scale, &event->scale))
		event->scale = 1;
	free(event->unit);
	event->unit = file_read_text("%s/events/%s.unit", event->pmu->path, name);
}

/* In sysfs, "field=?" asks the user for a value. */
static struct error *apply_named_event(struct event *event, const char *name, const char *given)
{
	AUTO_FREE char *terms = pmu_event_terms(event->pmu, name);
	char *rest = terms;

	for (char *value; (value = strsep(&rest, ","));) {
		const char *field = strsep(&value, "=");
		AUTO_FREE char *assignment = xasprintf("%s=", field);

		if (!value || strcmp(value, "?") != 0)
			TRY(set_field(event, field, value));
		else if (!strstr(given, assignment))
			return error_advise(error_usage("%s needs a value for %s", name, field),
					    "Write %s/%s,%s=N/.", event->pmu->name, name, field);
	}
	read_unit(event, name);
	return NULL;
}

/* As in cpu_core/cycles/. A name in sysfs comes first. */
static bool apply_generic_event(struct event *event, const struct pmu_set *pmus, const char *name)
{
	struct perf_event_attr generic;

	if (!event->pmu->is_core || !event_generic_find(name, &generic) ||
	    generic.type == PERF_TYPE_SOFTWARE || pmu_has_event(event->pmu, name))
		return false;
	event->attr.type = generic.type;
	event->attr.config = generic.config;
	if (pmus->core_count > 1)
		event->attr.config |= (uint64_t)event->pmu->type << PERF_PMU_TYPE_SHIFT;
	return true;
}

static void rename_event(struct event *event, const char *name)
{
	size_t length = strlen(name);
	bool is_quoted = length > 2 && name[0] == '\'' && name[length - 1] == '\'';

	free(event->name);
	event->name = xasprintf("%.*s", (int)length - 2 * is_quoted, name + is_quoted);
}

static struct error *apply_term(struct event *event, const struct pmu_set *pmus, char *value,
				const char *all_terms)
{
	const char *term = strsep(&value, "=");
	/* Fields would only corrupt the number of a generic event. */
	const struct pmu *pmu =
		event->attr.type >= PERF_TYPE_RAW || event->attr.type == PERF_TYPE_SOFTWARE ?
			event->pmu :
			NULL;
	uint64_t code;

	if (!strcmp(term, "name") && value && *value) {
		rename_event(event, value);
		return NULL;
	}
	if (!strcmp(term, "period") || !strcmp(term, "freq") || pmu_has_field(pmu, term))
		return set_field(event, term, value);
	if (!pmu || value)
		return event_catalog_reject_term(pmu, term);
	if (apply_generic_event(event, pmus, term))
		return NULL;
	if (pmu_has_event(pmu, term))
		return apply_named_event(event, term, all_terms);
	if (event_raw_code(term, &code))
		return pmu_set_field(pmu, "config", code, &event->attr);
	return event_catalog_reject_term(pmu, term);
}

struct error *event_apply_terms(struct event *event, const struct pmu_set *pmus, const char *terms)
{
	AUTO_FREE char *copy = xstrdup(terms);
	char *rest = *terms ? copy : NULL;

	for (char *term; (term = strsep(&rest, ","));)
		TRY(apply_term(event, pmus, term + strspn(term, " "), terms));
	return NULL;
}

static struct error *check_modifiers(const char *modifiers)
{
	for (const char *letter = modifiers; *letter; letter++) {
		if (!strchr(MODIFIERS, *letter) || (*letter != 'p' && strchr(letter + 1, *letter)))
			return error_advise(error_usage("'%s' are not modifiers", modifiers),
					    "Use u, k, p, pp, ppp or P, or one of h G H I D e W.");
	}
	return NULL;
}

static void apply_levels(struct perf_event_attr *attr, const char *modifiers)
{
	if (!strpbrk(modifiers, "ukh"))
		return;
	if (!attr->exclude_user && !attr->exclude_kernel && !attr->exclude_hv)
		attr->exclude_user = attr->exclude_kernel = attr->exclude_hv = 1;
	attr->exclude_user &= !strchr(modifiers, 'u');
	attr->exclude_kernel &= !strchr(modifiers, 'k');
	attr->exclude_hv &= !strchr(modifiers, 'h');
}

/* perf leaves guests out of a bare event, and of one with u or p, but not of one with only k. */
static void apply_guests(struct event *event, const char *modifiers, bool of_group)
{
	struct perf_event_attr *attr = &event->attr;

	if (strpbrk(modifiers, "GH")) {
		if (!event->states_guest)
			attr->exclude_guest = attr->exclude_host = 1;
		event->states_guest = true;
		attr->exclude_guest &= !strchr(modifiers, 'G');
		attr->exclude_host &= !strchr(modifiers, 'H');
	} else if (!event->states_guest) {
		attr->exclude_guest = strpbrk(modifiers, "up") || (of_group && attr->exclude_guest);
	}
}

struct error *event_apply_modifiers(struct event *event, const char *modifiers, bool of_group)
{
	struct perf_event_attr *attr = &event->attr;
	size_t precision = attr->precise_ip;

	if (!*modifiers)
		return NULL;
	TRY(check_modifiers(modifiers));
	for (const char *letter = modifiers; *letter; letter++)
		precision += *letter == 'p';
	if (precision > 3)
		return error_usage("%s cannot be more precise than :ppp", event->name);
	attr->precise_ip = precision;
	apply_levels(attr, modifiers);
	apply_guests(event, modifiers, of_group);
	attr->exclude_idle |= !!strchr(modifiers, 'I');
	attr->pinned |= !!strchr(modifiers, 'D');
	attr->exclusive |= !!strchr(modifiers, 'e');
	event->is_most_precise |= !!strchr(modifiers, 'P');
	event->is_weak |= !!strchr(modifiers, 'W');
	return NULL;
}
