/* Opens the agent's listening socket. */
#pragma once

#include "base/error.h"

/*
 * `text` is HOST:PORT. Refuses any host but loopback unless `may_be_public`. The caller frees
 * `*url`.
 */
struct error *listener_open(const char *text, bool may_be_public, int *fd, char **url);

/* True if an HTTP Host header names this machine's loopback address. */
bool listener_host_is_local(const char *host);
