#include "harness.h"

#include <ctype.h>

#include "base/files.h"

#define MAX_SEED_BYTES 65536

int LLVMFuzzerInitialize(int *count, char ***arguments);
int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);
const char *__asan_default_options(void);

/* A run frees little, and memory that is reused soon costs no page faults. */
const char *__asan_default_options(void)
{
	return "quarantine_size_mb=16:malloc_context_size=8:handle_abort=1";
}

int LLVMFuzzerInitialize(int *count, char ***arguments)
{
	(void)count, (void)arguments;
	/* Outside a test, cmocka says which assertion failed only with this. */
	setenv("CMOCKA_TEST_ABORT", "1", 1);
	if (getenv("FUZZ_SEEDS")) {
		fuzz_write_seeds();
		exit(EXIT_SUCCESS);
	}
	return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
	fuzz_one(cursor_over(bytes, size));
	return 0;
}

struct cursor input_take_part(struct cursor *input)
{
	const uint8_t *end = memmem(input->next, input->left, PART_BREAK, strlen(PART_BREAK));
	struct cursor part = cursor_split(input, end ? (size_t)(end - input->next) : input->left);

	cursor_take(input, end ? strlen(PART_BREAK) : 0);
	return part;
}

char *input_text(struct cursor input)
{
	return strndup((const char *)input.next, input.left);
}

FILE *seed_create(void)
{
	static unsigned int count;
	AUTO_FREE char *path = xasprintf("%s/%04u", getenv("FUZZ_SEEDS"), count++);
	FILE *seed = fopen(path, "we");

	assert_non_null(seed);
	return seed;
}

static void write_bytes(FILE *seed, struct cursor bytes)
{
	if (bytes.left)
		fwrite(bytes.next, 1, bytes.left, seed);
}

void seed_write_part(FILE *seed, struct cursor part)
{
	write_bytes(seed, part);
	fputs(PART_BREAK, seed);
}

void seed_add(struct cursor head, struct cursor body)
{
	AUTO_FCLOSE FILE *seed = seed_create();

	write_bytes(seed, head);
	write_bytes(seed, body);
}

void seed_add_file(struct cursor head, const char *path)
{
	AUTO_CLOSE int fd = file_open_regular(path);
	AUTO_FREE char *bytes = xcalloc(MAX_SEED_BYTES, 1);
	ssize_t size = read(fd, bytes, MAX_SEED_BYTES);

	assert_in_range(size, 1, MAX_SEED_BYTES - 1);
	seed_add(head, cursor_over(bytes, size));
}

/* `*text` is just past a backslash. */
static char take_escape(char **text)
{
	static const char letters[] = "nrt", meanings[] = "\n\r\t";
	const char *letter = strchr(letters, **text);

	if (**text == 'x')
		return (char)strtoul(*text + 1, text, 16);
	if (isdigit((unsigned char)**text))
		return (char)strtoul(*text, text, 8);
	++*text;
	return (char)(letter ? meanings[letter - letters] : (*text)[-1]);
}

void seed_add_literals(struct cursor head, const char *path)
{
	AUTO_FREE char *source = file_read_text("%s", path);

	assert_non_null(source);
	for (char *next = source; (next = strchr(next, '"'));) {
		char *start = ++next, *end = start;

		while (*next && *next != '"') {
			char character = *next++;

			*end++ = (char)(character == '\\' ? take_escape(&next) : character);
		}
		next += !!*next;
		seed_add(head, cursor_over(start, end - start));
	}
}
