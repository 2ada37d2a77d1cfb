#include "capture/sources/timer.h"

#include <bpf/bpf.h>
#include <inttypes.h>
#include <math.h>
#include <sys/ioctl.h>

#include "base/clock.h"
#include "capture/host/kernel_error.h"
#include "capture/sources/jitter.h"
#include "capture/sources/sample_counters.h"
#include "capture/sources/sampling_event.h"

#define SHORTEST_CLOCK_PERIOD 10000
/* Each redraw interrupts a CPU, so high rates keep a period for longer. */
#define SHORTEST_WAIT (10 * MILLISECOND)
#define USUAL_WAIT (100 * MILLISECOND)
/* A smaller period is a wish to see nearly every event. */
#define SMALLEST_JITTERED_PERIOD 100
/* A redraw gives a software event half a sample too many, which nothing makes up for. */
#define SOFTWARE_SPAN 64

struct cpu_timer {
	int fd;
	int link;
	unsigned int number;
	struct jitter jitter;
	uint64_t drawn_at; /* on the scale of progress() */
};

struct timer {
	struct source source;
	const char *program;
	bool samples_idle;
	struct sampling_event event;
	struct sample_counters counters;
	const struct pin *pin;
	VECTOR(struct cpu_timer) cpus;
	double rate_scale;
	bool jitters;
	bool running;
	uint64_t started_ns;
	struct loop_watch *redraws;
};

static struct timer *timer_of(const struct source *source)
{
	return (struct timer *)source;
}

static struct error *create(struct source_request *request, struct source **result)
{
	if (request->is_served)
		return NULL;

	struct timer *timer = xcalloc(1, sizeof(*timer));

	*result = &timer->source;
	TRY(sampling_event_init(&timer->event, request));
	TRY(sample_counters_init(&timer->counters, request->counters));
	timer->source.rate = timer->event.frequency;
	timer->source.counter_names = timer->counters.names;
	timer->program = request->overflow_program ?: "on_sample";
	timer->samples_idle = request->idle;
	timer->rate_scale = 1;
	timer->jitters = !request->no_jitter && (timer->event.by_frequency ||
						 timer->event.period >= SMALLEST_JITTERED_PERIOD);
	return NULL;
}

static void cpu_timer_deinit(const struct cpu_timer *cpu)
{
	cleanup_close(&cpu->link);
	cleanup_close(&cpu->fd);
}

/* Events that are pinned go on. */
static void destroy(struct source *source)
{
	struct timer *timer = timer_of(source);

	vector_for_each(cpu, &timer->cpus)
		cpu_timer_deinit(cpu);
	vector_deinit(&timer->cpus);
	sample_counters_deinit(&timer->counters);
	sampling_event_deinit(&timer->event);
	free(timer);
}

static void plan(struct source *source, struct sampler_plan *plan)
{
	struct timer *timer = timer_of(source);

	sampler_plan_add_program(plan, timer->program);
	sample_counters_plan(&timer->counters, plan);
	plan->settings.idle = timer->samples_idle;
	plan->settings.precise = timer->event.precision > 0;
	plan->settings.has_exact_leaf |= plan->settings.precise;
}

static char *describe(const struct source *source)
{
	const struct sampling_event *event = &timer_of(source)->event;

	if (event->frequency)
		return xasprintf("%s at %g Hz", event->name, event->frequency);
	return xasprintf("%s every %" PRIu64, event->name, event->period);
}

static void describe_window(struct source *source, struct profile *profile)
{
	const struct sampling_event *event = &timer_of(source)->event;

	if (profile->event)
		return;
	profile->event = profile_add_string(profile, event->name);
	profile->weight_unit =
		profile_add_string(profile, event->is_clock ? "nanoseconds" : "count");
	profile->frequency = event->frequency;
	profile_set_fact(profile, "precise", (char[]){ (char)('0' + event->precision), 0 });
}

/* Time if the rate is known; otherwise events, which may come too rarely to redraw by time. */
static uint64_t progress(const struct timer *timer, const struct cpu_timer *cpu)
{
	uint64_t count;

	if (timer->event.frequency)
		return clock_now();
	return read(cpu->fd, &count, sizeof(count)) == sizeof(count) ? count : cpu->drawn_at;
}

static void apply_rate(const struct timer *timer, struct cpu_timer *cpu)
{
	const struct sampling_event *event = &timer->event;
	double mean = (double)event->period, rate = cpu->jitter.rate * timer->rate_scale;
	uint64_t value = llround(event->by_frequency ? mean * rate : mean / rate);

	value = MAX(value, event->is_clock ? SHORTEST_CLOCK_PERIOD : 1);
	ioctl(cpu->fd, PERF_EVENT_IOC_PERIOD, &value);
	/*
	 * The samples of a draw also stand for the half period, on average, that the next cuts off.
	 */
	if (event->restarts && !event->by_frequency)
		sampler_set_period(timer->source.context.sampler, cpu->number,
				   value + (timer->jitters ? llround((double)value / 2 /
								     jitter_span(&cpu->jitter)) :
							     0));
	cpu->drawn_at = progress(timer, cpu);
}

