-- A job's life: enqueuing it once, changing one's mind, and finding out what became of it.

CREATE FUNCTION dbqueue.enqueue_unique(
    queue text,
    unique_key text,
    body jsonb,
    on_conflict text DEFAULT 'skip',
    within interval DEFAULT NULL,
    max_delay interval DEFAULT NULL,
    message_type text DEFAULT NULL,
    subject text DEFAULT NULL,
    id bigint DEFAULT NULL,
    priority integer DEFAULT 0,
    headers jsonb DEFAULT NULL,
    delay interval DEFAULT NULL,
    ttl interval DEFAULT NULL,
    run_at timestamptz DEFAULT NULL,
    OUT msg_id bigint,
    OUT outcome text)
LANGUAGE c AS 'MODULE_PATHNAME', 'dbqueue_enqueue_unique';

COMMENT ON FUNCTION dbqueue.enqueue_unique IS
    'add a message unless one with that unique_key is waiting; says whether it enqueued, skipped or replaced';

CREATE FUNCTION dbqueue.cancel(queue text, id bigint)
RETURNS integer
LANGUAGE c AS 'MODULE_PATHNAME', 'dbqueue_cancel';

COMMENT ON FUNCTION dbqueue.cancel IS
    'remove the messages with that msg_id that are not in flight; returns how many';

CREATE FUNCTION dbqueue.reschedule(queue text, id bigint, run_at timestamptz)
RETURNS integer
LANGUAGE c AS 'MODULE_PATHNAME', 'dbqueue_reschedule';

COMMENT ON FUNCTION dbqueue.reschedule IS
    'give the waiting messages with that msg_id another due time; returns how many';

CREATE FUNCTION dbqueue.complete(queue text, receipt text, result jsonb)
RETURNS boolean
LANGUAGE c AS 'MODULE_PATHNAME', 'dbqueue_complete';

COMMENT ON FUNCTION dbqueue.complete IS
    'acknowledge a leased message, and keep a result in the queue''s history';

CREATE FUNCTION dbqueue.track(queue text, id bigint, wait interval DEFAULT '0')
RETURNS TABLE (msg_no bigint, state text, attempts integer, due timestamptz, last_error text, result jsonb,
               finished_at timestamptz)
LANGUAGE c ROWS 1 AS 'MODULE_PATHNAME', 'dbqueue_track';

COMMENT ON FUNCTION dbqueue.track IS
    'show the state or outcome of the messages with that msg_id, and if asked, wait until they have finished';

CREATE FUNCTION dbqueue.history(
    queue text,
    max_messages integer DEFAULT 100,
    before timestamptz DEFAULT NULL,
    id bigint DEFAULT NULL,
    subject text DEFAULT NULL,
    outcome text DEFAULT NULL)
RETURNS TABLE (
    msg_no bigint, msg_id bigint, msg_type text, msg_subject text, msg_priority integer,
    msg_time timestamptz, msg_sender text, msg_origin text, msg_headers jsonb, msg_due timestamptz,
    msg_expires timestamptz, msg_attempts integer, body jsonb, outcome text, finished_at timestamptz,
    last_error text, result jsonb)
LANGUAGE c ROWS 100 AS 'MODULE_PATHNAME', 'dbqueue_history';

COMMENT ON FUNCTION dbqueue.history IS
    'show the messages that have left the queue, with their outcomes, the newest first';
