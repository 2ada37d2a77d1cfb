/* Finds, for each of many queries, the most similar of 256 stored vectors. */
#include <stdio.h>
#include <stdlib.h>

#define DIMENSIONS 384
#define STORED 256
#define QUERIES 20000

static float stored[STORED][DIMENSIONS];

static void fill_randomly(float *vector)
{
	for (int i = 0; i < DIMENSIONS; i++)
		vector[i] = (float)(random() % 17 - 8);
}

static float similarity(const float *a, const float *b)
{
	float sum = 0;

	for (int i = 0; i < DIMENSIONS; i++)
		sum += a[i] * b[i];
	return sum;
}

static int nearest(const float *query)
{
	float best = similarity(query, stored[0]);
	int winner = 0;

	for (int i = 1; i < STORED; i++) {
		float score = similarity(query, stored[i]);

		if (score > best) {
			best = score;
			winner = i;
		}
	}
	return winner;
}

int main(void)
{
	float query[DIMENSIONS];
	long checksum = 0;

	for (int i = 0; i < STORED; i++)
		fill_randomly(stored[i]);
	for (int i = 0; i < QUERIES; i++) {
		fill_randomly(query);
		checksum += nearest(query);
	}
	printf("checksum %ld\n", checksum);
	return 0;
}