static void set_cpu_running(const struct timer *timer, struct cpu_timer *cpu)
{
	if (cpu->fd < 0)
		return;
	if (timer->running)
		apply_rate(timer, cpu);
	ioctl(cpu->fd, timer->running ? PERF_EVENT_IOC_ENABLE : PERF_EVENT_IOC_DISABLE, 0);
}

static struct error *pin_cpu(const struct timer *timer, unsigned int number)
{
	int link = timer->cpus.items[number].link;

	if (timer->pin && link >= 0 && !pin_put(timer->pin, link, "tick_%u", number))
		return error_create("cannot pin %s: %m", timer->pin->name);
	return NULL;
}

static struct error *open_cpu(struct source *source, unsigned int number)
{
	struct timer *timer = timer_of(source);
	const struct sampler *sampler = source->context.sampler;
	struct event *part = sampling_event_part(&timer->event, number);

	if (!part)
		return NULL;
	while (timer->cpus.count <= number)
		vector_push(&timer->cpus, (struct cpu_timer){ .fd = -1, .link = -1 });

	struct cpu_timer *cpu = &timer->cpus.items[number];

	TRY(sample_counters_open_cpu(&timer->counters, number, sampler));
	cpu_timer_deinit(cpu);
	*cpu = (struct cpu_timer){
		.fd = event_open(part, (struct event_place){ -1, (int)number, -1, false }),
		.link = -1,
		.number = number,
		.jitter = JITTER_START,
	};
	if (cpu->fd < 0 || !side_band_adopt_event(source->context.band, number, cpu->fd))
		return kernel_error_explain("open a perf event");
	cpu->link = bpf_link_create(object_set_program(sampler_objects(sampler), timer->program),
				    cpu->fd, BPF_PERF_EVENT, NULL);
	if (cpu->link < 0)
		return kernel_error_explain("attach to a perf event");
	TRY(pin_cpu(timer, number));
	set_cpu_running(timer, cpu);
	return NULL;
}

static struct error *pin_events(struct source *source, const struct pin *pin)
{
	struct timer *timer = timer_of(source);

	timer->pin = pin;
	for (unsigned int number = 0; number < timer->cpus.count; number++)
		TRY(pin_cpu(timer, number));
	return NULL;
}

static void scale_rate(struct source *source, double rate_scale)
{
	struct timer *timer = timer_of(source);

	timer->rate_scale = rate_scale;
	vector_for_each(cpu, &timer->cpus)
		set_cpu_running(timer, cpu);
}

static void set_running(struct source *source, bool running)
{
	struct timer *timer = timer_of(source);

	timer->redraws->due_ns = running && timer->jitters ? 0 : NEVER;
	timer->running = running;
	timer->started_ns = clock_now();
	vector_for_each(cpu, &timer->cpus)
		set_cpu_running(timer, cpu);
}

static double uniform(void)
{
	return arc4random() / 0x1p32;
}

/* How long a draw lasts at the least, in mean periods. */
static double shortest_span(const struct sampling_event *event, const struct jitter *jitter)
{
	/* Then the wait between two calls is drawn around the span. */
	if (event->frequency)
		return jitter_span(jitter) / 2;
	return event->restarts ? jitter_span(jitter) : SOFTWARE_SPAN;
}

/* Returns the span that the CPU now aims at, in mean periods. */
static double redraw_if_due(const struct timer *timer, struct cpu_timer *cpu)
{
	const struct sampling_event *event = &timer->event;
	double mean = event->frequency ? 1e9 / event->frequency : (double)event->period;
	double elapsed = (double)(progress(timer, cpu) - cpu->drawn_at) * timer->rate_scale / mean;

	if (elapsed >= shortest_span(event, &cpu->jitter)) {
		jitter_redraw(&cpu->jitter, elapsed, event->restarts, uniform());
		apply_rate(timer, cpu);
	}
	return jitter_span(&cpu->jitter);
}

static struct error *redraw_due_periods(void *context)
{
	struct timer *timer = context;
	uint64_t now = clock_now();
	double span = 0;

	vector_for_each(cpu, &timer->cpus) {
		if (cpu->fd >= 0)
			span = fmax(span, redraw_if_due(timer, cpu));
	}

	uint64_t least = MIN(MAX((now - timer->started_ns) / 16, SHORTEST_WAIT), USUAL_WAIT);
	double wait = timer->event.frequency ? span * 1e9 / timer->event.frequency : 0;

	timer->redraws->due_ns = now + (uint64_t)(fmax(wait, (double)least) * (0.5 + uniform()));
	return NULL;
}

static struct error *connect(struct source *source)
{
	timer_of(source)->redraws =
		event_loop_watch(source->context.loop, -1, redraw_due_periods, source);
	return NULL;
}

const struct source_type timer_source = {
	.create = create,
	.destroy = destroy,
	.plan = plan,
	.describe = describe,
	.connect = connect,
	.open_cpu = open_cpu,
	.set_running = set_running,
	.pin = pin_events,
	.scale_rate = scale_rate,
	.describe_window = describe_window,
};
