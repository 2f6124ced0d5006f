-- Where each service is in its source queue, and where it was before.

-- Where a dropped service or listener was; see service/bookmarks.sql.
CREATE TABLE dbqueue._bookmark (
	id uuid PRIMARY KEY,
	queue regclass NOT NULL,
	kind text NOT NULL,
	name text NOT NULL,   -- of the service
	target text NOT NULL, -- a transfer's target, a listener's name, or empty
	passed bigint NOT NULL,
	next_no bigint,       -- the first message that was waiting for it, or the lowest number that one could get
	sent bigint,          -- these two as in _listener_place
	failed bigint,
	dropped_at timestamptz NOT NULL,
	UNIQUE (queue, kind, name, target)
);
SELECT pg_catalog.pg_extension_config_dump('dbqueue._bookmark',
	$$WHERE queue IN (SELECT oid FROM pg_catalog.pg_class WHERE relnamespace = 'dbq'::regnamespace)$$);

-- A cursor moves by appending, since a row that is updated over and over gets slow to find under
-- a held snapshot. Within a cursor, `at` rises strictly and msg_no never falls.
CREATE TABLE dbqueue._progress (
	cursor uuid,
	at timestamptz,
	msg_no bigint NOT NULL, -- the last message passed
	delivered bigint NOT NULL,
	PRIMARY KEY (cursor, at)
);
SELECT pg_catalog.pg_extension_config_dump('dbqueue._progress',
	$$WHERE cursor IN (SELECT s.id FROM (SELECT id, queue FROM dbqueue._service
										 UNION ALL SELECT id, queue FROM dbqueue._bookmark) s
					   JOIN pg_catalog.pg_class c ON c.oid = s.queue
					   WHERE c.relnamespace = 'dbq'::regnamespace)$$);

CREATE FUNCTION dbqueue._lock_cursor(service uuid) RETURNS void
LANGUAGE c STRICT AS 'MODULE_PATHNAME', 'dbqueue_lock_cursor';

CREATE FUNCTION dbqueue._lock_retention(queue regclass) RETURNS void
LANGUAGE c STRICT AS 'MODULE_PATHNAME', 'dbqueue_lock_retention';

CREATE FUNCTION dbqueue._newest_place(queue regclass) RETURNS bigint
LANGUAGE c STRICT AS 'MODULE_PATHNAME', 'dbqueue_newest_place';

CREATE FUNCTION dbqueue._first_message_since(queue regclass, at timestamptz, last bigint) RETURNS bigint
LANGUAGE c STRICT AS 'MODULE_PATHNAME', 'dbqueue_first_message_since';

-- The newest row at or before a time; all NULL if there is none.
CREATE FUNCTION dbqueue._position(cursor_id uuid, as_of timestamptz DEFAULT 'infinity')
RETURNS dbqueue._progress
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp SET enable_sort = off AS $$
BEGIN
	RETURN (SELECT p FROM dbqueue._progress p WHERE p.cursor = cursor_id AND p.at <= as_of
			ORDER BY p.at DESC LIMIT 1);
END
$$;

-- Keeps one row for each second. Returns the new row's time.
CREATE FUNCTION dbqueue._advance(cursor_id uuid, passed bigint, newly_delivered bigint)
RETURNS timestamptz
LANGUAGE c STRICT AS 'MODULE_PATHNAME', 'dbqueue_advance';

-- Also backwards: retention then counts from the next time that those messages are passed.
CREATE FUNCTION dbqueue._set_cursor(cursor_id uuid, passed bigint, newly_delivered bigint) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	goes_back boolean := passed < (dbqueue._position(cursor_id)).msg_no;
	stamp timestamptz := dbqueue._advance(cursor_id, passed, newly_delivered);
BEGIN
	IF goes_back THEN
		DELETE FROM dbqueue._progress p WHERE p.cursor = cursor_id AND p.at < stamp AND p.msg_no > passed;
	END IF;
END
$$;

-- The lowest number above this one that a queue still holds, or NULL.
CREATE FUNCTION dbqueue._next_message(queue regclass, after bigint) RETURNS bigint
LANGUAGE sql STRICT
RETURN (SELECT m.msg_no FROM dbqueue.browse(dbqueue._name_of(queue), 1, after) m);

CREATE FUNCTION dbqueue._highest_cursor(queue regclass) RETURNS bigint
LANGUAGE sql STABLE
BEGIN ATOMIC
	SELECT coalesce(max(greatest(p.msg_no, c.passed)), 0)
	FROM (SELECT s.id, s.queue, 0::bigint AS passed FROM dbqueue._service s
		  UNION ALL SELECT b.id, b.queue, b.passed FROM dbqueue._bookmark b) c, dbqueue._position(c.id) p
	WHERE c.queue = _highest_cursor.queue;
END;

-- What all cursors had passed by this time may go. With no retention, the clock plays no part.
CREATE FUNCTION dbqueue._retention_cutoff(source regclass, as_of timestamptz) RETURNS timestamptz
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
BEGIN
	RETURN (SELECT coalesce(min(as_of - nullif((s.options ->> 'retention')::interval, '0')), 'infinity')
			FROM dbqueue._service s WHERE s.queue = source);
END
$$;

-- The last message that may leave a source queue, and when that can next change by itself.
CREATE FUNCTION dbqueue._trim_bound(source regclass, OUT msg_no bigint, OUT changes_at timestamptz)
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	as_of timestamptz := clock_timestamp();
	cutoff timestamptz := dbqueue._retention_cutoff(source, as_of);
BEGIN
	SELECT coalesce(min(coalesce(p.msg_no, 0)), 0),
		   min((SELECT min(n.at) FROM dbqueue._progress n WHERE n.cursor = s.id AND n.at > cutoff))
	INTO msg_no, changes_at
	FROM dbqueue._service s JOIN dbqueue._kind k ON k.name = s.kind, dbqueue._position(s.id, cutoff) p
	WHERE s.queue = source AND k.reads_source;

	IF changes_at IS NOT NULL THEN
		changes_at := to_timestamp(extract(epoch FROM as_of) + extract(epoch FROM changes_at - cutoff));
	END IF;
END
$$;

-- Rows that an administrator is busy with, and those beyond a bounded share, are left for the next time.
CREATE FUNCTION dbqueue._prune_progress(source regclass) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	cutoff timestamptz := dbqueue._retention_cutoff(source, clock_timestamp());
	kept dbqueue._progress;
BEGIN
	FOR kept IN SELECT p.* FROM dbqueue._service s, dbqueue._position(s.id, cutoff) p WHERE s.queue = source
	LOOP
		DELETE FROM dbqueue._progress p
		WHERE p.cursor = kept.cursor AND p.at = ANY (ARRAY(
			SELECT o.at FROM dbqueue._progress o WHERE o.cursor = kept.cursor AND o.at < kept.at
			ORDER BY o.at LIMIT 10000 FOR UPDATE SKIP LOCKED));
	END LOOP;
END
$$;
