-- Subscriptions, which read a source queue from SQL. src/service/subscription/subscription.h has the protocol.

CREATE FUNCTION dbqueue.consume(subscription text, max_messages integer DEFAULT 100, wait interval DEFAULT '0')
RETURNS SETOF dbqueue.message
LANGUAGE c ROWS 100 AS 'MODULE_PATHNAME', 'dbqueue_consume';
COMMENT ON FUNCTION dbqueue.consume IS
	'read a subscription''s next messages, and move its cursor past them in this transaction';

CREATE FUNCTION dbqueue.peek(subscription text, max_messages integer DEFAULT 100, wait interval DEFAULT '0',
							 after text DEFAULT NULL)
RETURNS TABLE (
	msg_no bigint, msg_id bigint, msg_type text, msg_subject text, msg_priority integer,
	msg_time timestamptz, msg_sender text, msg_origin text, msg_headers jsonb, msg_due timestamptz,
	msg_expires timestamptz, msg_attempts integer, body jsonb, receipt text)
LANGUAGE c ROWS 100 AS 'MODULE_PATHNAME', 'dbqueue_peek';
COMMENT ON FUNCTION dbqueue.peek IS 'read a subscription''s next messages, each with a receipt, and leave its cursor';

CREATE FUNCTION dbqueue.confirm(subscription text, receipt text) RETURNS boolean
LANGUAGE c AS 'MODULE_PATHNAME', 'dbqueue_confirm';
COMMENT ON FUNCTION dbqueue.confirm IS
	'move a subscription''s cursor past the message of that receipt; returns false if it did not move';

-- Those that an open transaction holds. The numbers are those of LOCK_CONSUMER in src/core/locks.c.
CREATE VIEW dbqueue._subscription_holders AS
SELECT s.name, l.pid, l.virtualtransaction
FROM dbqueue._live_services s
JOIN pg_catalog.pg_locks l ON l.objid = pg_catalog.uuid_hash(s.id)::oid
JOIN pg_catalog.pg_database d ON d.oid = l.database AND d.datname = pg_catalog.current_database()
WHERE l.locktype = 'advisory' AND l.classid = 5 AND l.objsubid = 3513 AND l.granted;

-- A subscription's receipts fit only while it has this number.
CREATE FUNCTION dbqueue._new_receipt_epoch() RETURNS jsonb
LANGUAGE sql
RETURN jsonb_build_object('epoch', uuid_hash_extended(gen_random_uuid(), 0));

CREATE FUNCTION dbqueue._check_subscription(caller regrole, service dbqueue._service) RETURNS jsonb
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
	PERFORM dbqueue._require_queue_owner(caller, service.queue);
	PERFORM dbqueue._take_queue_turn(service.queue);
	PERFORM dbqueue._check_local_source(service);
	RETURN coalesce((SELECT jsonb_build_object('epoch', s.options -> 'epoch') FROM dbqueue._service s
					 WHERE s.id = (_check_subscription.service).id), dbqueue._new_receipt_epoch());
END
$$;

-- The sequence holds no number. It is there for its grants: USAGE on it allows moving the cursor. It belongs to a
-- column of the queue, so it follows the queue's owner, and goes when the queue does. NULL if there is none.
CREATE FUNCTION dbqueue._cursor_sequence(subscription text, queue regclass) RETURNS regclass
LANGUAGE sql STABLE
RETURN (SELECT s.oid FROM pg_catalog.pg_class s, pg_catalog.pg_class q
		WHERE s.relname = (subscription || '$cursor')::name AND s.relnamespace = q.relnamespace AND s.relkind = 'S'
			AND q.oid = queue AND s.relowner = q.relowner);

-- A schema-only restore leaves the sequence without its service, and it then keeps its grants.
CREATE FUNCTION dbqueue._create_cursor_sequence(subscription text, queue regclass) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	sequence text := format('dbq.%I', subscription || '$cursor');
BEGIN
	IF to_regclass(sequence) IS NULL THEN
		EXECUTE format('CREATE SEQUENCE %s', sequence);
		PERFORM dbqueue._revoke_default_grants(sequence::regclass);
		EXECUTE format('COMMENT ON SEQUENCE %s IS %L', sequence, 'USAGE on it allows moving a subscription''s cursor');
		EXECUTE format('ALTER SEQUENCE %s OWNER TO %s', sequence,
					   (SELECT t.owner FROM dbqueue._queue_tables() t WHERE t.queue = _create_cursor_sequence.queue));
	ELSIF dbqueue._cursor_sequence(subscription, queue) IS NULL THEN
		RAISE duplicate_object USING MESSAGE = format('%s belongs to another role than the queue', sequence),
			HINT = 'Have it dropped, or give the subscription another name.';
	END IF;
	EXECUTE format('ALTER SEQUENCE %s OWNED BY %s.msg_no', sequence, queue);
END
$$;

CREATE FUNCTION dbqueue._do_create_subscription(caller regrole, request jsonb) RETURNS jsonb
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	result jsonb := dbqueue._do_create_service(caller, request || '{"kind": "subscription"}');
BEGIN
	PERFORM dbqueue._create_cursor_sequence(s.name, s.queue) FROM dbqueue._service s
	WHERE s.name = dbqueue._local_name('subscription', request ->> 'name') AND result IS NOT NULL;
	RETURN result;
END
$$;

-- Also wakes those who wait in consume() or peek(), so that they see the change.
CREATE FUNCTION dbqueue._follow_subscription() RETURNS trigger
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	sequence regclass := dbqueue._cursor_sequence(OLD.name, OLD.queue);
BEGIN
	IF TG_OP = 'DELETE' AND sequence IS NOT NULL THEN
		EXECUTE format('DROP SEQUENCE %s', sequence);
	END IF;
	PERFORM dbqueue._queue_changed(c.oid) FROM pg_class c WHERE c.oid = OLD.queue;
	RETURN NULL;
END
$$;

CREATE TRIGGER follow_subscription AFTER UPDATE OR DELETE ON dbqueue._service
FOR EACH ROW WHEN (OLD.kind = 'subscription') EXECUTE FUNCTION dbqueue._follow_subscription();
