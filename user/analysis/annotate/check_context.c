#include "analysis/annotate/check_context.h"

void evidence_add(const struct check_context *context, struct evidence *evidence, uint32_t index,
		  bool can_be_cited)
{
	const double *heat = context->hot->heat;

	evidence->share += heat[index] / context->total;
	if (can_be_cited && (!evidence->has_hottest || heat[index] > heat[evidence->hottest])) {
		evidence->hottest = index;
		evidence->has_hottest = true;
	}
}

void check_report(const struct check_context *context, const char *id, struct evidence evidence,
		  double threshold, const char *remedy, const char *format, ...)
{
	AUTO_FREE char *rest = FORMAT_ARGUMENTS(format);
	double share = MIN(evidence.share, 1);
	char *text = xasprintf("%s of the samples (threshold %.0f%%) %s", share_text(share).text,
			       100 * threshold, rest);

	vector_push(&context->findings->list,
		    (struct finding){ id, evidence.hottest, share, text, remedy });
}

void check_note_unfollowed_loops(const struct check_context *context, const char *id)
{
	if (context->has_unfollowed_loops)
		advice_skip(&context->findings->unchecked, id,
			    "the hot loops are too large or too many for their data flow to be "
			    "followed");
}

static bool has_feature(const char *features, const char *name)
{
	AUTO_FREE char *all = xasprintf(" %s ", features);
	AUTO_FREE char *one = xasprintf(" %s ", name);

	return strstr(all, one);
}

/* The features do not tell the length of SVE's vectors, so arm64 is judged by NEON. */
unsigned int check_widest_vectors(const struct check_context *context, bool floating)
{
	const char *features = context->hot->facts.cpu_features;

	if (!features)
		return 0;
	if (has_feature(features, floating ? "avx512f" : "avx512bw"))
		return 64;
	return has_feature(features, floating ? "avx" : "avx2") ? 32 : 16;
}
