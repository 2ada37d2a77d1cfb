#include "binary/tables/table_workers.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "base/files.h"
#include "binary/tables/table_supervisor.h"
#include "binary/tables/table_transfer.h"

#define LAST_WAIT_MS 1000

struct started_job {
	uint32_t id;
	bool is_lost; /* no supervisor will report on it */
};

struct table_workers {
	struct table_workers_options options;
	pid_t supervisor; /* 0 when there is none */
	int socket;
	VECTOR(struct started_job) jobs;
	uint64_t cpu_ns;
};

struct table_workers *table_workers_create(struct table_workers_options options)
{
	struct table_workers *workers = xcalloc(1, sizeof(*workers));

	workers->options = options;
	return workers;
}

void table_workers_prepare(struct table_workers *workers)
{
	int ends[2];

	if (workers->supervisor || socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends))
		return;

	AUTO_CLOSE int ours = ends[0];
	AUTO_CLOSE int theirs = ends[1];
	pid_t pid = fork();

	if (!pid)
		table_supervisor_run(theirs, &workers->options);
	if (pid > 0) {
		workers->supervisor = pid;
		workers->socket = take_fd(&ours);
	}
}

/* It ends its workers first, unless one will not die. */
static void stop_supervisor(struct table_workers *workers)
{
	if (!workers->supervisor)
		return;
	shutdown(workers->socket, SHUT_WR);
	TEMP_FAILURE_RETRY(poll(&(struct pollfd){ .fd = workers->socket }, 1, LAST_WAIT_MS));
	kill(workers->supervisor, SIGKILL);
	TEMP_FAILURE_RETRY(waitpid(workers->supervisor, NULL, 0));
	close(workers->socket);
	workers->supervisor = 0;
	/* Now that it has been waited for, the kernel counts all that among our children's time. */
	workers->cpu_ns = 0;
	vector_for_each(job, &workers->jobs)
		job->is_lost = true;
}

void table_workers_destroy(struct table_workers *workers)
{
	if (!workers)
		return;
	stop_supervisor(workers);
	vector_deinit(&workers->jobs);
	free(workers);
}

static bool send_order(struct table_workers *workers, const struct table_job *job)
{
	struct table_order order = { job->id, getpriority(PRIO_PROCESS, 0), job->memory, "" };

	snprintf(order.path, sizeof(order.path), "%s", job->path);
	table_workers_prepare(workers);
	return workers->supervisor &&
	       table_packet_send(
		       workers->socket,
		       &(struct table_packet){ &order, sizeof(order), { job->fd, job->root_fd } });
}

void table_workers_start(struct table_workers *workers, const struct table_job *job)
{
	bool is_sent = send_order(workers, job);

	/* The supervisor may have been killed while it was idle. */
	if (!is_sent) {
		stop_supervisor(workers);
		is_sent = send_order(workers, job);
	}
	vector_push(&workers->jobs, (struct started_job){ job->id, !is_sent });
}

/* Takes the descriptor. */
static struct unwind_table *read_table(int fd)
{
	AUTO_FCLOSE FILE *in = fdopen(fd, "r");

	if (!in) {
		cleanup_close(&fd);
		return NULL;
	}
	return fseek(in, 0, SEEK_SET) ? NULL : table_transfer_read(in, file_stamp_of(fd).size);
}

static bool receive_result(struct table_workers *workers, struct table_result *result)
{
	static const char *const failures[] = {
		[TABLE_OUTCOME_BUILT] = "what was built is not sound",
		[TABLE_OUTCOME_CRASHED] = "the process that built it crashed or ran out of memory",
		[TABLE_OUTCOME_TIMED_OUT] = "building it took too long",
		[TABLE_OUTCOME_NOT_STARTED] = "no confined process could be started to build it",
	};
	struct table_report report;
	struct table_packet packet = { .bytes = &report, .size = sizeof(report) };
	ssize_t size = table_packet_receive(workers->socket, &packet);

	if (size != sizeof(report)) {
		if (size >= 0 || errno != EAGAIN)
			stop_supervisor(workers);
		return false;
	}
	workers->cpu_ns += report.cpu_ns;
	result->id = report.id;
	result->table = read_table(packet.fds[0]);
	result->failure = result->table ? NULL : failures[report.outcome];
	return true;
}

bool table_workers_take(struct table_workers *workers, struct table_result *result)
{
	bool has_report = table_workers_fd(workers) >= 0 && receive_result(workers, result);

	vector_for_each(job, &workers->jobs) {
		if (has_report ? job->id != result->id : !job->is_lost)
			continue;
		if (!has_report)
			*result = (struct table_result){
				job->id, NULL,
				"the process that builds tables was killed, or did not start"
			};
		*job = workers->jobs.items[--workers->jobs.count];
		return true;
	}
	return false;
}

int table_workers_fd(const struct table_workers *workers)
{
	return workers->supervisor && workers->jobs.count ? workers->socket : -1;
}

uint64_t table_workers_cpu_ns(const struct table_workers *workers)
{
	return workers->cpu_ns;
}
