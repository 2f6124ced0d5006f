-- Going on where a dropped transfer, publisher, subscription or listener was, when it is made again.
--
-- A service that is made again takes its old id, under which its last row of _progress and its epochs
-- have been kept. So a target in another database, which knows it by that id, has the last word on
-- parcels that were under way.

-- What a service or listener did not get, because it left the source while that did not exist, or was purged.
CREATE TABLE dbqueue._omission (
	service uuid,
	listener text, -- empty for the service itself
	numbers int8range NOT NULL,
	is_purged boolean DEFAULT false,
	messages bigint, -- how many were purged
	PRIMARY KEY (service, listener, is_purged)
);
SELECT pg_catalog.pg_extension_config_dump('dbqueue._omission',
	$$WHERE service IN (SELECT s.id FROM dbqueue._service s JOIN pg_catalog.pg_class c ON c.oid = s.queue
						WHERE c.relnamespace = 'dbq'::regnamespace)$$);

CREATE VIEW dbqueue._omissions AS
SELECT s.kind, s.name, nullif(o.listener, '') AS listener, o.numbers, o.is_purged, o.messages
FROM dbqueue._omission o JOIN dbqueue._live_services s ON s.id = o.service;

-- A queue that is locked or unusable must not keep its services from being dropped. It gives NULL.
CREATE FUNCTION dbqueue._next_message_if_known(queue regclass, after bigint, if_none bigint DEFAULT NULL) RETURNS bigint
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET lock_timeout = '5ms' AS $$
BEGIN
	RETURN coalesce(dbqueue._next_message(queue, after), if_none);
EXCEPTION WHEN lock_not_available OR undefined_object OR object_not_in_prerequisite_state OR data_exception THEN
	RETURN NULL;
END
$$;

CREATE FUNCTION dbqueue._forget_cursor(cursor_id uuid) RETURNS void
LANGUAGE sql
BEGIN ATOMIC
	DELETE FROM dbqueue._bookmark b WHERE b.id = cursor_id;
	DELETE FROM dbqueue._progress p WHERE p.cursor = cursor_id;
	DELETE FROM dbqueue._epoch e WHERE e.service = cursor_id;
	DELETE FROM dbqueue._home h WHERE h.service = cursor_id;
END;

-- A bookmark is spent when all that it had passed has left the source. Only another database knows how
-- far a transfer to it has got, so that one's stays as long as the source. Under an older snapshot, meeting
-- a row that another has pruned would be an error.
CREATE FUNCTION dbqueue._prune_bookmarks(source regclass) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
	IF dbqueue._keeps_snapshot() THEN
		RETURN;
	END IF;
	PERFORM dbqueue._forget_cursor(b.id) FROM (
		SELECT o.id FROM dbqueue._bookmark o
		WHERE NOT EXISTS (SELECT FROM pg_class c WHERE c.oid = o.queue)
		   OR (o.queue = source AND o.dropped_at < now() - interval '30 days' AND strpos(o.target, ':') = 0
			   AND (dbqueue._next_message_if_known(source, 0) > greatest(o.passed, (dbqueue._position(o.id)).msg_no)
					OR (dbqueue._backlog(source, 0)).backlog = 0))
		FOR UPDATE SKIP LOCKED) b;
END
$$;

-- The caller holds the cursor.
CREATE FUNCTION dbqueue._leave_bookmark(cursor_id uuid, source regclass, kind text, name text, target text,
										passed bigint, sent bigint DEFAULT NULL, failed bigint DEFAULT NULL)
RETURNS void
LANGUAGE sql
BEGIN ATOMIC
	SELECT dbqueue._prune_bookmarks(source);
	SELECT dbqueue._forget_cursor(b.id) FROM dbqueue._bookmark b
	WHERE (b.queue, b.kind, b.name, b.target)
		= (source, _leave_bookmark.kind, _leave_bookmark.name, _leave_bookmark.target);
	INSERT INTO dbqueue._bookmark
	VALUES (cursor_id, source, kind, name, target, passed,
			dbqueue._next_message_if_known(source, passed, dbqueue._highest_cursor(source) + 1), sent, failed, now());
END;

-- Whether messages beyond a bookmark have left the source. Numbers have gaps, so without one that was
-- seen to be waiting this can only be likely. Until a drop commits, its cursor still keeps the messages.
CREATE FUNCTION dbqueue._omitted(mark dbqueue._bookmark) RETURNS int8range
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	oldest bigint := dbqueue._next_message(mark.queue, 0);
	last_gone bigint := least(oldest - 1, dbqueue._highest_cursor(mark.queue));
	first_owed bigint := greatest(mark.next_no, mark.passed + 1);
