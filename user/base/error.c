#include "base/error.h"

static struct error *error_adopt(char *cause, bool usage)
{
	struct error *error = xcalloc(1, sizeof(*error));

	error->cause = cause;
	error->usage = usage;
	return error;
}

struct error *error_create(const char *format, ...)
{
	return error_adopt(FORMAT_ARGUMENTS(format), false);
}

struct error *error_usage(const char *format, ...)
{
	return error_adopt(FORMAT_ARGUMENTS(format), true);
}

struct error *error_advise(struct error *error, const char *format, ...)
{
	free(error->remedy);
	error->remedy = FORMAT_ARGUMENTS(format);
	return error;
}

struct error *error_wrap(struct error *error, const char *format, ...)
{
	AUTO_FREE char *context = FORMAT_ARGUMENTS(format);
	AUTO_FREE char *cause = error->cause;

	error->cause = xasprintf("%s: %s", context, cause);
	return error;
}

void error_destroy(struct error *error)
{
	if (!error)
		return;
	free(error->cause);
	free(error->remedy);
	free(error);
}
