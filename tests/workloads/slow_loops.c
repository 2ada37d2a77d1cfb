/*
 * slow_loops SECONDS [NAME...]: spends that much CPU time in each named function, or in all of
 * them. Every fault that `annotate` knows has a function here, and a twin, NAME_mended, without it.
 */
#include <stdatomic.h>
#include <stdint.h>
#include <string.h>

#include "workload.h"

#ifndef WIDEST /* the bytes in a vector of the CPU that will run this */
#define WIDEST 16
#endif
#ifndef SCATTERED /* elements that no cache holds; a power of two */
#define SCATTERED (1 << 20)
#endif
#define COUNT 2048 /* elements that the first cache holds */
#define ROUNDS 64

#if WIDEST == 64 && defined(__clang__)
#define WIDE __attribute__((target("avx512f"), min_vector_width(512)))
#elif WIDEST == 64
#define WIDE __attribute__((target("avx512f")))
#elif WIDEST == 32
#define WIDE __attribute__((target("avx2")))
#else
#define WIDE
#endif

typedef float wide __attribute__((vector_size(WIDEST)));
typedef float four __attribute__((vector_size(16)));
#ifdef __aarch64__
typedef float narrow __attribute__((vector_size(8)));
#else
typedef four narrow;
#endif

struct node {
	struct node *next;
	long value;
	long padding[6];
};

static struct {
	_Alignas(64) float x[COUNT];
	float y[COUNT];
	float out[COUNT];
	uint8_t bytes[COUNT];
	long values[COUNT];
	struct node *nodes, *at;
	uint32_t *order;
	size_t place;
	atomic_int lock;
	atomic_long hits;
} data;

/* The compiler must not know the sizes, or that the results go nowhere. */
static volatile size_t count = COUNT;
static volatile float float_sink;
static volatile uint64_t sink;

#define CUBIC(x) ((((x)*0.5f + 1.5f) * (x) + 2.5f) * (x) + 3.5f)
#define CURVE(x) (CUBIC(CUBIC(x)) / CUBIC(CUBIC((x) + 1.0f)))

/* The early exit keeps every compiler from vectorising it. */
FRAME static void scalar_float(void)
{
	for (size_t i = 0, n = count; i < n && data.bytes[i]; i++)
		data.out[i] = CURVE(data.x[i]);
}

WIDE FRAME static void scalar_float_mended(void)
{
	for (size_t i = 0, n = count * sizeof(float) / sizeof(wide); i < n; i++)
		((wide *)data.out)[i] = CURVE(((wide *)data.x)[i]);
}

FRAME static void narrow_vectors(void)
{
	for (size_t i = 0, n = count * sizeof(float) / sizeof(narrow); i < n; i++)
		((narrow *)data.out)[i] = ((narrow *)data.x)[i] / ((narrow *)data.y)[i];
}

WIDE FRAME static void narrow_vectors_mended(void)
{
	for (size_t i = 0, n = count * sizeof(float) / sizeof(wide); i < n; i++)
		((wide *)data.out)[i] = ((wide *)data.x)[i] / ((wide *)data.y)[i];
}

FRAME static void serial_accumulator(void)
{
	float sum = 0;

	for (size_t i = 0, n = count; i < n; i++)
		sum += data.x[i]; /* the one accumulator */
	float_sink = sum;
}

WIDE FRAME static void serial_accumulator_mended(void)
{
	wide a = {}, b = {}, c = {}, d = {};

	for (wide *x = (wide *)data.x, *end = (wide *)(data.x + count); x < end; x += 4) {
		a += x[0];
		b += x[1];
		c += x[2];
		d += x[3];
	}
	*(wide *)data.out = a + b + c + d;
}

#define HASH_STEP(hash, byte) (((hash) ^ (byte)) * 0x100000001b3)

FRAME static void dependency_chain(void)
{
	uint64_t hash = 1;

	for (size_t i = 0, n = count; i < n; i++)
		hash = HASH_STEP(hash, data.bytes[i]);
	sink = hash;
}

FRAME static void dependency_chain_mended(void)
{
	uint64_t a = 1, b = 2, c = 3, d = 4;

	for (size_t i = 0, n = count; i < n; i += 4) {
		a = HASH_STEP(a, data.bytes[i]);
		b = HASH_STEP(b, data.bytes[i + 1]);
		c = HASH_STEP(c, data.bytes[i + 2]);
		d = HASH_STEP(d, data.bytes[i + 3]);
		__asm__("" : "+r"(a), "+r"(b), "+r"(c), "+r"(d)); /* keeps them out of a vector */
	}
	sink = a ^ b ^ c ^ d;
}

/* Compilers multiply by 31 with a shift and a subtraction. */
FRAME static void dependency_chain_by_shifts(void)
{
	uint32_t hash = 1;

	for (const uint8_t *byte = data.bytes; *byte; byte++)
		hash = hash * 31 + *byte;
	sink = hash;
}

FRAME static void horizontal_reduction(void)
{
	for (size_t i = 0, n = count / 4; i < n; i++) {
		four product = ((four *)data.x)[i] * ((four *)data.y)[i];

		product += __builtin_shufflevector(product, product, 2, 3, 0, 1);
		product += __builtin_shufflevector(product, product, 1, 0, 3, 2);
		data.out[0] += product[0];
	}
}

