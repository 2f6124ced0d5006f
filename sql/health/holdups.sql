-- What holds back the messages of a queue that has a key or a limit, and how health words it.

-- The causes "failing", "postponed" and "held" name a key whose messages have waited since `cutoff` or longer, and
-- its head. `key` and `error` are NULL unless the caller may read the queue. The other causes are of the whole queue:
-- "memory", and at most one of "concurrency", "rate" and "keys".
CREATE FUNCTION dbqueue._find_holdups(queue regclass, cutoff timestamptz)
RETURNS TABLE (cause text, key text, msg_no bigint, error text, behind bigint, since timestamptz)
LANGUAGE c STRICT ROWS 1 AS 'MODULE_PATHNAME', 'dbqueue_find_holdups';

-- As in _census, one queue must not stall or break the view.
CREATE FUNCTION dbqueue._holdups(queue regclass, max_age interval)
RETURNS TABLE (cause text, key text, msg_no bigint, error text, behind bigint, since timestamptz)
LANGUAGE plpgsql ROWS 1 SET search_path = pg_catalog, pg_temp SET lock_timeout = '5ms' AS $$
BEGIN
	RETURN QUERY SELECT * FROM dbqueue._find_holdups(queue, clock_timestamp() - least(max_age, '1000 years'));
EXCEPTION WHEN lock_not_available OR data_exception OR index_corrupted THEN
	RETURN;
END
$$;

-- With no cause, the queue lacks consumers.
CREATE FUNCTION dbqueue._explain_backlog(queue text, options jsonb, cause text, OUT problem text, OUT remedy text)
LANGUAGE sql STABLE
BEGIN ATOMIC
	SELECT CASE WHEN cause IS NULL THEN 'has a backlog'
				WHEN cause = 'keys' THEN 'is held back by its keys'
				ELSE format('is held back by its %s of %s', cause, options ->> cause) END,
		   CASE WHEN cause IS NULL THEN 'Check that its consumers are running, or add more of them.'
				WHEN cause = 'keys'
					THEN format('More consumers would not help. See which keys wait with SELECT * FROM dbqueue.keys(%L).', queue)
				ELSE format('More consumers would not help. To double the limit, run SELECT dbqueue.set_option(''queue'', %L, %L, %L).',
							queue, cause, least(substring(options ->> cause FROM '^[0-9]+')::bigint * 2, 2147483647)::text
								|| coalesce(substring(options ->> cause FROM '/.*'), '')) END;
END;

-- The statement that makes one message due. It uses browse(), which also reaches a site from its catalog.
CREATE FUNCTION dbqueue._statement_to_hasten(queue text, msg_no bigint) RETURNS text
LANGUAGE sql STABLE
RETURN format('SELECT dbqueue.reschedule(%1$L, msg_id, now()) FROM dbqueue.browse(%1$L, 1, after => %2$s) WHERE msg_no = %3$s',
			  queue, msg_no - 1, msg_no);

-- `behind` stops at the same count as `waiting` in dbqueue.keys().
CREATE FUNCTION dbqueue._explain_blocked_key(queue text, cause text, key text, msg_no bigint, error text, behind bigint,
											 since timestamptz, OUT problem text, OUT remedy text)
LANGUAGE sql
BEGIN ATOMIC
	SELECT format(CASE cause
					  WHEN 'failing' THEN '%1$s is blocked by message %2$s, which is retrying and was sent %4$s ago, with %3$s behind it%5$s'
					  WHEN 'postponed' THEN '%1$s is blocked by message %2$s, which was put off until later, with %3$s behind it for up to %4$s'
					  ELSE '%1$s is blocked by message %2$s, which is in flight, with %3$s behind it for up to %4$s%5$s' END,
				  coalesce('key "' || left(key, 100) || CASE WHEN length(key) > 100 THEN '..."' ELSE '"' END, 'a key'),
				  msg_no, behind::text || CASE WHEN behind >= 1000 THEN ' or more' ELSE '' END, dbqueue._rounded_age(since),
				  ': ' || error),
		   format('%s To skip the message for good, run SELECT dbqueue.discard(%L, %s).',
				  CASE cause WHEN 'failing' THEN format(
					  'Remove the cause. To retry it now, and not after its backoff, run %s. '
					  'If the queue has max_attempts, it becomes a dead letter after those.', dbqueue._statement_to_hasten(queue, msg_no))
				  WHEN 'postponed' THEN format('To hand it out now, run %s.', dbqueue._statement_to_hasten(queue, msg_no))
				  ELSE format('Check the consumer that has it. If that is gone, end its lease with SELECT dbqueue.nack(%1$L, '
							  'msg_no || '':'' || abs(msg_lease), ''0'') FROM dbq.%1$I WHERE msg_no = %2$s AND msg_lease <> 0.',
							  queue, msg_no) END, queue, msg_no);
END;
