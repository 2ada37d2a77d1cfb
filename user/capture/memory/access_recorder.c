#include "capture/memory/access_recorder.h"

#include <fcntl.h>
#include <inttypes.h>

#include "base/clock.h"
#include "capture/memory/access_labels.h"
#include "capture/memory/line_watcher.h"
#include "capture/recorder/recorder_parts.h"

#define TIMER_FREQUENCY 999
#define TURN_INTERVAL (25 * MILLISECOND)
/*
 * A large program's symbols are slow to search, so decoding rests this many times as long. But
 * never for longer than the recording has run, or one slow start would leave a short one blind.
 */
#define DECODING_REST 10

struct access_recorder {
	struct access_options options;
	struct recorder *stacks;
	struct memory_events events; /* without a list for the timer method */
	struct access_sampler sampler;
	struct cache_line_table table;
	struct line_watcher watcher;
	struct address_list wished; /* locations whose recipes BPF is waiting for */
	uint64_t started_ns;
	uint64_t decodes_at_ns;
};

static bool uses_timer(const struct access_recorder *recorder)
{
	return !recorder->events.list;
}

static bool watches(const struct access_recorder *recorder)
{
	return uses_timer(recorder) && !recorder->options.no_watchpoints;
}

static int receive_report(void *context, void *bytes, size_t size)
{
	struct access_recorder *recorder = context;
	struct cache_line_table *table = &recorder->table;
	const struct line_report *report = bytes;

	(void)size;
	if (report->slot)
		cache_line_table_visit(
			table,
			cache_line_table_add_access(table,
						    &recorder->sampler.slots[report->slot - 1].key),
			report->window);
	else if (access_site_cache_want(&table->sites, report->location, SITE_STALLED))
		vector_push(&recorder->wished, report->location);
	return 0;
}

/* An access must be known to read or write by the time that its first sample is reported. */
static void write_formulas(struct access_recorder *recorder)
{
	struct access_site_cache *sites = &recorder->table.sites;
	uint64_t began_ns = clock_read(CLOCK_THREAD_CPUTIME_ID);

	if (!recorder->wished.count || clock_now() < recorder->decodes_at_ns)
		return;
	access_site_cache_decode(sites);
	vector_for_each(location, &recorder->wished) {
		struct access_site site = access_site_cache_find(sites, *location, SITE_STALLED);

		if (site.kind)
			access_site_cache_want(sites, *location + site.formula.distance, SITE_AT);
	}
	access_site_cache_decode(sites);
	vector_for_each(location, &recorder->wished) {
		struct access_site site = access_site_cache_find(sites, *location, SITE_STALLED);

		/* Only a watchpoint can bear a guess out. */
		if ((site.formula.flags & FORMULA_IS_GUESS) && !watches(recorder))
			site.formula.flags = 0;
		access_sampler_set_formula(&recorder->sampler, *location, &site.formula);
	}
	recorder->wished.count = 0;

	uint64_t now = clock_now(), spent_ns = clock_read(CLOCK_THREAD_CPUTIME_ID) - began_ns;

	recorder->decodes_at_ns = now + MIN(DECODING_REST * spent_ns, now - recorder->started_ns);
}

static struct error *choose_method(struct access_recorder *recorder)
{
	const struct access_options *options = &recorder->options;

	if (options->method == METHOD_TIMER)
		return NULL;

	struct error *error = memory_events_init(&recorder->events, options->event, options->rate);

	if (!error || options->event)
		return error;
	if (options->method == METHOD_HARDWARE)
		return error->remedy ? error :
				       error_advise(error, "--method timer works without it.");
	error_destroy(error);
	memory_events_deinit(&recorder->events);
	return NULL;
}

/* Opens the ticks again, with our program in place of the stack sampler, which it calls. */
static struct error *take_over_ticks(struct access_recorder *recorder)
{
	int *program = &recorder->stacks->sampler->programs[PROGRAM_ON_SAMPLE];

	cleanup_close(program);
	*program = fcntl(recorder->sampler.program, F_DUPFD_CLOEXEC, 0);
	return recorder_open_ticks(recorder->stacks);
}

static struct error *replace_ticks(struct access_recorder *recorder)
{
	struct recorder *stacks = recorder->stacks;
	struct cpu_list online;

	ticker_destroy(TAKE(stacks->ticker));
	stacks->options.ticker.is_silent = true;
	TRY(ticker_create(&stacks->options.ticker, &stacks->ticker));
	TRY(cpu_list_online(&online));
	cpu_list_for_each(cpu, &online) {
		if (target_wants_cpu(stacks->target, cpu))
			TRY(memory_events_open_cpu(&recorder->events, cpu,
						   recorder->sampler.program,
						   stacks->tracker.band));
	}
	return NULL;
}

static struct recorder_options stack_options(const struct access_recorder *recorder)
{
	struct memory_rate rate =
		uses_timer(recorder) ? recorder->options.rate : (struct memory_rate){};

