/* Where the samples of one or more windows went. */
#pragma once

#include <jansson.h>

#include "capture/recorder/recorder.h"

/* All zeroes is empty. Amounts are samples or, if `is_time`, microseconds. */
struct account {
	char *event;
	bool is_time;
	double kept;
	double complete;
	double kernel_only; /* whole, with no user part: kernel threads, and exec or exit */
	double lost;
	json_t *cut_reasons, *loss_reasons; /* an amount for each */
	uint64_t copied;
	uint64_t duration_ns;
	json_t *tasks; /* NULL unless they were asked for */
};

#define AUTO_ACCOUNT CLEANUP(account_deinit) struct account

void account_deinit(struct account *account);

void account_add(struct account *account, const struct recording *recording);
void account_list_tasks(struct account *account, const struct profile *profile);
/* For whole and cut samples that were added, and then could not be kept. */
void account_move_to_lost(struct account *account, const struct profile *profile,
			  const char *reason);