WIDE FRAME static void horizontal_reduction_mended(void)
{
	const wide *x = (wide *)data.x, *y = (wide *)data.y;
	wide a = {}, b = {}, c = {}, d = {};

	for (size_t i = 0, n = count * sizeof(float) / sizeof(wide); i < n; i += 4) {
		a += x[i] * y[i];
		b += x[i + 1] * y[i + 1];
		c += x[i + 2] * y[i + 2];
		d += x[i + 3] * y[i + 3];
	}
	*(wide *)data.out = a + b + c + d;
}

FRAME static void tas_spin(void)
{
	for (size_t i = 0, n = count; i < n; i++) {
		while (atomic_exchange_explicit(&data.lock, 1, memory_order_acquire))
			continue;
		sink = i;
		atomic_store_explicit(&data.lock, 0, memory_order_release);
	}
}

FRAME static void tas_spin_mended(void)
{
	for (size_t i = 0, n = count; i < n; i++) {
		while (atomic_exchange_explicit(&data.lock, 1, memory_order_acquire)) {
			while (atomic_load_explicit(&data.lock, memory_order_relaxed))
				continue;
		}
		sink = i;
		atomic_store(&data.lock, 0); /* an exchange too, on x86-64 */
	}
}

FRAME static void memory_pressure(void)
{
	long sum = 0;

	for (size_t i = 0, n = count; i < n; i++) {
		sum += data.nodes[data.order[data.place + i]].value;
		__asm__("" : "+r"(sum)); /* keeps it out of a vector */
	}
	data.place = (data.place + COUNT) % SCATTERED;
	sink = sum;
}

FRAME static void memory_pressure_mended(void)
{
	long sum = 0;

	for (size_t i = 0, n = count; i < n; i++) {
		sum += data.values[i];
		__asm__("" : "+r"(sum));
	}
	sink = sum;
}

FRAME static void pointer_chase(void)
{
	struct node *node = data.at;
	long sum = 0;

	for (size_t i = 0, n = count; i < n; i++) {
		sum += node->value;
		node = node->next; /* the chase */
	}
	data.at = node;
	sink = sum;
}

WIDE FRAME static void pointer_chase_mended(void)
{
	typedef long longs __attribute__((vector_size(WIDEST), aligned(8)));
	longs sum = {};

	for (size_t i = 0, n = count * sizeof(long) / sizeof(sum); i < n; i++)
		sum += ((longs *)data.values)[i];
	*(longs *)data.out = sum;
}

FRAME static void atomic_counter(void)
{
	for (size_t i = 0, n = count; i < n; i++)
		atomic_fetch_add_explicit(&data.hits, 1, memory_order_relaxed);
}

FRAME static void atomic_counter_mended(void)
{
	static _Thread_local volatile long hits;

	for (size_t i = 0, n = count; i < n; i++)
		hits++;
}

FRAME static void plain_integers(void)
{
	uint64_t state = sink | 1, sum = 0;

	for (size_t i = 0, n = count; i < n; i++) {
		state ^= state << 13;
		state ^= state >> 7;
		sum += state + i * i;
	}
	sink = sum;
}

/* One cycle through all the nodes, in an order that no prefetcher can guess. */
static void shuffle_nodes(void)
{
	uint32_t at = 0;

	REQUIRE(data.nodes = calloc(SCATTERED, sizeof(*data.nodes)));
	REQUIRE(data.order = calloc(SCATTERED, sizeof(*data.order)));
	for (size_t i = 0; i < SCATTERED; i++) {
		data.order[i] = (at * 1664525 + 1013904223) % SCATTERED;
		data.nodes[at].next = &data.nodes[data.order[i]];
		at = data.order[i];
	}
	data.at = data.nodes;
}

#define NAMED(function)             \
	{                           \
#function, function \
	}
#define TWINS(function) NAMED(function), NAMED(function##_mended)

static const struct {
	const char *name;
	void (*run)(void);
} functions[] = {
	TWINS(scalar_float),
	TWINS(narrow_vectors),
	TWINS(serial_accumulator),
	TWINS(dependency_chain),
	TWINS(horizontal_reduction),
	TWINS(tas_spin),
	TWINS(memory_pressure),
	TWINS(pointer_chase),
	TWINS(atomic_counter),
	NAMED(plain_integers),
	NAMED(dependency_chain_by_shifts),
};

static int is_wanted(int argc, char **argv, const char *name)
{
	for (int i = 2; i < argc; i++) {
		if (!strcmp(argv[i], name))
			return 1;
	}
	return argc <= 2;
}

int main(int argc, char **argv)
{
	for (size_t i = 0; i < COUNT; i++) {
		data.x[i] = data.y[i] = (float)i + 1;
		data.bytes[i] = i + 1 < COUNT ? i | 1 : 0;
	}
	shuffle_nodes();
	for (size_t i = 0; i < sizeof(functions) / sizeof(functions[0]); i++) {
		if (!is_wanted(argc, argv, functions[i].name))
			continue;
		for_cpu_seconds(number_argument(argc, argv, 1, 0.1)) {
			for (int round = 0; round < ROUNDS; round++)
				functions[i].run();
		}
	}
	return 0;
}
