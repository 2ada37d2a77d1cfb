#include "profile/listing/source_text.h"

#include <sys/fsuid.h>
#include <sys/stat.h>

#include "base/files.h"
#include "base/text.h"

#define MAX_FILES 256
#define MAX_TOTAL_BYTES (64UL << 20)
#define MAX_LINE_BYTES 240
#define MAX_PATH_BYTES 4096

struct source_file {
	char *bytes;
	VECTOR(uint32_t) line_starts;
};

static bool is_named_like_source(const char *path)
{
	static const char endings[] =
		" c h cc cpp cxx c++ hh hpp hxx h++ ipp tpp tcc inl inc def cu m mm s asm rs go "
		"zig d f for f90 f95 f03 f08 adb ads swift nim pas ml hs pyx y l ";
	const char *dot = strrchr(text_basename(path), '.');
	AUTO_FREE char *word = xasprintf(" %s ", dot ? dot + 1 : "");

	/* The headers of C++'s library have no file extension. */
	return dot ? strcasestr(endings, word) != NULL : strstr(path, "/include/") != NULL;
}

/* A symbolic link that is named like source may lead to any file. */
static int open_source(const char *path)
{
	AUTO_FREE char *real = realpath(path, NULL);

	return real && is_named_like_source(real) ? file_open_stored(real) : -1;
}

static int search(const struct source_options *options, const char *path)
{
	int fd = -1;

	vector_for_each(folder, &options->folders) {
		for (const char *ending = path; fd < 0 && ending;
		     ending = strchr(ending + 1, '/')) {
			AUTO_FREE char *moved = xasprintf("%s/%s", *folder, ending);

			fd = strstr(ending, "../") ? -1 : open_source(moved);
		}
	}
	return fd;
}

/* Unless we are root, the two calls change nothing. */
static int open_as_owner(int binary_fd, const char *path)
{
	struct stat owner;

	if (fstat(binary_fd, &owner))
		return -1;

	int group = setfsgid(owner.st_gid), user = setfsuid(owner.st_uid);
	int fd = open_source(path);

	setfsuid(user);
	setfsgid(group);
	return fd;
}

static struct source_file *read_file(struct source_text *text, const char *path)
{
	AUTO_CLOSE int fd = search(text->options, path);

	if (fd < 0)
		fd = open_as_owner(text->binary_fd, path);

	struct file_stamp stamp = file_stamp_of(fd);

	if (fd < 0 || stamp.size > MAX_TOTAL_BYTES - text->bytes_read)
		return NULL;

	struct source_file *file = xcalloc(1, sizeof(*file));

	file->bytes = xcalloc(stamp.size + 1, 1);
	text->bytes_read += stamp.size;
	if (read(fd, file->bytes, stamp.size) > 0)
		vector_push(&file->line_starts, 0);
	for (const char *at = file->bytes; (at = strchr(at, '\n')) && *++at;)
		vector_push(&file->line_starts, at - file->bytes);
	if (!text->newer_file && stamp.modified_ns > file_stamp_of(text->binary_fd).modified_ns &&
	    !text_starts_with(path, "/usr/"))
		text->newer_file = path;
	return file;
}

char *source_text_line(struct source_text *text, const char *path, uint32_t line)
{
	if (text->options->skip || !*path || !line || strlen(path) > MAX_PATH_BYTES)
		return NULL;

	uint32_t id = interner_add(&text->paths, path, strlen(path));

	if (id == text->files.count)
		vector_push(&text->files, id < MAX_FILES ?
						  read_file(text, interner_key(&text->paths, id)) :
						  NULL);

	const struct source_file *file = text->files.items[id];

	if (!file || line > file->line_starts.count)
		return NULL;

	const char *start = file->bytes + file->line_starts.items[line - 1];
	AUTO_FREE char *whole = xasprintf("%.*s", MAX_LINE_BYTES, start);
	char *result = xstrdup(whole + strspn(whole, " \t"));

	result[strcspn(result, "\r\n")] = '\0';
	for (char *tab = result; (tab = strchr(tab, '\t'));)
		*tab = ' ';
	text_make_printable(result);
	return result;
}

struct source_text source_text_make(const struct source_options *options, int binary_fd)
{
	return (struct source_text){ .options = options, .binary_fd = binary_fd };
}

void source_text_deinit(struct source_text *text)
{
	vector_for_each(file, &text->files) {
		if (!*file)
			continue;
		free((*file)->bytes);
		vector_deinit(&(*file)->line_starts);
		free(*file);
	}
	vector_deinit(&text->files);
	interner_deinit(&text->paths);
}
