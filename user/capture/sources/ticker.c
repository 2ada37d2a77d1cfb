#include "capture/sources/ticker.h"

#include <math.h>
#include <sys/ioctl.h>

#include "base/clock.h"
#include "capture/host/kernel_error.h"
#include "capture/sources/jitter.h"

#define SHORTEST_CLOCK_PERIOD 10000
/* Each redraw interrupts a CPU, so high rates keep a period for longer. */
#define SHORTEST_WAIT (10 * MILLISECOND)
#define USUAL_WAIT (100 * MILLISECOND)
/* A smaller period is a wish to see nearly every event. */
#define SMALLEST_JITTERED_PERIOD 100
/* A redraw gives a software event half a sample too many, which nothing makes up for. */
#define SOFTWARE_SPAN 64

struct cpu_ticker {
	int fd;
	int link;
	__u64 *period_in_force;
	struct jitter jitter;
	uint64_t drawn_at; /* on the scale of progress() */
};

struct ticker {
	struct ticker_event event;
	struct tick_counters counters;
	const struct pin *pin;
	VECTOR(struct cpu_ticker) cpus;
	double pace;
	bool is_silent;
	bool jitters;
	bool running;
	uint64_t started_ns;
	uint64_t due_ns;
};

struct error *ticker_create(const struct ticker_options *options, struct ticker **result)
{
	struct ticker *ticker = *result = xcalloc(1, sizeof(*ticker));

	TRY(ticker_event_init(&ticker->event, options));
	ticker->pace = 1;
	ticker->is_silent = options->is_silent;
	ticker->jitters =
		!options->no_jitter && !options->is_silent &&
		(ticker->event.by_frequency || ticker->event.period >= SMALLEST_JITTERED_PERIOD);
	return tick_counters_init(&ticker->counters, options->counters);
}

static void cpu_ticker_deinit(const struct cpu_ticker *cpu)
{
	cleanup_close(&cpu->link);
	cleanup_close(&cpu->fd);
}

void ticker_destroy(struct ticker *ticker)
{
	if (!ticker)
		return;
	vector_for_each(cpu, &ticker->cpus)
		cpu_ticker_deinit(cpu);
	vector_deinit(&ticker->cpus);
	tick_counters_deinit(&ticker->counters);
	ticker_event_deinit(&ticker->event);
	free(ticker);
}

const struct ticker_event *ticker_event(const struct ticker *ticker)
{
	return &ticker->event;
}

const struct tick_counters *ticker_counters(const struct ticker *ticker)
{
	return &ticker->counters;
}

/* Time if the rate is known; otherwise events, which may come too rarely to redraw by time. */
static uint64_t progress(const struct ticker *ticker, const struct cpu_ticker *cpu)
{
	uint64_t count;

	if (ticker->event.frequency)
		return clock_now();
	return read(cpu->fd, &count, sizeof(count)) == sizeof(count) ? count : cpu->drawn_at;
}

static void apply_rate(const struct ticker *ticker, struct cpu_ticker *cpu)
{
	const struct ticker_event *event = &ticker->event;
	double mean = (double)event->period, rate = cpu->jitter.rate * ticker->pace;
	uint64_t value = llround(event->by_frequency ? mean * rate : mean / rate);

	value = MAX(value, event->is_clock ? SHORTEST_CLOCK_PERIOD : 1);
	ioctl(cpu->fd, PERF_EVENT_IOC_PERIOD, &value);
	/*
	 * The samples of a draw also stand for the half period, on average, that the next cuts off.
	 */
	if (event->restarts && !event->by_frequency)
		*cpu->period_in_force =
			value + (ticker->jitters ?
					 llround((double)value / 2 / jitter_span(&cpu->jitter)) :
					 0);
	cpu->drawn_at = progress(ticker, cpu);
}

static void set_cpu_running(const struct ticker *ticker, struct cpu_ticker *cpu)
{
	if (cpu->fd < 0)
		return;
	if (ticker->running)
		apply_rate(ticker, cpu);
	ioctl(cpu->fd, ticker->running ? PERF_EVENT_IOC_ENABLE : PERF_EVENT_IOC_DISABLE, 0);
}

