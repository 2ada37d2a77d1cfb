#include "analysis/common/function_roles.h"

#include <ctype.h>

#include "base/memory.h"
#include "base/text.h"

static bool is_one_of(const char *const *words, const char *start, size_t length)
{
	for (; *words; words++) {
		if (strlen(*words) == length && !strncasecmp(*words, start, length))
			return true;
	}
	return false;
}

const char *name_after_prefix(const char *const *prefixes, const char *text)
{
	for (; *prefixes; prefixes++) {
		if (text_starts_with(text, *prefixes))
			return text + strlen(*prefixes);
	}
	return NULL;
}

bool name_is_allocator(const char *name)
{
	static const char *const families[] = {
		"operator new", "operator delete", "runtime.mallocgc", "tcmalloc::",
		"__rust_alloc", "__rust_dealloc",  "__rust_realloc",   NULL,
	};
	static const char *const library_prefixes[] = {
		"__GI___libc_", "__libc_", "_int_", "je_", "_rjem_", "tc_", "mi_", NULL,
	};
	static const char *const calls[] = {
		"malloc",	  "calloc",	   "realloc", "reallocarray",	    "free",
		"cfree",	  "memalign",	   "mallocx", "malloc_consolidate", "sdallocx",
		"posix_memalign", "aligned_alloc", NULL,
	};
	const char *call = name_after_prefix(library_prefixes, name) ?: name;

	return name_after_prefix(families, name) ||
	       (islower((unsigned char)*call) && is_one_of(calls, call, strcspn(call, "@(")));
}

/* A word is a run of letters, which a capital after a small letter also ends. */
static size_t word_length(const char *text)
{
	size_t length = 0;

	while (isupper((unsigned char)text[length]))
		length++;
	while (islower((unsigned char)text[length]))
		length++;
	return length;
}

bool name_is_lock(const char *name)
{
	static const char *const words[] = {
		"lock",	 "unlock", "trylock",  "rdlock", "wrlock",    "rlock", "runlock", "mutex",
		"futex", "spin",   "spinlock", "rwlock", "procyield", "rwsem", NULL,
	};

	/* A timer charges all that ran with interrupts off to the call that turns them on again. */
	if (strstr(name, "unlock_irq") || strstr(name, "rcu_read_") || *name == '[')
		return false;
	/* The types in a template's arguments say nothing of what the function does. */
	for (int depth = 0; *name; name += MAX(word_length(name), 1)) {
		depth += (*name == '<') - (*name == '>');
		if (depth <= 0 && is_one_of(words, name, word_length(name)))
			return true;
	}
	return false;
}
