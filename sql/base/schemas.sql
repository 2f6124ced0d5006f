\echo Use "CREATE EXTENSION dbqueue" to load this file. \quit

-- Names that start with "_" are internal. Those that PUBLIC may execute do nothing that the caller
-- could not do by hand.

CREATE SCHEMA dbqueue;
CREATE SCHEMA dbq;
CREATE SCHEMA dbq_type;

COMMENT ON SCHEMA dbqueue IS 'functions and views of dbqueue';
COMMENT ON SCHEMA dbq IS 'queues; CREATE on it allows creating queues and message types';
COMMENT ON SCHEMA dbq_type IS 'message types';

CREATE TYPE dbqueue.message AS (
	msg_no bigint,
	msg_id bigint,
	msg_type text,
	msg_subject text,
	msg_priority integer,
	msg_time timestamptz,
	msg_sender text,
	msg_origin text,
	msg_headers jsonb,
	msg_due timestamptz,
	msg_expires timestamptz,
	msg_attempts integer,
	body jsonb
);

COMMENT ON TYPE dbqueue.message IS 'a message: its header and its body';
COMMENT ON COLUMN dbqueue.message.msg_no IS 'place in this queue, in commit order';
COMMENT ON COLUMN dbqueue.message.msg_id IS 'the sender''s own number, or a generated one';
COMMENT ON COLUMN dbqueue.message.msg_type IS 'message type';
COMMENT ON COLUMN dbqueue.message.msg_subject IS 'the sender''s subject';
COMMENT ON COLUMN dbqueue.message.msg_priority IS 'the sender''s priority';
COMMENT ON COLUMN dbqueue.message.msg_time IS 'when it was enqueued';
COMMENT ON COLUMN dbqueue.message.msg_sender IS 'login that enqueued it';
COMMENT ON COLUMN dbqueue.message.msg_origin IS 'full address of the first queue, once transferred';
COMMENT ON COLUMN dbqueue.message.msg_headers IS 'free metadata, such as trace context';
COMMENT ON COLUMN dbqueue.message.msg_due IS 'not handed out before this';
COMMENT ON COLUMN dbqueue.message.msg_expires IS 'not handed out after this';
COMMENT ON COLUMN dbqueue.message.msg_attempts IS 'times leased, not counting leases that were released';
COMMENT ON COLUMN dbqueue.message.body IS 'the content';

-- This database's place in a domain. With no row it is default:local.
CREATE TABLE dbqueue._site (
	domain text NOT NULL,
	data_source text NOT NULL,
	domain_id uuid, -- tells domains of one name apart
	is_catalog boolean NOT NULL DEFAULT false,
	server text,    -- how the sites reach the catalog
	owner regrole,  -- see base/deeds.sql
	deed regtype
);
CREATE UNIQUE INDEX _site_has_one_row ON dbqueue._site ((true));
ALTER TABLE dbqueue._site REPLICA IDENTITY FULL;
SELECT pg_catalog.pg_extension_config_dump('dbqueue._site', '');

CREATE FUNCTION dbqueue._fold_name(kind text, name text) RETURNS text
LANGUAGE c IMMUTABLE PARALLEL SAFE AS 'MODULE_PATHNAME', 'dbqueue_fold_name';

CREATE FUNCTION dbqueue._local_name(kind text, address text) RETURNS text
LANGUAGE c STABLE PARALLEL SAFE AS 'MODULE_PATHNAME', 'dbqueue_local_name';

CREATE FUNCTION dbqueue._full_address(kind text, address text) RETURNS text
LANGUAGE c STABLE PARALLEL SAFE AS 'MODULE_PATHNAME', 'dbqueue_full_address';

-- Runs dbqueue._do_ACTION(caller regrole, request jsonb) as the extension's owner. Anyone may ask
-- for any action, so each one checks the caller's rights and the whole request.
CREATE FUNCTION dbqueue._elevate(action text, request jsonb) RETURNS jsonb
LANGUAGE c STRICT AS 'MODULE_PATHNAME', 'dbqueue_elevate';

CREATE TABLE dbqueue._turn (key text PRIMARY KEY);

-- Makes administrators take turns on a key, until the transaction ends. It writes a row, where a
-- lock would let a REPEATABLE READ caller go on to check a catalog that has since changed.
CREATE FUNCTION dbqueue._take_turn(key text) RETURNS void
LANGUAGE sql STRICT
BEGIN ATOMIC
	INSERT INTO dbqueue._turn VALUES (_take_turn.key)
	ON CONFLICT ON CONSTRAINT _turn_pkey DO UPDATE SET key = excluded.key;
END;

-- Whether this transaction's later statements miss what others have committed since its first.
CREATE FUNCTION dbqueue._keeps_snapshot() RETURNS boolean
LANGUAGE sql STABLE
RETURN current_setting('transaction_isolation') IN ('repeatable read', 'serializable');

CREATE FUNCTION dbqueue._texts(list jsonb) RETURNS text[]
LANGUAGE sql IMMUTABLE STRICT PARALLEL SAFE
RETURN ARRAY(SELECT pg_catalog.jsonb_array_elements_text(list));

CREATE FUNCTION dbqueue._count_of_messages(count bigint) RETURNS text
LANGUAGE sql IMMUTABLE
RETURN count::text || CASE count WHEN 1 THEN ' message' ELSE ' messages' END;

CREATE TYPE dbqueue._finding AS (entity text, severity text, problem text, remedy text);
