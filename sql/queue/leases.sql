-- Leases, for work that is done outside the transaction, and dead letters.

CREATE FUNCTION dbqueue.receive(
    queue text,
    max_messages integer DEFAULT 1,
    lease interval DEFAULT '30 s',
    wait interval DEFAULT '0',
    subject text DEFAULT NULL,
    id bigint DEFAULT NULL,
    message_type text DEFAULT NULL)
RETURNS TABLE (
    msg_no bigint, msg_id bigint, msg_type text, msg_subject text, msg_priority integer,
    msg_time timestamptz, msg_sender text, msg_origin text, msg_headers jsonb, msg_due timestamptz,
    msg_expires timestamptz, msg_attempts integer, body jsonb, receipt text)
LANGUAGE c ROWS 10 AS 'MODULE_PATHNAME', 'dbqueue_receive';

COMMENT ON FUNCTION dbqueue.receive IS
    'Leases the next messages. Each comes back unless its receipt is acknowledged in time.';

CREATE FUNCTION dbqueue.ack(queue text, receipt text)
RETURNS boolean
LANGUAGE c AS 'MODULE_PATHNAME', 'dbqueue_ack';

COMMENT ON FUNCTION dbqueue.ack IS
    'Removes a leased message. False if it has since gone to someone else.';

CREATE FUNCTION dbqueue.ack_batch(queue text, receipts text[])
RETURNS integer
LANGUAGE c AS 'MODULE_PATHNAME', 'dbqueue_ack_batch';

COMMENT ON FUNCTION dbqueue.ack_batch IS
    'Acknowledges many receipts, and returns how many of them still held their message.';

CREATE FUNCTION dbqueue.nack(
    queue text,
    receipt text,
    delay interval DEFAULT NULL,
    reason text DEFAULT NULL,
    retry boolean DEFAULT true)
RETURNS boolean
LANGUAGE c AS 'MODULE_PATHNAME', 'dbqueue_nack';

COMMENT ON FUNCTION dbqueue.nack IS
    'Gives a leased message back, to be tried again later or to become a dead letter.';

CREATE FUNCTION dbqueue.extend_lease(
    queue text,
    receipt text,
    lease interval DEFAULT '30 s')
RETURNS boolean
LANGUAGE c AS 'MODULE_PATHNAME', 'dbqueue_extend_lease';

COMMENT ON FUNCTION dbqueue.extend_lease IS
    'Makes a lease end that long from now. The receipt stays the same.';

CREATE FUNCTION dbqueue.redrive(
    queue text,
    max_messages integer DEFAULT NULL,
    subject text DEFAULT NULL,
    id bigint DEFAULT NULL,
    to_queue text DEFAULT NULL)
RETURNS bigint
LANGUAGE c AS 'MODULE_PATHNAME', 'dbqueue_redrive';

COMMENT ON FUNCTION dbqueue.redrive IS
    'Sends dead letters back to their queues, or to to_queue. Returns how many.';

CREATE FUNCTION dbqueue.inspect(queue text, max_messages integer DEFAULT 100)
RETURNS TABLE (msg_no bigint, msg_id bigint, state text, holder text, last_error text)
LANGUAGE c ROWS 100 AS 'MODULE_PATHNAME', 'dbqueue_inspect';

COMMENT ON FUNCTION dbqueue.inspect IS
    'Shows the state of the first messages, who has them, and why they last failed.';

CREATE FUNCTION dbqueue.discard(queue text, msg_no bigint)
RETURNS boolean
LANGUAGE c AS 'MODULE_PATHNAME', 'dbqueue_discard';

COMMENT ON FUNCTION dbqueue.discard IS
    'Removes one message, whatever its state. False if there is none with that number.';
