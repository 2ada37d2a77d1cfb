#include "capture/ticker.h"

#include <math.h>
#include <sched.h>
#include <sys/ioctl.h>

#include "base/clock.h"
#include "base/files.h"
#include "capture/jitter.h"
#include "capture/perf_ring.h"
#include "capture/refusal.h"

#define SHORTEST_CLOCK_PERIOD 10000
/* Each redraw interrupts a CPU, so high rates keep a period for longer. */
#define SHORTEST_WAIT (10 * MILLISECOND)
#define USUAL_WAIT (100 * MILLISECOND)
/* A smaller period is a wish to see nearly every event. */
#define SMALLEST_JITTERED_PERIOD 100

struct cpu_ticker {
	int fd;
	struct bpf_link *link;
	__u64 *period_in_force;
	struct jitter jitter;
	uint64_t drawn_at; /* on the scale of progress() */
};

struct ticker {
	struct ticker_event event;
	VECTOR(struct cpu_ticker) cpus;
	bool jitters;
	bool running;
	uint64_t started_ns;
	uint64_t due_ns;
};

static const struct ticker_event cycles = {
	.name = "cycles",
	.attr = { .type = PERF_TYPE_HARDWARE, .config = PERF_COUNT_HW_CPU_CYCLES },
};

static const struct ticker_event cpu_clock = {
	.name = "cpu-clock",
	.attr = { .type = PERF_TYPE_SOFTWARE, .config = PERF_COUNT_SW_CPU_CLOCK },
	.is_clock = true,
};

static bool can_sample(struct perf_event_attr attr)
{
	attr.sample_period = SECOND;
	attr.disabled = 1;

	AUTO_CLOSE int fd = perf_event_open(&attr, -1, sched_getcpu(), -1);

	return fd >= 0;
}

static struct error *pick_event(const char *name, struct ticker_event *event)
{
	if (!name)
		*event = can_sample(cycles.attr) ? cycles : cpu_clock;
	else if (!strcmp(name, cycles.name))
		*event = cycles;
	else if (!strcmp(name, cpu_clock.name))
		*event = cpu_clock;
	else
		return error_advise(error_usage("there is no event %s", name),
				    "Use cycles or cpu-clock.");
	if (!can_sample(event->attr) && can_sample(cpu_clock.attr))
		return error_advise(error_create("this machine cannot sample %s", event->name),
				    "Virtual machines often have no PMU; use -e cpu-clock.");
	return NULL;
}

static struct error *set_rate(struct ticker_event *event, const struct ticker_options *options)
{
	AUTO_FREE char *text = file_read_text("/proc/sys/kernel/perf_event_max_sample_rate");
	double most = fmin(text ? strtod(text, NULL) : INFINITY, 1e9 / SHORTEST_CLOCK_PERIOD);

	event->frequency = (double)options->frequency;
	event->attr.sample_period = options->frequency ?: options->period;
	event->attr.freq = options->frequency && !event->is_clock;
	if (event->is_clock && options->frequency)
		event->attr.sample_period = SECOND / options->frequency;
	else if (event->is_clock)
		event->frequency = 1e9 / (double)options->period;
	if (event->frequency > most)
		return error_advise(
			error_create("%.0f Hz is above the kernel's limit of %.0f Hz",
				     event->frequency, most),
			"Sample less often, or raise kernel.perf_event_max_sample_rate.");
	return NULL;
}

struct error *ticker_create(const struct ticker_options *options, struct ticker **result)
{
	struct ticker *ticker = *result = xcalloc(1, sizeof(*ticker));
	struct perf_event_attr *attr = &ticker->event.attr;

	TRY(pick_event(options->event, &ticker->event));
	TRY(set_rate(&ticker->event, options));
	attr->disabled = 1;
	/* Ticks on an idle CPU would also count towards the kernel's throttle. */
	attr->exclude_idle = ticker->event.is_clock && !options->idle;
	side_band_prepare_event(attr);
	ticker->jitters = !options->no_jitter &&
			  (attr->freq || attr->sample_period >= SMALLEST_JITTERED_PERIOD);
	return NULL;
}

static void cpu_ticker_deinit(struct cpu_ticker *cpu)
{
	/* A link owns its event. */
	if (cpu->link)
		bpf_link__destroy(cpu->link);
	else
		cleanup_close(&cpu->fd);
}

void ticker_destroy(struct ticker *ticker)
{
	if (!ticker)
		return;
	vector_for_each(cpu, &ticker->cpus)
		cpu_ticker_deinit(cpu);
	vector_deinit(&ticker->cpus);
	free(ticker);
}

const struct ticker_event *ticker_event(const struct ticker *ticker)
{
	return &ticker->event;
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
	double mean = (double)event->attr.sample_period;
	uint64_t value =
		llround(event->attr.freq ? mean * cpu->jitter.rate : mean / cpu->jitter.rate);

	value = MAX(value, event->is_clock ? SHORTEST_CLOCK_PERIOD : 1);
	ioctl(cpu->fd, PERF_EVENT_IOC_PERIOD, &value);
	if (event->is_clock)
		*cpu->period_in_force = value;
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

struct error *ticker_open_cpu(struct ticker *ticker, unsigned int number, struct sampler *sampler,
			      const struct side_band *band)
{
	while (ticker->cpus.count <= number)
		vector_push(&ticker->cpus, (struct cpu_ticker){ .fd = -1 });

	struct cpu_ticker *cpu = &ticker->cpus.items[number];

	cpu_ticker_deinit(cpu);
	*cpu = (struct cpu_ticker){
		.fd = perf_event_open(&ticker->event.attr, -1, (int)number, -1),
		.period_in_force = &sampler->counters[number].period,
		.jitter = JITTER_START,
	};
	if (cpu->fd < 0 || !side_band_adopt_event(band, number, cpu->fd))
		return refusal_explain("open a perf event");
	cpu->link = bpf_program__attach_perf_event(sampler->bpf->progs.on_sample, cpu->fd);
	if (!cpu->link)
		return refusal_explain("attach to a perf event");
	set_cpu_running(ticker, cpu);
	return NULL;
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

/* Returns the span that the CPU now aims at, in mean periods. */
static double tend_cpu(const struct ticker *ticker, struct cpu_ticker *cpu)
{
	const struct ticker_event *event = &ticker->event;
	double mean = event->frequency ? 1e9 / event->frequency : (double)event->attr.sample_period;
	double elapsed = (double)(progress(ticker, cpu) - cpu->drawn_at) / mean;

	if (elapsed >= jitter_span(&cpu->jitter) / 2) {
		jitter_redraw(&cpu->jitter, elapsed, !event->attr.freq, uniform());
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
