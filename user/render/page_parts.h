/* What the SVG and the HTML page are both put together from. */
#pragma once

#include <stdio.h>

/* Makes `name` a string that holds a file of this folder. The Makefile lists the dependency. */
#define EMBED(name, file)                                     \
	__asm__(".pushsection .rodata\n" #name ":\n"          \
		".incbin \"user/render/" file "\"\n.byte 0\n" \
		".popsection");                               \
	extern const char name[] /* NOLINT(bugprone-macro-parentheses) */

/* Writes printable UTF-8 as the text of an element or of a quoted attribute. */
void markup_write_text(FILE *stream, const char *text, size_t size);
