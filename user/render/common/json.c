#include "render/common/json.h"

#include <inttypes.h>
#include <math.h>

#include "base/text.h"

json_t *json_text(const char *text)
{
	if (!text)
		return json_null();

	AUTO_FREE char *printable = xstrdup(text);

	text_make_printable(printable);
	return json_string(printable);
}

json_t *json_texts(const text_list *texts)
{
	json_t *array = json_array();

	vector_for_each(text, texts)
		json_array_append_new(array, json_text(*text));
	return array;
}

json_t *json_address(uint64_t address)
{
	return json_sprintf("0x%" PRIx64, address);
}

json_t *json_figure(double value)
{
	if (!isfinite(value))
		return json_null();
	if (value == trunc(value) && fabs(value) < 0x1p63)
		return json_integer((json_int_t)value);
	return json_real(value);
}

struct error *json_write(FILE *stream, const void *root)
{
	if (json_dumpf(root, stream, JSON_INDENT(2) | JSON_REAL_PRECISION(15)))
		return error_create("cannot write the output: %m");
	fputc('\n', stream);
	return NULL;
}
