/* The grace period, which is timed by SIGALRM. */
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <unistd.h>

#include "cli/grace.h"

#define GRACE_SECONDS 5

/* The last words have a time limit too, because writing to standard error may block. */
#define LAST_WORDS_SECONDS 1

static atomic_int cause;
static void (*_Atomic before_exit)(void);
static atomic_bool is_over;

static void
on_alarm(int number)
{
	(void) number;
	if (!atomic_exchange(&is_over, true))
	{
		alarm(LAST_WORDS_SECONDS);
		before_exit();
	}
	_exit(128 + cause);
}

void
grace_begin(int signal_number, void (*last_words)(void))
{
	struct sigaction action = {.sa_handler = on_alarm, .sa_flags = SA_NODEFER};

	cause = signal_number;
	before_exit = last_words;
	sigaction(SIGALRM, &action, NULL);
	alarm(GRACE_SECONDS);
}
