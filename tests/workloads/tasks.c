/* Threads and processes that come and go. */
#include <pthread.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "chain.h"
#include "scenario.h"

#define WORKER(name)                                \
	static FRAME void *name(void *seconds)      \
	{                                           \
		for_cpu_seconds(*(double *)seconds) \
			outer();                    \
		return NULL;                        \
	}

WORKER(in_main)
WORKER(in_thread)
WORKER(in_child)
WORKER(in_late_thread)
WORKER(in_late_child)

static pthread_t start_thread(void *(*worker)(void *), void *argument)
{
	pthread_t thread;

	REQUIRE(!pthread_create(&thread, NULL, worker, argument));
	return thread;
}

static void start_child(void *(*worker)(void *), double *seconds)
{
	pid_t child = fork();

	REQUIRE(child >= 0);
	if (!child) {
		worker(seconds);
		_exit(0);
	}
}

static void wait_for_children(void)
{
	while (wait(NULL) > 0)
		continue;
}

/* Takes a number of threads, which share the time and run at once. */
SCENARIO(spread)
{
	int count = atoi(arguments[0]);
	pthread_t threads[count];

	seconds /= count;
	for (int i = 0; i < count; i++)
		threads[i] = start_thread(in_thread, &seconds);
	for (int i = 0; i < count; i++)
		pthread_join(threads[i], NULL);
}

/* Fifty threads and fifty children, one after another, share the time. */
SCENARIO(churn)
{
	seconds /= 100;
	for (int i = 0; i < 50; i++) {
		pthread_join(start_thread(in_thread, &seconds), NULL);
		start_child(in_child, &seconds);
		wait_for_children();
	}
}

static void wait_for_input_to_close(void)
{
	char byte;

	REQUIRE(read(STDIN_FILENO, &byte, 1) == 0);
}

static void *waiting_thread(void *seconds)
{
	wait_for_input_to_close();
	return in_thread(seconds);
}

static void *waiting_child(void *seconds)
{
	wait_for_input_to_close();
	return in_child(seconds);
}

/* Has a thread and a child at once, and another of each when stdin closes. Then all five work. */
SCENARIO(family)
{
	pthread_t early, late;

	start_child(waiting_child, &seconds);
	early = start_thread(waiting_thread, &seconds);
	wait_for_input_to_close();
	start_child(in_late_child, &seconds);
	late = start_thread(in_late_thread, &seconds);
	in_main(&seconds);
	pthread_join(early, NULL);
	pthread_join(late, NULL);
	wait_for_children();
}

/* The main thread exits when stdin closes, and another works on. */
SCENARIO(headless)
{
	static double lasting_seconds;

	lasting_seconds = seconds;
	start_thread(waiting_thread, &lasting_seconds);
	wait_for_input_to_close();
	pthread_exit(NULL);
}

static void *execute(void *command)
{
	char **words = command;

	REQUIRE(!execv(words[0], words));
	return NULL;
}

/* Takes a command, which a second thread executes, taking over the process's ID. */
SCENARIO(thread_exec)
{
	in_main(&seconds);
	pthread_join(start_thread(execute, arguments), NULL);
}

/* Takes thread names, and works under each in turn. */
SCENARIO(renamed)
{
	for (; *arguments; arguments++) {
		REQUIRE(!prctl(PR_SET_NAME, *arguments));
		in_main(&seconds);
	}
}

int main(int argc, char **argv)
{
	static const struct scenario scenarios[] = {
		{ "spread", spread },
		{ "churn", churn },
		{ "family", family },
		{ "headless", headless },
		{ "thread_exec", thread_exec },
		{ "renamed", renamed },
		{},
	};

	scenario_find(scenarios, argc, argv)->run(number_argument(argc, argv, 2, 0), argv + 3);
	return 0;
}
