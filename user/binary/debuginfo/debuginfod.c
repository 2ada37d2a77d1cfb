#include "binary/debuginfo/debuginfod.h"

#include <elfutils/debuginfod.h>
#include <errno.h>
#include <fnmatch.h>
#include <glob.h>
#include <setjmp.h>

#include "base/clock.h"
#include "base/library.h"
#include "base/text.h"

#define DEFAULT_TIMEOUT_SECONDS 3
/* The library takes a longer one for an error of ours. */
#define LONGEST_BUILD_ID 128

struct debuginfod {
	struct heartbeat heartbeat;
	bool off;
	debuginfod_client *client;
	__typeof__(debuginfod_find_debuginfo) *find;
	__typeof__(debuginfod_get_url) *answering_url;

	uint64_t timeout_seconds;
	long progress;
	uint64_t progress_time;
	jmp_buf give_up;
};

/* The library's callback has no context of its own until a function of the library is called. */
static __typeof__(debuginfod_get_user_data) *get_user_data;

struct debuginfod *debuginfod_create(struct heartbeat heartbeat)
{
	struct debuginfod *servers = xcalloc(1, sizeof(*servers));
	const char *urls = getenv(DEBUGINFOD_URLS_ENV_VAR) ?: "";
	const char *timeout = getenv(DEBUGINFOD_TIMEOUT_ENV_VAR) ?: "";

	servers->heartbeat = heartbeat;
	servers->off = !urls[strspn(urls, " ")];
	if (!text_to_u64(timeout, 10, &servers->timeout_seconds) || !servers->timeout_seconds)
		servers->timeout_seconds = DEFAULT_TIMEOUT_SECONDS;
	return servers;
}

static int watch_progress(debuginfod_client *client, long done, long total)
{
	struct debuginfod *servers = get_user_data(client);

	(void)total;
	/* Until a server answers, `done` counts the library's own rounds of waiting. */
	if (servers->answering_url(client) && done != servers->progress) {
		servers->progress = done;
		servers->progress_time = clock_now();
	}
	servers->heartbeat.beat(servers->heartbeat.context);
	/* Told to stop, the library would cache "no such file", and later runs would not ask. */
	if ((clock_now() - servers->progress_time) / SECOND >= servers->timeout_seconds)
		longjmp(servers->give_up, 1);
	return 0;
}

/* Linking it would bring curl and thirty other libraries into every run. */
static struct error *load_library(struct debuginfod *servers)
{
	void *library = dlopen(DEBUGINFOD_SONAME, RTLD_LAZY);

	get_user_data = library ? LIBRARY_FUNCTION(library, debuginfod_get_user_data) : NULL;
	if (!get_user_data)
		return error_advise(error_create("%s", dlerror()), "Install libdebuginfod1.");
	servers->find = LIBRARY_FUNCTION(library, debuginfod_find_debuginfo);
	servers->answering_url = LIBRARY_FUNCTION(library, debuginfod_get_url);
	servers->client = LIBRARY_FUNCTION(library, debuginfod_begin)();
	if (!servers->client)
		return error_create("its client did not start");
	LIBRARY_FUNCTION(library, debuginfod_set_user_data)(servers->client, servers);
	LIBRARY_FUNCTION(library, debuginfod_set_progressfn)(servers->client, watch_progress);
	return NULL;
}

/* The library's cleaning of its cache passes over such files, so they would stay for ever. */
static void remove_unfinished_download(const char *build_id)
{
	AUTO_FREE char *pattern = xasprintf("*/%s/debuginfo.??????", build_id);
	CLEANUP(globfree) glob_t links = {};

	glob("/proc/self/fd/*", 0, NULL, &links);
	for (size_t i = 0; i < links.gl_pathc; i++) {
		AUTO_FREE char *path = realpath(links.gl_pathv[i], NULL);

		if (path && !fnmatch(pattern, path, 0))
			unlink(path);
	}
}

/* A client that was left in mid-call is never touched again. */
static int find_in_time(struct debuginfod *servers, const char *build_id)
{
	servers->progress = 0;
	servers->progress_time = clock_now();
	if (!setjmp(servers->give_up))
		return servers->find(servers->client, (const unsigned char *)build_id, 0, NULL);
	servers->client = NULL;
	remove_unfinished_download(build_id);
	return -ETIME;
}

static struct error *ask(struct debuginfod *servers, const char *build_id, int *fd)
{
	if (!servers->client)
		TRY(load_library(servers));

	int result = find_in_time(servers, build_id);

	*fd = MAX(result, -1);
	if (result == -ETIME)
		return error_advise(error_create("no answer in %lu s", servers->timeout_seconds),
				    "Unset DEBUGINFOD_URLS, or raise DEBUGINFOD_TIMEOUT.");
	/* EFBIG is for a file over DEBUGINFOD_MAXSIZE, and says nothing of the next. */
	if (result < 0 && result != -ENOENT && result != -EFBIG)
		return error_advise(error_create("%s", strerror(-result)),
				    "Check DEBUGINFOD_URLS.");
	return NULL;
}

struct error *debuginfod_fetch(struct debuginfod *servers, const char *build_id, int *fd)
{
	*fd = -1;
	if (servers->off || !*build_id || strlen(build_id) > LONGEST_BUILD_ID)
		return NULL;

	struct error *error = ask(servers, build_id, fd);

	servers->off = error;
	return error;
}
