-- What a purge of a source queue takes from its readers. It is noted in _omission, where dbqueue.health finds it.
-- The caller counts the messages, since planning a query on a user's table may run that user's code.

CREATE FUNCTION dbqueue._subject_matches(pattern text, subject text) RETURNS boolean
LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE AS 'MODULE_PATHNAME', 'dbqueue_subject_matches';

-- Each reader of a queue, with its place and its filter. A publisher's listeners stand for it, if it has any.
CREATE FUNCTION dbqueue._do_list_readers(caller regrole, request jsonb) RETURNS jsonb
LANGUAGE sql
BEGIN ATOMIC
	SELECT jsonb_agg(jsonb_build_object(
		'service', s.id, 'listener', coalesce(l.name, ''), 'passed', coalesce(l.passed, (dbqueue._position(s.id)).msg_no, 0),
		'subject', s.options -> 'subject', 'message_types', s.options -> 'message_types'))
	FROM dbqueue._live_services s LEFT JOIN dbqueue._listener_places l ON l.service = s.id
	WHERE s.queue = (request ->> 'queue')::oid AND s.reads_source
		AND has_table_privilege(caller::oid, s.queue::oid, 'DELETE');
END;

CREATE FUNCTION dbqueue._do_note_purge(caller regrole, request jsonb) RETURNS jsonb
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
	INSERT INTO dbqueue._omission AS o (service, listener, numbers, is_purged, messages)
	SELECT l.service, l.listener, l.numbers, true, l.messages
	FROM jsonb_to_recordset(request -> 'losses') l (service uuid, listener text, numbers int8range, messages bigint)
	JOIN dbqueue._live_services s ON s.id = l.service AND s.reads_source
	WHERE has_table_privilege(caller::oid, s.queue::oid, 'DELETE') AND NOT upper_inf(l.numbers)
		AND (l.listener = '' OR l.listener IN (SELECT n.name FROM dbqueue._listener n WHERE n.service = s.id))
	ON CONFLICT (service, listener, is_purged) DO UPDATE
	SET numbers = range_merge(o.numbers, excluded.numbers),
		messages = least(o.messages::numeric + excluded.messages, 1e18);
	RETURN NULL;
END
$$;

-- Notes what each reader is still owed, and returns how many messages are owed to any. The caller holds the queue for
-- its purge. A prepared transaction's messages have negative numbers until a QTM numbers them, and none has been sent.
CREATE FUNCTION dbqueue._note_unsent(queue regclass) RETURNS bigint
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET jit = off AS $$
DECLARE
	readers jsonb := dbqueue._elevate('list_readers', jsonb_build_object('queue', queue::oid));
	losses jsonb;
	unsent bigint;
BEGIN
	IF readers IS NULL THEN
		RETURN 0;
	END IF;
	EXECUTE format($query$
		WITH reader AS MATERIALIZED (
			SELECT * FROM jsonb_to_recordset($1) r (service uuid, listener text, passed bigint, subject text, message_types text[])
		), owed AS NOT MATERIALIZED (
			SELECT r.service, r.listener, m.msg_no FROM reader r JOIN ONLY %s m ON m.msg_no > r.passed OR m.msg_no < 0
			WHERE (r.subject IS NULL OR dbqueue._subject_matches(r.subject, m.msg_subject))
				AND (r.message_types IS NULL OR m.msg_type = ANY (r.message_types))
		), loss AS (
			SELECT service, listener, count(*) AS messages, CASE WHEN min(msg_no) < 0 THEN 'empty'
				   ELSE int8range(min(msg_no), max(msg_no), '[]') END AS numbers
			FROM owed GROUP BY service, listener
		)
		SELECT (SELECT jsonb_agg(loss) FROM loss), (SELECT count(DISTINCT msg_no) FROM owed)$query$, queue)
	INTO losses, unsent USING readers;

	IF unsent > 0 THEN
		PERFORM dbqueue._elevate('note_purge', jsonb_build_object('losses', losses));
		RAISE WARNING '% of the purged messages of queue "%" had not reached all its readers', unsent, dbqueue._name_of(queue)
		USING HINT = 'dbqueue.health names each of those readers, until its service is resumed.';
	END IF;
	RETURN unsent;
END
$$;
