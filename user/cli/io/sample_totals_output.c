#include "cli/io/sample_totals_output.h"

#include "base/clock.h"
#include "base/figures.h"
#include "base/output_file.h"
#include "capture/recorder/governor.h"
#include "cli/core/messages.h"
#include "profile/model/reasons.h"
#include "render/common/json.h"

#define STRICT_LOSS_SHARE 0.01

enum {
	OPTION_STATS = 0x100,
	OPTION_STRICT,
};

static const struct argp_option flags[] = {
	{ "stats", OPTION_STATS, "FILE", 0, "Write the account of the samples as JSON", 0 },
	{ "strict", OPTION_STRICT, NULL, 0, "Fail if over 1% of samples were lost", 0 },
	{},
};

static error_t parse_option(int key, char *argument, struct argp_state *state)
{
	struct account_options *options = state->input;

	if (key == OPTION_STATS)
		options->stats_path = argument;
	else if (key == OPTION_STRICT)
		options->strict = true;
	else
		return ARGP_ERR_UNKNOWN;
	return 0;
}

const struct argp account_parser = { .options = flags, .parser = parse_option };

struct error *account_options_check(const struct account_options *options,
				    const struct output_options *output)
{
	const char *path = options->stats_path;

	if (!path)
		return NULL;
	vector_for_each(other, &output->paths) {
		if (output_files_collide(path, *other))
			return error_advise(error_usage("--stats and -o both name %s", path),
					    "Give each a file of its own.");
	}
	return output_file_check(path);
}

static struct figure amount_text(const struct account *account, double amount)
{
	struct figure plain;

	snprintf(plain.text, sizeof(plain.text), "%.0f", amount);
	return account->is_time && amount ? seconds_text(amount / 1e6) : plain;
}

static void say_reasons(const struct account *account, const char *fate, json_t *amounts,
			double total)
{
	const char *reason;
	json_t *amount;

	json_object_foreach(amounts, reason, amount)
		say("  %s (%.2f%%) %s: %s", amount_text(account, json_number_value(amount)).text,
		    100 * json_number_value(amount) / total, fate, reason_meaning(reason));
}

void account_say(const struct account *account)
{
	double seconds = (double)account->duration_ns / SECOND;
	const char *unit = account->is_time ? "" : account->kept == 1 ? " sample" : " samples";

	/* Rounded down, so that 100% means all. */
	if (account->kept)
		say("%s%s of %s%s in %.2f s: %g%% whole stacks, %s lost.",
		    amount_text(account, account->kept).text, unit, account->event,
		    account->is_time ? " time" : "", seconds,
		    (int)(10000 * account->complete / account->kept) / 100.0,
		    amount_text(account, account->lost).text);
	else
		say("0 samples of %s in %.2f s: the target hardly %s, or nothing matched it.",
		    account->event, seconds, account->is_time ? "waited" : "ran");
	say_reasons(account, "cut short", account->cut_reasons, account->kept);
	say_reasons(account, "lost", account->loss_reasons, account->kept + account->lost);
}

void account_say_whole(struct account *account, const struct profile *profile)
{
	account_list_tasks(account, profile);
	account_say(account);
	say_notes(profile);
}

static struct error *write_stats(const struct account *account, const char *path)
{
	json_auto_t *root = json_pack(
		"{sI sI sO sO sI sI ss ss sf sf sO*}", "samples", (json_int_t)account->kept,
		"complete", (json_int_t)account->complete, "incomplete", account->cut_reasons,
		"lost", account->loss_reasons, "kernel_only", (json_int_t)account->kernel_only,
		"copied", (json_int_t)account->copied, "event", account->event, "unit",
		account->is_time ? "microseconds" : "samples", "duration_s",
		(double)account->duration_ns / SECOND, "self_cpu_s",
		(double)governor_loader_cpu_ns() / SECOND, "tasks", account->tasks);

	return output_file_write(path, json_write, root);
}

struct error *account_check_losses(double lost, double taken)
{
	if (lost > STRICT_LOSS_SHARE * taken)
		return error_create("over 1%% of the samples were lost, and --strict is set");
	return NULL;
}

struct error *account_conclude(const struct account *account, const struct account_options *options)
{
	if (options->stats_path && account->event)
		TRY(write_stats(account, options->stats_path));
	return options->strict ?
		       account_check_losses(account->lost, account->lost + account->kept) :
		       NULL;
}
