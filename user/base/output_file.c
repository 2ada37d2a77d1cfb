#include "base/output_file.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>

#include "base/text.h"

struct destination {
	char *path; /* with symlinks followed; NULL for what is written in place */
	char *temporary;
	int temporary_fd;
};

static void destination_deinit(struct destination *destination)
{
	int saved = errno;

	if (destination->temporary)
		unlink(destination->temporary);
	cleanup_close(&destination->temporary_fd);
	free(destination->temporary);
	free(destination->path);
	errno = saved;
}

static struct error *cannot_write(const char *path)
{
	int saved = errno;
	struct error *error =
		error_advise(error_create("cannot write %s: %m", path), "Choose another place.");

	errno = saved;
	return error;
}

static mode_t usual_mode(void)
{
	mode_t mask = umask(0);

	umask(mask);
	return 0666 & ~mask;
}

static bool create_temporary(struct destination *destination, mode_t mode)
{
	int folder_length = (int)(text_basename(destination->path) - destination->path);
	AUTO_FREE char *temporary =
		xasprintf("%.*s.bpfprof-XXXXXX", folder_length, destination->path);

	destination->temporary_fd = mkostemp(temporary, O_CLOEXEC);
	if (destination->temporary_fd < 0)
		return false;
	destination->temporary = TAKE(temporary);
	fchmod(destination->temporary_fd, mode);
	return true;
}

static char *path_of(int fd)
{
	AUTO_FREE char *link = xasprintf("/proc/self/fd/%d", fd);

	return realpath(link, NULL);
}

/* Only creating the file that a dangling symlink names makes the kernel say where that is. */
static char *path_of_absent(const char *path)
{
	struct stat status;

	if (lstat(path, &status))
		return xstrdup(path);

	AUTO_CLOSE int fd =
		open(path, O_WRONLY | O_CREAT | O_NONBLOCK | O_NOCTTY | O_CLOEXEC, 0600);
	char *target = fd < 0 ? NULL : path_of(fd);

	if (target && !fstat(fd, &status) && S_ISREG(status.st_mode) && !status.st_size)
		unlink(target);
	return target;
}

/* The kernel follows the symlinks, so that its guards on those in /tmp apply. */
static bool destination_init(struct destination *destination, const char *path)
{
	AUTO_CLOSE int existing = open(path, O_PATH | O_CLOEXEC);
	struct stat status;

	if (existing < 0) {
		if (errno != ENOENT || !*path)
			return false;
		destination->path = path_of_absent(path);
		return destination->path && create_temporary(destination, usual_mode());
	}
	if (fstat(existing, &status) || access(path, W_OK))
		return false;
	if (!S_ISREG(status.st_mode)) {
		errno = EISDIR;
		return !S_ISDIR(status.st_mode);
	}
	destination->path = path_of(existing);
	return !destination->path || create_temporary(destination, status.st_mode & 0777);
}

struct error *output_file_check(const char *path)
{
	CLEANUP(destination_deinit) struct destination destination = { .temporary_fd = -1 };

	return !strcmp(path, "-") || destination_init(&destination, path) ? NULL :
									    cannot_write(path);
}

/* NULL for what is written in place, or cannot be written. */
static char *final_path_of(const char *path)
{
	CLEANUP(destination_deinit) struct destination destination = { .temporary_fd = -1 };

	if (!strcmp(path, "-") || !destination_init(&destination, path) || !destination.temporary)
		return NULL;

	AUTO_FREE char *temporary = path_of(destination.temporary_fd);

	return temporary ? xasprintf("%.*s%s", (int)(text_basename(temporary) - temporary),
				     temporary, text_basename(destination.path)) :
			   NULL;
}

bool output_files_collide(const char *first, const char *second)
{
	AUTO_FREE char *one = final_path_of(first);
	AUTO_FREE char *other = final_path_of(second);

	return one && other && !strcmp(one, other);
}

bool output_file_is_terminal(const char *path)
{
	struct stat status;

	if (!strcmp(path, "-"))
		return isatty(STDOUT_FILENO);
	if (stat(path, &status) || !S_ISCHR(status.st_mode))
		return false;

	AUTO_CLOSE int fd = open(path, O_WRONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);

	return fd >= 0 && isatty(fd);
}

static struct error *write_stream(FILE *stream, const char *name, output_writer *writer,
				  const void *context)
{
	if (!stream)
		return cannot_write(name);
	TRY(writer(stream, context));
	return fflush(stream) || ferror(stream) ? cannot_write(name) : NULL;
}

struct error *output_file_write(const char *path, output_writer *writer, const void *context)
{
	CLEANUP(destination_deinit) struct destination destination = { .temporary_fd = -1 };

	if (!strcmp(path, "-"))
		return write_stream(stdout, "the output", writer, context);
	if (!destination_init(&destination, path))
		return cannot_write(path);

	AUTO_FCLOSE FILE *stream = destination.temporary ?
					   fdopen(take_fd(&destination.temporary_fd), "w") :
					   fopen(path, "we");

	TRY(write_stream(stream, path, writer, context));
	if (!destination.temporary)
		return NULL;
	if (fclose(TAKE(stream)) || rename(destination.temporary, destination.path))
		return cannot_write(path);
	free(TAKE(destination.temporary));
	return NULL;
}

struct error *output_file_allow_closed_pipe(struct error *error)
{
	if (!error || errno != EPIPE)
		return error;
	error_destroy(error);
	errno = 0;
	return NULL;
}

struct error *output_file_show(const char *path, output_writer *writer, const void *context)
{
	return output_file_allow_closed_pipe(output_file_write(path, writer, context));
}
