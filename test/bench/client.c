/*
 * The receiving end of the workloads "certified" and "burst".
 *
 *   client listen URL SECRET COUNT   fetches and confirms COUNT messages, as the listener "bench"
 *   client subscribe URL COUNT       prints "ready", and then how many of COUNT frames it got
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <nng/nng.h>
#include <nng/protocol/pubsub0/sub.h>
#include <nng/protocol/reqrep0/req.h>

#define NUMBER_KEY "{\"msg_no\":"
#define SILENCE_MS 5000
#define PATIENCE_MS 60000

static void
check(int failure)
{
	if (failure == 0)
		return;
	fprintf(stderr, "client: %s\n", nng_strerror(failure));
	exit(1);
}

/* The reply ends with a zero byte. */
static nng_msg *
ask(nng_socket socket, const char *secret, const char *operation, long long upto)
{
	char request[256];
	int length = snprintf(request, sizeof(request),
						  "{\"op\":\"%s\",\"listener\":\"bench\",\"secret\":\"%.64s\","
						  "\"max\":10000,\"wait_ms\":1000,\"upto\":%lld}",
						  operation, secret, upto);
	nng_msg *reply = NULL;

	check(nng_send(socket, request, length, 0));
	check(nng_recvmsg(socket, &reply, 0));
	check(nng_msg_append(reply, "", 1));
	if (strncmp(nng_msg_body(reply), "{\"error\"", strlen("{\"error\"")) == 0)
	{
		fprintf(stderr, "client: %s\n", (char *) nng_msg_body(reply));
		exit(1);
	}
	return reply;
}

static void
drain(const char *url, const char *secret, long count)
{
	nng_socket socket;
	long long last = 0;

	check(nng_req0_open(&socket));
	check(nng_socket_set_size(socket, NNG_OPT_RECVMAXSZ, 0));
	check(nng_socket_set_ms(socket, NNG_OPT_RECVTIMEO, PATIENCE_MS));
	check(nng_dial(socket, url, NULL, 0));
	while (count > 0)
	{
		nng_msg *reply = ask(socket, secret, "fetch", 0);
		long wanted = count;

		for (char *at = nng_msg_body(reply); (at = strstr(at, NUMBER_KEY)) != NULL; count--)
		{
			long long number = strtoll(at + strlen(NUMBER_KEY), &at, 10);

			check(last != 0 && number != last + 1 ? NNG_EPROTO : 0);
			last = number;
		}
		nng_msg_free(reply);
		check(count == wanted ? NNG_ETIMEDOUT : 0);
		nng_msg_free(ask(socket, secret, "confirm", last));
	}
	check(nng_close(socket));
}

static void
subscribe(const char *url, long count)
{
	nng_socket socket;
	nng_msg *frame;
	long received = 0;

	check(nng_sub0_open(&socket));
	check(nng_socket_set(socket, NNG_OPT_SUB_SUBSCRIBE, "", 0));
	check(nng_socket_set_int(socket, NNG_OPT_RECVBUF, 8192));
	check(nng_socket_set_ms(socket, NNG_OPT_RECVTIMEO, SILENCE_MS));
	check(nng_dial(socket, url, NULL, 0));
	puts("ready");
	fflush(stdout);
	for (; received < count && nng_recvmsg(socket, &frame, 0) == 0; received++)
		nng_msg_free(frame);
	printf("%ld\n", received);
	check(nng_close(socket));
}

int
main(int argc, char **argv)
{
	if (argc == 5 && strcmp(argv[1], "listen") == 0)
		drain(argv[2], argv[3], strtol(argv[4], NULL, 10));
	else if (argc == 4 && strcmp(argv[1], "subscribe") == 0)
		subscribe(argv[2], strtol(argv[3], NULL, 10));
	else
		check(NNG_EINVAL);
	return 0;
}
