#include "render/report/tree_lines.h"

#include "base/text.h"

struct tree_lines tree_lines_create(size_t most_levels)
{
	return (struct tree_lines){ .most_levels = MAX(most_levels, 1) };
}

void tree_lines_deinit(struct tree_lines *lines)
{
	vector_deinit(&lines->forks);
	free(lines->text);
}

const char *tree_lines_next(struct tree_lines *lines, const struct call_node *node)
{
	while (lines->forks.count && (*vector_last(&lines->forks))->depth >= node->depth)
		lines->forks.count--;
	if (!node->is_sole)
		vector_push(&lines->forks, node);

	size_t count = lines->forks.count, step = lines->most_levels;
	size_t skipped = count ? (count - 1) / step * step : 0;

	free(lines->text);
	lines->text = skipped ? xasprintf("+%zu ", skipped) : xstrdup("");
	for (size_t level = skipped; level < count; level++) {
		const struct call_node *fork = lines->forks.items[level];

		if (fork == node)
			text_append(&lines->text, fork->is_last ? "└ " : "├ ");
		else
			text_append(&lines->text, fork->is_last ? "  " : "│ ");
	}
	return lines->text;
}
