/* Profiles whose true shares are known. */
#pragma once

#include "profile/model/profile.h"

/* From folded text. */
struct profile *profile_of_text(const char *text);
/* The same, as if cpu-clock had been sampled at that rate for that long. */
struct profile *timed_profile(const char *text, double frequency, double seconds);

/*
 * Draws samples with drand48(). Leaf N is "fN", and has `shares[N]`; the shares sum to 1. Its
 * caller is "even" or "odd", under "main".
 */
struct profile *drawn_profile(const double *shares, size_t count, size_t samples);

/* Shares that fall as 1/N, from `first` on, and sum to `total`. */
void fill_falling_shares(double *shares, size_t first, size_t count, double total);
