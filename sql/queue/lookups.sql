-- Finding and locking queues and message types. These see the catalog as it is now, whatever the
-- caller's snapshot.

-- NULL for a table that is not a queue.
CREATE FUNCTION dbqueue._queue_options(queue regclass) RETURNS jsonb
LANGUAGE c STRICT AS 'MODULE_PATHNAME', 'dbqueue_queue_options';

CREATE FUNCTION dbqueue._queue_tables() RETURNS TABLE (queue regclass, name text, owner regrole)
LANGUAGE c ROWS 20 AS 'MODULE_PATHNAME', 'dbqueue_queue_tables';

CREATE FUNCTION dbqueue._queues()
RETURNS TABLE (queue regclass, name text, owner regrole, options jsonb)
LANGUAGE sql ROWS 20
BEGIN ATOMIC
	SELECT t.queue, t.name, t.owner, o.options
	FROM dbqueue._queue_tables() t, dbqueue._queue_options(t.queue) o (options)
	WHERE o.options IS NOT NULL;
END;

CREATE FUNCTION dbqueue._message_fields(message_type text)
RETURNS TABLE (place integer, name text, type regtype, typmod integer, is_required boolean)
LANGUAGE c ROWS 10 AS 'MODULE_PATHNAME', 'dbqueue_message_fields';

-- The purpose of a lock, which lasts until the transaction ends, is one of:
--   refer    keeps the entity from being altered or dropped; a role with no right to it gets none
--   alter    keeps out all but readers; for the owner only
--   rebuild  keeps out everyone; for the owner only
CREATE FUNCTION dbqueue._lock_queue_table(name text, purpose text) RETURNS regclass
LANGUAGE c AS 'MODULE_PATHNAME', 'dbqueue_lock_queue_table';

CREATE FUNCTION dbqueue._lock_composite(name text, purpose text) RETURNS regclass
LANGUAGE c AS 'MODULE_PATHNAME', 'dbqueue_lock_composite';

CREATE FUNCTION dbqueue._hold_queue(name text, purpose text, missing_ok boolean DEFAULT false)
RETURNS regclass
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	queue regclass := dbqueue._lock_queue_table(name, purpose);
BEGIN
	IF queue IS NULL AND missing_ok IS NOT TRUE THEN
		RAISE undefined_object USING MESSAGE = format('queue "%s" does not exist', name),
			HINT = 'See dbqueue.queues, or call dbqueue.create_queue().';
	ELSIF queue IS NOT NULL AND dbqueue._queue_options(queue) IS NULL THEN
		RAISE wrong_object_type USING MESSAGE = format('%s is not a queue', queue),
			DETAIL = 'Its trigger "dbqueue_guard" is missing or malformed.',
			HINT = 'If it is being restored, wait. Otherwise remove it with DROP TABLE.';
	END IF;
	RETURN queue;
END
$$;

CREATE FUNCTION dbqueue._hold_message_type(name text, purpose text, missing_ok boolean DEFAULT false)
RETURNS regclass
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	composite regclass;
BEGIN
	IF name = 'json' AND purpose = 'refer' THEN
		RETURN NULL;
	ELSIF name = 'json' THEN
		RAISE wrong_object_type USING MESSAGE = 'message type "json" is built in',
			HINT = 'Make a type of your own with dbqueue.create_message_type().';
	END IF;

	composite := dbqueue._lock_composite(name, purpose);
	IF composite IS NULL AND missing_ok IS NOT TRUE THEN
		RAISE undefined_object USING MESSAGE = format('message type "%s" does not exist', name),
			HINT = 'See dbqueue.message_types, or call dbqueue.create_message_type().';
	END IF;
	RETURN composite;
END
$$;
