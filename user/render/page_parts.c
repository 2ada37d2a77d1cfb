#include "render/page_parts.h"

void markup_write_text(FILE *stream, const char *text, size_t size)
{
	static const char *const entities[256] = {
		['<'] = "&lt;", ['>'] = "&gt;", ['&'] = "&amp;", ['"'] = "&quot;", ['\''] = "&#39;",
	};

	for (size_t i = 0; i < size; i++) {
		const char *entity = entities[(unsigned char)text[i]];

		if (entity)
			fputs_unlocked(entity, stream);
		else
			fputc_unlocked(text[i], stream);
	}
}
