/* unstarted URL SECRET: takes several messages at once, starts the first, and closes. */
#include <dbqueue.h>

int
main(int argc, char **argv)
{
	if (argc != 3)
		return 2;

	dbqueue_socket_options options = {.name = "brief", .secret = argv[2], .tasks = 3};
	dbqueue_worker *worker = dbqueue_worker_open(argv[1], &options, NULL);
	const dbqueue_message *message;
	bool is_started =
		worker != NULL && dbqueue_worker_next(worker, DBQUEUE_FOREVER, &message, NULL) == 1;

	dbqueue_worker_close(worker);
	return is_started ? 0 : 1;
}