BEGIN
	RETURN CASE WHEN first_owed <= last_gone AND mark.dropped_at <> now() THEN int8range(first_owed, last_gone, '[]') END;
END
$$;

-- Removes and returns the bookmark; all NULL if there is none. The caller holds the source's retention.
CREATE FUNCTION dbqueue._take_bookmark(source regclass, kind text, name text, target text, publisher uuid)
RETURNS dbqueue._bookmark
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	mark dbqueue._bookmark;
	omitted int8range;
	who text := format('%s "%s"', kind, CASE kind WHEN 'listener' THEN target ELSE name END);
BEGIN
	SELECT * INTO mark FROM dbqueue._bookmark b
	WHERE (b.queue, b.kind, b.name) = (source, _take_bookmark.kind, _take_bookmark.name)
		AND (b.target = _take_bookmark.target
			 -- A target in this database that is gone may be the new one, renamed.
			 OR b.kind = 'transfer' AND strpos(b.target || _take_bookmark.target, ':') = 0
				AND to_regclass(format('dbq.%I', b.target)) IS NULL)
	ORDER BY b.target = _take_bookmark.target DESC, b.dropped_at DESC LIMIT 1
	FOR UPDATE;
	IF NOT FOUND THEN
		RETURN mark;
	END IF;

	mark.passed := coalesce((dbqueue._position(mark.id)).msg_no, mark.passed);
	omitted := dbqueue._omitted(mark);
	DELETE FROM dbqueue._bookmark b WHERE b.id = mark.id;
	IF omitted IS NOT NULL THEN
		INSERT INTO dbqueue._omission AS o
		VALUES (coalesce(publisher, mark.id), CASE WHEN publisher IS NULL THEN '' ELSE target END, omitted)
		ON CONFLICT (service, listener, is_purged) DO UPDATE SET numbers = range_merge(o.numbers, excluded.numbers);
		RAISE WARNING '% may have missed messages % to %', who, lower(omitted), upper(omitted) - 1 USING
			DETAIL = 'The other readers of its source let them go while it did not exist.',
			HINT = 'To miss none, drop and create it in one transaction.';
	ELSIF mark.passed > 0 THEN
		RAISE NOTICE '% goes on where it was when it was dropped', who USING
			HINT = format('To send again what is retained, run: SELECT dbqueue.rewind(%L, 0)', name);
	END IF;
	RETURN mark;
END
$$;

-- Gives a new service its cursor, and returns the id that it is to have.
CREATE FUNCTION dbqueue._open_cursor(service dbqueue._service) RETURNS uuid
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	mark dbqueue._bookmark;
BEGIN
	PERFORM dbqueue._lock_retention(service.queue);
	mark := dbqueue._take_bookmark(service.queue, service.kind, service.name,
								   coalesce(service.options ->> 'target', ''), NULL);
	IF mark.passed = 0 AND service.options ->> 'start' = 'newest' THEN
		RAISE NOTICE '% "%" goes on where it was when it was dropped, at the oldest message', service.kind, service.name;
	ELSIF mark.id IS NULL THEN
		PERFORM dbqueue._advance(service.id, CASE service.options ->> 'start'
								 WHEN 'newest' THEN dbqueue._newest_place(service.queue) ELSE 0 END, 0);
	END IF;
	RETURN coalesce(mark.id, service.id);
END
$$;

-- Of the cursor's history, only the row that says how far the source may have been trimmed is kept.
CREATE FUNCTION dbqueue._close_cursor(service dbqueue._service) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	newest dbqueue._progress := dbqueue._position(service.id);
	expired dbqueue._progress := dbqueue._position(service.id, least(
		dbqueue._retention_cutoff(service.queue, now()), now() - (service.options ->> 'retention')::interval));
BEGIN
	IF newest.msg_no IS NULL OR NOT EXISTS (SELECT FROM pg_class c WHERE c.oid = service.queue) THEN
		PERFORM dbqueue._forget_cursor(service.id);
		RETURN;
	END IF;
	DELETE FROM dbqueue._progress p WHERE p.cursor = service.id AND p.at < newest.at
	  AND p.at IS DISTINCT FROM expired.at;
	PERFORM dbqueue._leave_bookmark(service.id, service.queue, service.kind, service.name,
									coalesce(service.options ->> 'target', ''), newest.msg_no);
END
$$;
