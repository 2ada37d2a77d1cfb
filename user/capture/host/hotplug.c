#include "capture/host/hotplug.h"

#include "base/clock.h"

struct error *hotplug_init(struct hotplug *hotplug, struct side_band *band)
{
	*hotplug = (struct hotplug){ .band = band, .checked_ns = clock_now() };
	TRY(cpu_list_online(&hotplug->open));
	cpu_list_for_each(cpu, &hotplug->open)
		TRY(side_band_open_cpu(band, cpu));
	return NULL;
}

struct error *hotplug_open_each(struct hotplug *hotplug, cpu_opener *open_cpu, void *context)
{
	hotplug->open_cpu = open_cpu;
	hotplug->context = context;
	cpu_list_for_each(cpu, &hotplug->open)
		TRY(open_cpu(context, cpu));
	return NULL;
}

/* It fails on a CPU that is half way up or down. The next check then tries again. */
static bool reopen(struct hotplug *hotplug, unsigned int cpu)
{
	AUTO(error) error = side_band_open_cpu(hotplug->band, cpu);

	side_band_declare_loss(hotplug->band);
	if (!error && hotplug->open_cpu)
		error = hotplug->open_cpu(hotplug->context, cpu);
	hotplug->unwatched_ns += clock_now() - hotplug->checked_ns;
	return !error;
}

void hotplug_check(struct hotplug *hotplug)
{
	uint64_t now = clock_now();
	struct cpu_list online, open = {};
	AUTO(error) unreadable = cpu_list_online(&online);

	if (unreadable)
		return;
	cpu_list_for_each(cpu, &online) {
		if ((cpu_list_has(&hotplug->open, cpu) &&
		     side_band_is_listening(hotplug->band, cpu)) ||
		    reopen(hotplug, cpu))
			cpu_list_add(&open, cpu);
	}
	hotplug->open = open;
	hotplug->checked_ns = now;
}

void hotplug_add_note(struct hotplug *hotplug, bool resets, struct profile *profile)
{
	hotplug_check(hotplug);
	if (hotplug->unwatched_ns)
		profile_add_note(
			profile,
			"A CPU came online during the run. Up to %.2f s of CPU time passed "
			"before sampling began there, and has no samples.",
			(double)hotplug->unwatched_ns / SECOND);
	if (resets)
		hotplug->unwatched_ns = 0;
}
