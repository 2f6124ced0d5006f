-- Putting messages in and taking them out. The C functions check rights themselves.

CREATE FUNCTION dbqueue.enqueue(
    queue text,
    body jsonb,
    message_type text DEFAULT NULL,
    subject text DEFAULT NULL,
    id bigint DEFAULT NULL,
    priority integer DEFAULT 0,
    headers jsonb DEFAULT NULL,
    delay interval DEFAULT NULL,
    ttl interval DEFAULT NULL)
RETURNS bigint
LANGUAGE c AS 'MODULE_PATHNAME', 'dbqueue_enqueue';

COMMENT ON FUNCTION dbqueue.enqueue IS
    'add a message, which exists once the transaction commits; returns its msg_id';

CREATE FUNCTION dbqueue.enqueue_batch(
    queue text,
    bodies jsonb[],
    message_type text DEFAULT NULL,
    subject text DEFAULT NULL,
    priority integer DEFAULT 0,
    headers jsonb DEFAULT NULL,
    delay interval DEFAULT NULL,
    ttl interval DEFAULT NULL)
RETURNS SETOF bigint
LANGUAGE c ROWS 100 AS 'MODULE_PATHNAME', 'dbqueue_enqueue_batch';

COMMENT ON FUNCTION dbqueue.enqueue_batch IS
    'add one message for each body, in order; returns their msg_ids';

CREATE FUNCTION dbqueue.enqueue_at(
    queue text,
    run_at timestamptz,
    body jsonb,
    message_type text DEFAULT NULL,
    subject text DEFAULT NULL,
    id bigint DEFAULT NULL,
    priority integer DEFAULT 0,
    headers jsonb DEFAULT NULL,
    ttl interval DEFAULT NULL)
RETURNS bigint
LANGUAGE c AS 'MODULE_PATHNAME', 'dbqueue_enqueue_at';

COMMENT ON FUNCTION dbqueue.enqueue_at IS
    'add a message that is not handed out before run_at; returns its msg_id';

CREATE FUNCTION dbqueue.dequeue(
    queue text,
    max_messages integer DEFAULT 1,
    wait interval DEFAULT '0',
    subject text DEFAULT NULL,
    id bigint DEFAULT NULL,
    message_type text DEFAULT NULL)
RETURNS SETOF dbqueue.message
LANGUAGE c ROWS 10 AS 'MODULE_PATHNAME', 'dbqueue_dequeue';

COMMENT ON FUNCTION dbqueue.dequeue IS
    'take the next messages; a rollback puts them back in their places';

CREATE FUNCTION dbqueue.browse(
    queue text,
    max_messages integer DEFAULT 100,
    after bigint DEFAULT NULL,
    subject text DEFAULT NULL,
    id bigint DEFAULT NULL,
    message_type text DEFAULT NULL)
RETURNS SETOF dbqueue.message
LANGUAGE c ROWS 100 AS 'MODULE_PATHNAME', 'dbqueue_browse';

COMMENT ON FUNCTION dbqueue.browse IS
    'show messages in the order of msg_no, leased and delayed ones too, and take nothing';

CREATE FUNCTION dbqueue.flush()
RETURNS void
LANGUAGE c AS 'MODULE_PATHNAME', 'dbqueue_flush';

COMMENT ON FUNCTION dbqueue.flush IS
    'number and write this transaction''s messages now, so that it can see them; meant for tests';

-- What the generated functions of a visible queue call.

CREATE FUNCTION dbqueue._enqueue_fields(
    queue regclass,
    subject text,
    id bigint,
    priority integer,
    headers jsonb,
    delay interval,
    ttl interval,
    VARIADIC fields "any")
RETURNS bigint
LANGUAGE c AS 'MODULE_PATHNAME', 'dbqueue_enqueue_fields';

CREATE FUNCTION dbqueue._call_handler()
RETURNS language_handler
LANGUAGE c AS 'MODULE_PATHNAME', 'dbqueue_call_handler';

CREATE TRUSTED LANGUAGE dbqueue HANDLER dbqueue._call_handler;

COMMENT ON LANGUAGE dbqueue IS 'Runs the generated deq_ and qar_ functions of visible queues.';
