/* Every rule of thumb behind a verdict. Shares are fractions. */
#pragma once

/* Statistics. */
#define CONFIDENCE_Z 1.959963984540054 /* 95%, two-sided */
#define FALSE_ALARM_RATE 0.05	       /* for a whole table, not for a row */
#define THIN_RELATIVE_ERROR 0.25       /* a share less sure than this is too thin to believe */
#define DOUBTFUL_MEAN_COUNT 1e5	       /* a stack's; larger bare counts look like periods */

/* report */
#define HOT_SPOT_SHARE 0.20
#define FLAT_SHARE 0.05
#define ALLOCATOR_SHARE 0.05 /* and ahead of every other function */
#define KERNEL_HEAVY_SHARE 0.40
#define KERNEL_SPREAD_SHARE 0.30
#define LOCK_HEAVY_SHARE 0.10
#define FEW_SAMPLES 1000

/* diff */
#define UNEQUAL_LENGTH_RATIO 1.05

/* pictures */
#define FEWEST_TESTED_IN_BOX 10 /* samples, on both sides together, for a test of change */

/* diff --scaling */
#define SCALING_RANKS 15
#define JUMP_RANK_GAIN 3
#define JUMP_SHARE_RATIO 2.0
#define JUMP_SHARE_GAIN 0.03
#define JUMP_NEW_SHARE 0.02
