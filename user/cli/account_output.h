/* Tells where the samples went: in words on stderr, and as JSON for --stats. */
#pragma once

#include "capture/account.h"

void account_say(const struct account *account);
struct error *account_write(const struct account *account, const char *path);

/* For --strict. */
struct error *account_check_losses(const struct account *account);
