-- Health rows for messages that wait for an administrator, and for consumers that hold up VACUUM.

CREATE FUNCTION dbqueue._find_stuck_messages(queue regclass)
RETURNS TABLE (msg_no bigint, is_set_aside boolean, error text)
LANGUAGE c STRICT ROWS 1 AS 'MODULE_PATHNAME', 'dbqueue_find_stuck_messages';

-- As in _census, one queue must not stall or break the view.
CREATE FUNCTION dbqueue._stuck_messages(queue regclass)
RETURNS TABLE (msg_no bigint, is_set_aside boolean, error text)
LANGUAGE plpgsql ROWS 1 SET search_path = pg_catalog, pg_temp SET lock_timeout = '5ms' AS $$
BEGIN
	RETURN QUERY SELECT * FROM dbqueue._find_stuck_messages(queue);
EXCEPTION WHEN lock_not_available OR data_exception OR index_corrupted THEN
	RETURN;
END
$$;

CREATE FUNCTION dbqueue._trim_error(queue regclass) RETURNS text
LANGUAGE c STRICT AS 'MODULE_PATHNAME', 'dbqueue_trim_error';

CREATE FUNCTION dbqueue._snapshot_waiters() RETURNS TABLE (queue regclass, pid integer, seconds bigint)
LANGUAGE c ROWS 1 AS 'MODULE_PATHNAME', 'dbqueue_snapshot_waiters';

CREATE FUNCTION dbqueue._obstacle_health(max_age interval) RETURNS SETOF dbqueue._finding
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET jit = off AS $$
BEGIN
	RETURN QUERY
	SELECT q.name, 'error',
		   CASE WHEN m.is_set_aside
				THEN format('message %s is set aside, since the server crashed twice while it was handled', m.msg_no)
				WHEN m.msg_no IS NULL THEN concat('its expired and spent messages cannot be removed', ': ' || m.error)
				ELSE format('message %s cannot become a dead letter%s', m.msg_no, ': ' || m.error) END,
		   CASE WHEN m.is_set_aside
				THEN format('Mend the handler, and run SELECT dbqueue.nack(%1$L, msg_no || '':'' || abs(msg_lease), ''0'') '
							'FROM %2$s WHERE msg_no = %3$s. Or remove it with SELECT dbqueue.discard(%1$L, %3$s).',
							q.name, q.queue, m.msg_no)
				WHEN m.msg_no IS NULL THEN 'Remove the cause. It is tried again every 30 seconds.'
				ELSE format('Change or drop the index that rejects it, or remove it with SELECT dbqueue.discard(%L, %s).',
							q.name, m.msg_no) END
	FROM dbqueue._queues() q CROSS JOIN LATERAL dbqueue._stuck_messages(q.queue) m;

	RETURN QUERY
	SELECT q.name, 'warning', 'its old history or spent unique keys cannot be removed: ' || t.error,
		   'Remove the cause. It is tried again every 30 seconds.'
	FROM dbqueue._queues() q CROSS JOIN LATERAL dbqueue._trim_error(q.queue) t (error)
	WHERE t.error IS NOT NULL;

	RETURN QUERY
	SELECT q.name, 'warning',
		   format('the consumer of pid %s has waited for %s with a snapshot, which keeps dead rows in every table',
				  w.pid, make_interval(secs => w.seconds)),
		   'Use a shorter wait, or a statement that only selects from the call, outside any function.'
	FROM dbqueue._snapshot_waiters() w JOIN dbqueue._queues() q ON q.queue = w.queue
	WHERE make_interval(secs => w.seconds) >= dbqueue._threshold(q.options, max_age);
END
$$;
