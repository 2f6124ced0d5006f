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
    'lease the next messages; each comes back unless its receipt is acknowledged in time';

CREATE FUNCTION dbqueue.ack(queue text, receipt text)
RETURNS boolean
LANGUAGE c AS 'MODULE_PATHNAME', 'dbqueue_ack';

COMMENT ON FUNCTION dbqueue.ack IS
    'remove a leased message; returns false if it has since gone to someone else';

CREATE FUNCTION dbqueue.ack_batch(queue text, receipts text[])
RETURNS integer
LANGUAGE c AS 'MODULE_PATHNAME', 'dbqueue_ack_batch';

COMMENT ON FUNCTION dbqueue.ack_batch IS
    'acknowledge many receipts; returns how many of them still held their message';

CREATE FUNCTION dbqueue.nack(
    queue text,
    receipt text,
    delay interval DEFAULT NULL,
    reason text DEFAULT NULL,
    retry boolean DEFAULT true)
RETURNS boolean
LANGUAGE c AS 'MODULE_PATHNAME', 'dbqueue_nack';

COMMENT ON FUNCTION dbqueue.nack IS
    'give a leased message back, to be tried again later or to become a dead letter';

CREATE FUNCTION dbqueue.release(queue text, receipt text, delay interval DEFAULT '0')
RETURNS boolean
LANGUAGE c AS 'MODULE_PATHNAME', 'dbqueue_release';

COMMENT ON FUNCTION dbqueue.release IS
    'give a leased message back untried; the lease does not count as an attempt';

CREATE FUNCTION dbqueue.extend_lease(
    queue text,
    receipt text,
    lease interval DEFAULT '30 s')
RETURNS boolean
LANGUAGE c AS 'MODULE_PATHNAME', 'dbqueue_extend_lease';

COMMENT ON FUNCTION dbqueue.extend_lease IS
    'make a lease end that long from now; the receipt stays the same';

CREATE FUNCTION dbqueue.redrive(
    queue text,
    max_messages integer DEFAULT NULL,
    subject text DEFAULT NULL,
    id bigint DEFAULT NULL,
    to_queue text DEFAULT NULL)
RETURNS bigint
LANGUAGE c AS 'MODULE_PATHNAME', 'dbqueue_redrive';

COMMENT ON FUNCTION dbqueue.redrive IS
    'send dead letters back to their queues, or to to_queue; returns how many';

CREATE FUNCTION dbqueue.redrive_messages(queue text, msg_nos bigint[], to_queue text DEFAULT NULL)
RETURNS bigint
LANGUAGE c AS 'MODULE_PATHNAME', 'dbqueue_redrive_messages';

COMMENT ON FUNCTION dbqueue.redrive_messages IS
    'send back only the dead letters with these numbers; returns how many';

CREATE FUNCTION dbqueue.inspect(queue text, max_messages integer DEFAULT 100)
RETURNS TABLE (msg_no bigint, msg_id bigint, state text, holder text, last_error text)
LANGUAGE c ROWS 100 AS 'MODULE_PATHNAME', 'dbqueue_inspect';

COMMENT ON FUNCTION dbqueue.inspect IS
    'show the state of the first messages, who has them, and why they last failed';

-- Like inspect, for the first message numbered "first" or higher. The console lists messages with it.
CREATE FUNCTION dbqueue._inspect_from(queue text, first bigint)
RETURNS TABLE (msg_no bigint, msg_id bigint, state text, holder text, last_error text)
LANGUAGE c ROWS 1 AS 'MODULE_PATHNAME', 'dbqueue_inspect_from';

CREATE FUNCTION dbqueue.discard(queue text, msg_no bigint)
RETURNS boolean
LANGUAGE c AS 'MODULE_PATHNAME', 'dbqueue_discard';

COMMENT ON FUNCTION dbqueue.discard IS
    'remove one message, whatever its state; returns false if there is none with that number';
