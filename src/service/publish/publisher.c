/*
 * A plain publisher sends each message of a source queue to whoever subscribes at that time. A step
 * sends its frames before the cursor's move commits, so a crash may repeat frames but skips none.
 */
#include "core/compat.h"

#include "json/json.h"
#include "message/frame.h"
#include "net/socket/pub_socket.h"
#include "qtm/process.h"
#include "service/common/reader.h"

/* How soon to look again while a subscriber is catching up. */
#define CONGESTION_MS 2

typedef struct Publisher
{
	Reader reader;
	PubSocket *socket;
} Publisher;

static void
stop(Service *service)
{
	Publisher *publisher = (Publisher *) service;

	if (publisher->socket != NULL)
		pub_socket_release(publisher->socket);
	publisher->socket = NULL;
}

/* Subscribers stay connected through a pause, and through any change but that of the url. */
static void
start(Service *service, Jsonb *options)
{
	Publisher *publisher = (Publisher *) service;
	const char *url = json_get_text(options, "url");

	reader_start(service, options);
	if (publisher->socket != NULL && strcmp(pub_socket_url(publisher->socket), url) == 0)
		return;
	stop(service);
	publisher->socket = pub_socket_acquire(url);
}

static StepResult
step(Service *service)
{
	Publisher *publisher = (Publisher *) service;
	List *frames = NIL;
	ListCell *cell;
	Message message;
	Batch batch;

	if (pub_socket_is_congested(publisher->socket))
	{
		service_wake_in(service, CONGESTION_MS);
		return STEP_IDLE;
	}
	if (!batch_begin(&batch, &publisher->reader))
		return STEP_LOCKED;

	/*
	 * All frames are made before any is sent. Otherwise a bad message would make each retry send
	 * the earlier ones again.
	 */
	while (batch_has_next(&batch))
	{
		batch_take(&batch, &message);
		frames = lappend(frames, frame_for_subscribers(batch.source->def->name, &message,
													   batch.delivered_before + batch.delivered));
	}

	if (frames != NIL)
		process_secure_commits(batch.scan.watermark.commit_lsn);

	/* The cursor's move takes effect only at commit, after the frames have gone. */
	StepResult result = batch_end(&batch);

	foreach(cell, frames)
	{
		StringInfo frame = lfirst(cell);

		pub_socket_send(publisher->socket, frame->data, frame->len);
	}
	process_commit_lazily();
	return result;
}

SERVICE_KIND(publisher_kind) = {
	.name = "publisher",
	.size = sizeof(Publisher),
	.start = start,
	.step = step,
	.recover = reader_recover,
	.stop = stop,
};
