-- The audit trail. Only code that has just done an act writes its event, and only the extension's owner can:
--
--   rows.sql      triggers on the tables that hold definitions
--   acts.sql      the acts that run with their caller's rights
--   ddl.sql       dropped and renamed objects, whichever command did it
--   trouble.sql   a QTM, for its services
--
-- The other _do_ functions call _record() themselves.

CREATE TABLE dbqueue._event (
	id uuid PRIMARY KEY DEFAULT gen_random_uuid(), -- a restore or a replica could repeat a sequence's numbers
	at timestamptz NOT NULL DEFAULT clock_timestamp(),
	login text,
	role text,
	entity text NOT NULL,
	action text NOT NULL,
	detail text,
	queue text -- whose readers may see the detail; '' once it is dropped, and NULL for everyone
);
CREATE INDEX _event_at_idx ON dbqueue._event (at);
CREATE INDEX _event_entity_at_idx ON dbqueue._event (entity, at);
CREATE INDEX _event_creation_idx ON dbqueue._event (entity, at) WHERE action IN ('create', 'drop');
CREATE INDEX _event_queue_idx ON dbqueue._event (queue) WHERE queue <> '';
SELECT pg_catalog.pg_extension_config_dump('dbqueue._event', '');

CREATE FUNCTION dbqueue._record(entity text, action text, detail text DEFAULT NULL, queue text DEFAULT NULL)
RETURNS void
LANGUAGE sql
BEGIN ATOMIC
	INSERT INTO dbqueue._event (login, role, entity, action, detail, queue)
	VALUES (session_user, nullif(current_setting('role'), 'none'), entity, action, nullif(detail, ''), queue);
END;

-- Runs dbqueue._act_ACT(request jsonb) with the caller's rights. That returns NULL, or an object with the
-- arguments of _record(), which is then recorded and returned.
CREATE FUNCTION dbqueue._witness(act text, request jsonb) RETURNS jsonb
LANGUAGE c STRICT AS 'MODULE_PATHNAME', 'dbqueue_witness';

CREATE FUNCTION dbqueue._event_retention() RETURNS interval
LANGUAGE c STABLE PARALLEL SAFE AS 'MODULE_PATHNAME', 'dbqueue_event_retention';

-- Removes a bounded number of old events, for the keeper. Returns the time of the oldest that is left.
CREATE FUNCTION dbqueue._trim_events() RETURNS timestamptz
LANGUAGE sql
BEGIN ATOMIC
	DELETE FROM dbqueue._event WHERE id = ANY (ARRAY(
		SELECT e.id FROM dbqueue._event e WHERE e.at < now() - dbqueue._event_retention()
		ORDER BY e.at LIMIT 10000));
	SELECT min(e.at) FROM dbqueue._event e;
END;

-- The console tells by this that a name has come to mean another thing, also for a role that may not read the events.
CREATE VIEW dbqueue._creations AS
SELECT e.entity, e.at, d.at AS dropped_at, d.login = session_user AS is_own_drop
FROM dbqueue._event e LEFT JOIN LATERAL (
	SELECT * FROM dbqueue._event d WHERE d.entity = e.entity AND d.at > e.at AND d.action = 'drop' ORDER BY d.at LIMIT 1) d ON true
WHERE e.action = 'create';

-- A drop may miss the events that came after its snapshot, so a newer queue of that name opens none.
CREATE VIEW dbqueue.events AS
SELECT e.at, e.login, e.entity, e.action,
	   CASE WHEN e.queue IS NULL OR pg_has_role('pg_read_all_data', 'USAGE') OR EXISTS (
				SELECT FROM pg_catalog.pg_class c
				WHERE c.relname = e.queue::name AND c.relnamespace = 'dbq'::regnamespace
				  AND has_table_privilege(c.oid, 'SELECT') AND NOT row_security_active(c.oid)
				  AND NOT EXISTS (SELECT FROM dbqueue._event n
								  WHERE n.entity = 'queue ' || e.queue AND n.action = 'create' AND n.at > e.at))
			THEN e.detail END AS detail,
	   e.role
FROM dbqueue._event e
WHERE e.at >= now() - dbqueue._event_retention()
ORDER BY e.at;

COMMENT ON VIEW dbqueue.events IS 'who did what, and when services got into and out of trouble; oldest first';
COMMENT ON COLUMN dbqueue.events.at IS 'when it happened';
COMMENT ON COLUMN dbqueue.events.login IS 'the role that was logged in; NULL for what befell a service';
COMMENT ON COLUMN dbqueue.events.entity IS 'its kind and its name, such as "queue orders"';
COMMENT ON COLUMN dbqueue.events.action IS 'one word, such as create, purge or blocked';
COMMENT ON COLUMN dbqueue.events.detail IS 'NULL without SELECT on the entity''s queue';
COMMENT ON COLUMN dbqueue.events.role IS 'the role that the login had taken with SET ROLE, if any';