static struct error *pin_cpu(const struct ticker *ticker, unsigned int number)
{
	int link = ticker->cpus.items[number].link;

	if (ticker->pin && link >= 0 && !pin_put(ticker->pin, link, "tick_%u", number))
		return error_create("cannot pin %s: %m", ticker->pin->name);
	return NULL;
}

struct error *ticker_open_cpu(struct ticker *ticker, unsigned int number, struct sampler *sampler,
			      const struct side_band *band)
{
	struct event *part = ticker_event_part(&ticker->event, number);

	if (!part || ticker->is_silent)
		return NULL;
	while (ticker->cpus.count <= number)
		vector_push(&ticker->cpus, (struct cpu_ticker){ .fd = -1, .link = -1 });

	struct cpu_ticker *cpu = &ticker->cpus.items[number];

	TRY(tick_counters_open_cpu(&ticker->counters, number, sampler));
	cpu_ticker_deinit(cpu);
	*cpu = (struct cpu_ticker){
		.fd = event_open(part, (struct event_place){ -1, (int)number, -1, false }),
		.link = -1,
		.period_in_force = &sampler->counters[number].period,
		.jitter = JITTER_START,
	};
	if (cpu->fd < 0 || !side_band_adopt_event(band, number, cpu->fd))
		return kernel_error_explain("open a perf event");
	cpu->link = bpf_link_create(sampler->programs[PROGRAM_ON_SAMPLE], cpu->fd, BPF_PERF_EVENT,
				    NULL);
	if (cpu->link < 0)
		return kernel_error_explain("attach to a perf event");
	TRY(pin_cpu(ticker, number));
	set_cpu_running(ticker, cpu);
	return NULL;
}

struct error *ticker_pin(struct ticker *ticker, const struct pin *pin)
{
	ticker->pin = pin;
	for (unsigned int number = 0; number < ticker->cpus.count; number++)
		TRY(pin_cpu(ticker, number));
	return NULL;
}

void ticker_set_pace(struct ticker *ticker, double pace)
{
	ticker->pace = pace;
	vector_for_each(cpu, &ticker->cpus)
		set_cpu_running(ticker, cpu);
}

void ticker_set_running(struct ticker *ticker, bool running)
{
	ticker->running = running;
	ticker->started_ns = clock_now();
	vector_for_each(cpu, &ticker->cpus)
		set_cpu_running(ticker, cpu);
}

static double uniform(void)
{
	return arc4random() / 0x1p32;
}

/* How long a draw lasts at the least, in mean periods. */
static double shortest_span(const struct ticker_event *event, const struct jitter *jitter)
{
	/* Then the wait between two calls is drawn around the span. */
	if (event->frequency)
		return jitter_span(jitter) / 2;
	return event->restarts ? jitter_span(jitter) : SOFTWARE_SPAN;
}

/* Returns the span that the CPU now aims at, in mean periods. */
static double tend_cpu(const struct ticker *ticker, struct cpu_ticker *cpu)
{
	const struct ticker_event *event = &ticker->event;
	double mean = event->frequency ? 1e9 / event->frequency : (double)event->period;
	double elapsed = (double)(progress(ticker, cpu) - cpu->drawn_at) * ticker->pace / mean;

	if (elapsed >= shortest_span(event, &cpu->jitter)) {
		jitter_redraw(&cpu->jitter, elapsed, event->restarts, uniform());
		apply_rate(ticker, cpu);
	}
	return jitter_span(&cpu->jitter);
}

uint64_t ticker_tend(struct ticker *ticker)
{
	uint64_t now = clock_now();
	double span = 0;

	if (!ticker->jitters || !ticker->running)
		return UINT64_MAX;
	if (now < ticker->due_ns)
		return ticker->due_ns;
	vector_for_each(cpu, &ticker->cpus) {
		if (cpu->fd >= 0)
			span = fmax(span, tend_cpu(ticker, cpu));
	}

	uint64_t least = MIN(MAX((now - ticker->started_ns) / 16, SHORTEST_WAIT), USUAL_WAIT);
	double wait = ticker->event.frequency ? span * 1e9 / ticker->event.frequency : 0;

	ticker->due_ns = now + (uint64_t)(fmax(wait, (double)least) * (0.5 + uniform()));
	return ticker->due_ns;
}
