/* turn() takes a number's bits as turns, left or right, so each number has a stack of its own. */
#pragma once

#include "chain.h"

enum {
	TURNS = 15
};

/* Whoever includes this defines it. It is called at the end of each path. */
static void arrive(void);
static void left(unsigned int path, int turns);
static void right(unsigned int path, int turns);

static inline __attribute__((always_inline)) void turn(unsigned int path, int turns)
{
	if (!turns)
		arrive();
	else if (path & 1)
		left(path >> 1, turns - 1);
	else
		right(path >> 1, turns - 1);
	KEEP_FRAME();
}

static FRAME void left(unsigned int path, int turns)
{
	turn(path, turns);
}

static FRAME void right(unsigned int path, int turns)
{
	turn(path, turns);
}
