/*
 * Picks among the functions of one name by a signature, as in "float ns::sum<float>(float*, int)".
 */
#pragma once

#include "profile/model/profile.h"

/* Whether the signature is `name` with a parameter list, and perhaps a return type. */
bool overload_is_of(const char *signature, const char *name);

/*
 * `matches` marks, by id, the functions that the signature is of. This unmarks those with other
 * parameters, and fails if none is left. Where no symbol tells its parameters, as in C, all stay.
 */
struct error *overloads_narrow(const struct profile *profile, const char *signature, bool *matches);
