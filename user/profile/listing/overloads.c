#include "profile/listing/overloads.h"

#include "base/text.h"
#include "binary/symbols/signatures.h"

#define MOST_SUGGESTIONS 5

/* Where the name starts, after any return type; NULL if the signature is of another. */
static const char *find_name(const char *signature, const char *name)
{
	size_t length = strlen(name);
	int depth = 0;

	for (const char *next = signature; length && *next; next++) {
		if (!depth && (next == signature || strchr(" *&", next[-1])) &&
		    text_starts_with(next, name) && next[length] == '(')
			return next;
		depth += (*next == '<' || *next == '(') - (*next == '>' || *next == ')');
	}
	return NULL;
}

bool overload_is_of(const char *signature, const char *name)
{
	return find_name(signature, name);
}

static bool is_same_but_for_spaces(const char *a, const char *b)
{
	for (;; a++, b++) {
		a += strspn(a, " ");
		b += strspn(b, " ");
		if (*a != *b || !*a)
			return *a == *b;
	}
}

static char *signatures_of_matches(const struct profile *profile, const bool *matches)
{
	AUTO_FREE VECTOR(const char *) symbols = {};

	for (uint32_t id = 0; id < interner_count(&profile->functions); id++) {
		if (matches[id])
			vector_push(&symbols,
				    profile_string(profile,
						   profile_function(profile, id)->system_name));
	}
	return signatures_of(symbols.items, symbols.count);
}

struct error *overloads_narrow(const struct profile *profile, const char *signature, bool *matches)
{
	AUTO_FREE char *lines = signatures_of_matches(profile, matches);
	AUTO_FREE char *others = xstrdup("");
	size_t count = interner_count(&profile->functions), other_count = 0;
	AUTO_FREE bool *is_meant = xcalloc(count + 1, sizeof(*is_meant));
	char *rest = lines;
	bool is_found = false;

	if (!lines)
		return error_advise(error_create("cannot read the parameter lists of the symbols"),
				    "Give the mangled name, or the name alone.");
	for (uint32_t id = 0; id < count; id++) {
		const char *own = matches[id] ? strsep(&rest, "\n") : NULL;
		const char *name = profile_function_name(profile, id);
		const char *from_name = own ? find_name(own, name) : NULL;

		if (!from_name)
			continue;
		is_meant[id] = is_same_but_for_spaces(signature, own) ||
			       is_same_but_for_spaces(signature, from_name);
		is_found |= is_meant[id];
		if (!strstr(others, own) && other_count++ < MOST_SUGGESTIONS)
			text_append(&others, "%s%s", *others ? "; " : "", own);
	}
	if (is_found)
		memcpy(matches, is_meant, count * sizeof(*matches));
	else if (other_count)
		return error_advise(error_create("the profile has no function %s", signature),
				    "Did you mean: %s?", others);
	return NULL;
}
