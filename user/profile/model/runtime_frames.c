#include "profile/model/runtime_frames.h"

#include "base/text.h"
#include "profile/model/waits.h"

struct runtime_span runtime_span_of(const struct profile *profile, struct profile_stack stack)
{
	struct runtime_span span = {};

	for (size_t i = 0; i < stack.depth; i++) {
		if (profile_is_of_runtime(profile, stack.locations[i])) {
			span.innermost = span.exists ? span.innermost : i;
			span.outermost = i;
			span.exists = true;
		} else if (span.exists && !span.interpreter) {
			span.interpreter = profile_mapping_of(profile, stack.locations[i])->path;
		}
	}
	return span;
}

size_t stack_owner_index(const struct profile *profile, struct profile_stack stack)
{
	struct runtime_span span = runtime_span_of(profile, stack);

	for (size_t i = 0; i < span.innermost && !wait_state_of_stack(profile, stack); i++) {
		const struct profile_mapping *mapping =
			profile_mapping_of(profile, stack.locations[i]);

		if (mapping->kind != CODE_JIT && mapping->path != span.interpreter)
			return 0;
	}
	return span.innermost;
}

size_t runtime_name_length(const char *name, const char *path)
{
	AUTO_FREE char *ending = xasprintf(" (%s)", text_basename(path));

	return strlen(name) - (text_ends_with(name, ending) ? strlen(ending) : 0);
}