	return (struct recorder_options){
		.allows_unsafe_kernel = recorder->options.allows_unsafe_kernel,
		.sampler = { .no_kernel_stacks = true,
			     .verbose = recorder->options.verbose,
			     .accesses = true,
			     .precise = !uses_timer(recorder) },
		.ticker = { .event = "cpu-clock",
			    .period = rate.period,
			    .frequency = rate.period	? 0 :
					 rate.frequency ?:
							  TIMER_FREQUENCY },
	};
}

struct error *access_recorder_create(const struct access_options *options, struct target *target,
				     struct access_recorder **result)
{
	struct access_recorder *recorder = *result = xcalloc(1, sizeof(*recorder));

	recorder->options = *options;
	TRY(choose_method(recorder));

	struct recorder_options stacks = stack_options(recorder);
	struct line_settings settings = { uses_timer(recorder), recorder->events.has_sources,
					  options->keeps_scattered };

	TRY(recorder_create(&stacks, target, &recorder->stacks));
	recorder->table.tracker = &recorder->stacks->tracker;
	TRY(access_site_cache_init(&recorder->table.sites, &recorder->stacks->tracker.files));
	recorder->watcher =
		(struct line_watcher){ .table = &recorder->table, .sampler = &recorder->sampler };
	TRY(access_sampler_init(&recorder->sampler, recorder->stacks->sampler, settings,
				receive_report, recorder));
	return uses_timer(recorder) ? take_over_ticks(recorder) : replace_ticks(recorder);
}

void access_recorder_destroy(struct access_recorder *recorder)
{
	if (!recorder)
		return;
	line_watcher_deinit(&recorder->watcher);
	memory_events_deinit(&recorder->events);
	cache_line_table_deinit(&recorder->table);
	access_sampler_deinit(&recorder->sampler);
	recorder_destroy(recorder->stacks);
	vector_deinit(&recorder->wished);
	free(recorder);
}

char *access_recorder_describe(const struct access_recorder *recorder)
{
	return uses_timer(recorder) ? recorder_describe(recorder->stacks) :
				      xstrdup(recorder->events.name);
}

void access_recorder_start(struct access_recorder *recorder)
{
	recorder->started_ns = clock_now();
	recorder_start(recorder->stacks);
	memory_events_set_running(&recorder->events, true);
}

static struct error *run(struct access_recorder *recorder, uint64_t deadline_ns, int fd)
{
	enum recorder_wake wake = WAKE_DEADLINE;

	while (wake == WAKE_DEADLINE && clock_now() < deadline_ns) {
		uint64_t due_ns =
			watches(recorder) ? line_watcher_tend(&recorder->watcher) : UINT64_MAX;

		TRY(recorder_run(recorder->stacks,
				 MIN(MIN(due_ns, clock_now() + TURN_INTERVAL), deadline_ns), fd,
				 &wake));
		access_sampler_read_reports(&recorder->sampler);
		write_formulas(recorder);
	}
	return NULL;
}

static void describe_method(const struct access_recorder *recorder, uint64_t unconfirmed,
			    struct profile *profile)
{
	const struct line_watcher *watcher = &recorder->watcher;

	profile_set_fact(profile, PROFILE_FACT_ACCESS_METHOD,
			 uses_timer(recorder)	      ? "timer" :
			 recorder->events.has_sources ? "hardware" :
							"event");
	if (!uses_timer(recorder)) {
		profile->event = profile_add_string(profile, recorder->events.name);
		profile->weight_unit = profile_add_string(profile, "count");
		profile->frequency = 0;
	}
	if (watcher->refusal && !watcher->bursts)
		profile_add_note(profile, "The kernel refused watchpoints: %s.",
				 strerror(watcher->refusal));
	else if (watches(recorder))
		profile_set_fact(profile, PROFILE_FACT_WATCHPOINTS, "1");
	for (int miss = 0; miss < MISS_COUNT; miss++) {
		AUTO_FREE char *key =
			xasprintf(PROFILE_FACT_ACCESS_MISS "%s", access_miss_names[miss]);
		AUTO_FREE char *count =
			xasprintf("%" PRIu64, access_sampler_misses(&recorder->sampler, miss) +
						      (miss == MISS_NO_ADDRESS ? unconfirmed : 0));

		profile_set_fact(profile, key, count);
	}
}

struct error *access_recorder_finish(struct access_recorder *recorder, uint64_t deadline_ns, int fd,
				     const struct naming_options *naming, struct profile **result)
{
	struct recording recording;

	TRY(run(recorder, deadline_ns, fd));
	memory_events_set_running(&recorder->events, false);
	recorder_stop(recorder->stacks);
	line_watcher_end_burst(&recorder->watcher);
	access_sampler_read_reports(&recorder->sampler);
	access_labels_add_hits(&recorder->table, recorder->stacks->inbox.collector);
	TRY(recorder_take(recorder->stacks, naming, &recording));
	*result = recording.profile;
	describe_method(recorder,
			access_labels_apply(&recorder->table, &recorder->sampler, naming, *result),
			*result);
	return NULL;
}
