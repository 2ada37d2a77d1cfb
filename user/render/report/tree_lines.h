/* Draws the lines before the names of a call tree. A chain of only children is not indented. */
#pragma once

#include "analysis/report/call_tree.h"

/* The members are private. */
struct tree_lines {
	size_t most_levels;
	VECTOR(const struct call_node *) forks;
	char *text;
};

#define AUTO_TREE_LINES CLEANUP(tree_lines_deinit) struct tree_lines

/* Beyond `most_levels` of indentation, the outer levels are shown as a number, as in "+8". */
struct tree_lines tree_lines_create(size_t most_levels);
void tree_lines_deinit(struct tree_lines *lines);

/* Give it every node, in order. The text lasts until the next call. */
const char *tree_lines_next(struct tree_lines *lines, const struct call_node *node);
