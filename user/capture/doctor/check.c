#include "capture/doctor/check.h"

struct check *check_conclude(struct check *check, enum check_status status, const char *format, ...)
{
	check->status = status;
	check->detail = FORMAT_ARGUMENTS(format);
	return check;
}

void check_advise(struct check *check, const char *remedy)
{
	check->remedy = xstrdup(remedy);
}

bool check_take_failure(struct check *check, struct error *error)
{
	if (!error)
		return false;
	check->status = CHECK_FAILS;
	check->detail = TAKE(error->cause);
	check->remedy = TAKE(error->remedy);
	error_destroy(error);
	return true;
}
