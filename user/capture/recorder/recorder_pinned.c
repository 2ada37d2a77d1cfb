#include "capture/recorder/recorder_pinned.h"

#include "base/clock.h"
#include "capture/host/kernel_safety.h"
#include "capture/maps/map_sizes.h"
#include "capture/processes/catalog.h"
#include "capture/recorder/recorder_parts.h"

static struct error *keep_text(char *place, const char *text)
{
	if (snprintf(place, PIN_TEXT_SIZE, "%s", text ?: "") >= PIN_TEXT_SIZE)
		return error_usage("'%.40s...' is too long to pin: the limit is %d bytes", text,
				   PIN_TEXT_SIZE - 1);
	return NULL;
}

static struct error *put_header(const struct recorder *recorder, struct pin *pin)
{
	const struct recorder_options *options = &recorder->options;
	AUTO_FREE char *target = target_describe(recorder->target);
	AUTO_FREE char *rate = recorder_describe(recorder);
	struct pin_header header = {
		.belongs_to_agent = !options->is_unattended,
		.window_began_ns = recorder->window_began_ns,
		.frequency = options->ticker.frequency,
		.period = options->ticker.period,
		.no_jitter = options->ticker.no_jitter,
		.time = options->time,
		.has_cpus = recorder->target->options->has_cpus,
		.cpus = recorder->target->options->cpus,
	};

	TRY(keep_text(header.target, target));
	TRY(keep_text(header.rate, rate));
	TRY(keep_text(header.event, options->ticker.event));
	TRY(keep_text(header.counters, options->ticker.counters));
	return pin_put_header(pin, &header);
}

struct error *recorder_pin(struct recorder *recorder, struct pin *pin)
{
	struct mapping_snapshots *snapshots = &recorder->tracker.snapshots;

	TRY(catalog_create(pin, &snapshots->catalog_fd));
	hash_map_for_each(slot, &recorder->tracker.files.by_id) {
		struct code_file *file = slot->value;

		file->is_catalogued = catalog_save(snapshots->catalog_fd, file);
	}
	TRY(sampler_pin(recorder->sampler, pin));
	TRY(ticker_pin(recorder->ticker, pin));
	TRY(put_header(recorder, pin));
	recorder->pin = pin;
	return NULL;
}

struct error *recorder_check_adoption(const struct pin *pin, const struct recorder_options *options,
				      const struct target *target)
{
	const struct pin_header *header = pin->header;
	const struct ticker_options *ticker = &options->ticker;
	AUTO_FREE char *watched = target_describe(target);

	if ((target->kind != TARGET_ALL && strcmp(watched, header->target) != 0) ||
	    (options->time && options->time != header->time) ||
	    (ticker->event && strcmp(ticker->event, header->event) != 0) ||
	    (ticker->counters && strcmp(ticker->counters, header->counters) != 0) ||
	    (ticker->frequency && ticker->frequency != header->frequency) ||
	    (ticker->period && ticker->period != header->period))
		return error_advise(
			error_create("%s is sampling %s on %s", pin->name, header->target,
				     header->rate),
			"Leave those flags out, give another --name, or run `bpfprof stop %s`.",
			pin->name);
	return NULL;
}

static struct recorder_options pinned_options(const struct pin_header *header,
					      const struct sampler *sampler,
					      struct recorder_options options)
{
	options.time = header->time;
	options.sampler.method = sampler->settings.method;
	options.ticker = (struct ticker_options){
		.event = *header->event ? header->event : NULL,
		.counters = *header->counters ? header->counters : NULL,
		.frequency = header->frequency,
		.period = header->period,
		.no_jitter = header->no_jitter,
		.idle = sampler->settings.idle,
	};
	return options;
}

/*
 * A link gives no descriptor back, and periods cannot be redrawn without one. Each new one runs
 * before it replaces the old, so that sampling goes on if we are killed.
 */
static struct error *replace_ticks(struct recorder *recorder)
{
	TRY(recorder_open_ticks(recorder));
	recorder_start(recorder);
	return ticker_pin(recorder->ticker, recorder->pin);
}

static struct error *take_over(struct recorder *recorder)
{
	struct sampler_state *state = recorder->sampler->state;
	struct tracker *tracker = &recorder->tracker;

	TRY(recorder_connect(recorder));
	TRY(catalog_restore(recorder->pin, &tracker->files, &tracker->snapshots.catalog_fd));
	mapping_snapshots_inherit(&tracker->snapshots, &tracker->files);
	recorder->running_since_ns = recorder->window_began_ns =
		recorder->pin->header->window_began_ns;
	recorder->samples_before = sampler_totals(recorder->sampler).entered;
	collector_add_loss(recorder->inbox.collector, "loader_gone", state->held_by_loader);
	/* Copies that an earlier loader left in the ring are from mappings that we never saw. */
	tracker->blind_until_ns = clock_now();
	state->loader_pid = recorder->options.is_unattended ? 0 : getpid();
	recorder_load_processes(recorder);
	mapping_snapshots_delete_inherited(&tracker->snapshots);
	return recorder->options.is_unattended ? NULL : replace_ticks(recorder);
}

struct error *recorder_adopt(struct pin *pin, const struct recorder_options *options,
			     struct target *target, struct recorder **result)
{
	AUTO(sampler) sampler = NULL;
	AUTO(recorder) recorder = NULL;

	/* A dump opens no event, so it adds no risk. */
	if (!options->is_unattended && !options->allows_unsafe_kernel)
		TRY(kernel_safety_check());
	TRY(sampler_adopt(pin, &sampler));

	struct recorder_options pinned = pinned_options(pin->header, sampler, *options);

	TRY(recorder_begin(&pinned, target, &recorder));
	recorder->sampler = TAKE(sampler);
	recorder->pin = pin;
	TRY(take_over(recorder));
	*result = TAKE(recorder);
	return NULL;
}

struct error *recorder_read(struct recorder *recorder, bool will_reset,
			    const struct naming_options *naming, struct recording *result)
{
	AUTO(collector) full = NULL;

	TRY(recorder_read_window(recorder, will_reset, &full, result));
	result->profile = recorder_name_window(recorder, full, naming);
	return NULL;
}

struct error *recorder_reset(struct recorder *recorder)
{
	uint64_t began_ns = recorder->pin->header->window_began_ns;

	TRY(drain_commit(&recorder->drain));
	recorder->sampler->state->held_by_loader = 0;
	recorder->pin->header->window_began_ns = recorder->window_began_ns;
	recorder_forget_before(recorder, began_ns);
	return NULL;
}

struct error *recorder_pinned_status(const struct pin *pin, struct pinned_status *status)
{
	AUTO(sampler) sampler = NULL;

	TRY(sampler_adopt(pin, &sampler));

	struct cpu_state totals = sampler_totals(sampler);
	struct generation_usage usage = sampler->state->usage[sampler->state->generation % 2];

	*status = (struct pinned_status){
		.samples = totals.entered,
		.lost = totals.lost[LOST_STACKS_FULL] + totals.lost[LOST_FRAMES_FULL],
		.fill = MIN(1, MAX((double)usage.stacks / sampler->settings.stack_capacity,
				   (double)usage.frames / sampler->settings.frame_capacity)),
		.map_bytes = map_sizes_total(sampler),
	};
	return NULL;
}
