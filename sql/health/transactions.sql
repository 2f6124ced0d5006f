-- Naming a transaction that is in the way, and the health row of a queue that one has locked.

-- Takes a pid, or else the id of a prepared transaction. `how_to_end` starts in lower case.
CREATE FUNCTION dbqueue._describe_transaction(pid integer, transaction xid,
											  OUT who text, OUT how_to_end text, OUT prepared timestamptz)
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
	IF pid IS NOT NULL THEN
		who := format('the open transaction of pid %s%s', pid, (
			SELECT ' (' || nullif(concat_ws(', ', a.usename, nullif(a.application_name, '')), '') || ')'
			FROM pg_stat_activity a WHERE a.pid = _describe_transaction.pid));
		how_to_end := format('end it, if need be with SELECT pg_terminate_backend(%s).', pid);
	ELSE
		SELECT format('prepared transaction %L', p.gid),
			   format('run COMMIT PREPARED %1$L. Or run ROLLBACK PREPARED %1$L.', p.gid), p.prepared
		INTO who, how_to_end, prepared
		FROM pg_prepared_xacts p WHERE p.transaction = _describe_transaction.transaction;
	END IF;
END
$$;

-- The same for a row of pg_locks.
CREATE FUNCTION dbqueue._describe_locker(pid integer, virtualtransaction text, OUT who text, OUT how_to_end text)
LANGUAGE sql
BEGIN ATOMIC
	SELECT coalesce(t.who, 'a transaction on the primary'), coalesce(t.how_to_end, 'end it there.')
	FROM dbqueue._describe_transaction(pid, (
		SELECT p.transaction FROM pg_catalog.pg_locks l JOIN pg_catalog.pg_prepared_xacts p ON p.transaction = l.transactionid
		WHERE _describe_locker.pid IS NULL AND l.pid IS NULL AND l.virtualtransaction = _describe_locker.virtualtransaction
		LIMIT 1)) t;
END;

-- A lock that keeps even the views out is a row at once, since nothing else can be said of the queue. One that only
-- stops writers is a row once somebody has waited for it that long. A lock that is only asked for does the same harm.
CREATE FUNCTION dbqueue._lock_problem(queue regclass, name text, threshold interval, is_unreadable boolean)
RETURNS TABLE (problem text, remedy text)
LANGUAGE plpgsql ROWS 1 SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	culprit record;
BEGIN
	WITH lock AS MATERIALIZED (
		SELECT l.* FROM pg_locks l JOIN pg_database d ON d.oid = l.database AND d.datname = current_database()
		WHERE l.locktype = 'relation' AND l.relation IN (queue, to_regclass(format('dbq.%I', name || '$history'))))
	SELECT l.pid, l.virtualtransaction, l.granted INTO culprit FROM lock l
	WHERE l.mode IN ('ShareLock', 'ShareRowExclusiveLock', 'ExclusiveLock', 'AccessExclusiveLock')
		AND (is_unreadable OR EXISTS (
			SELECT FROM lock w WHERE w.mode = 'RowExclusiveLock' AND w.waitstart <= clock_timestamp() - threshold))
	ORDER BY l.granted DESC, l.waitstart LIMIT 1;

	IF FOUND THEN
		RETURN QUERY
		SELECT format('%s, because %s %s', CASE WHEN is_unreadable THEN 'it cannot be used or checked' ELSE 'it cannot be used' END,
					  t.who, CASE WHEN culprit.granted THEN 'has locked it' ELSE 'is waiting to lock it' END),
			   'Let that finish, or ' || t.how_to_end
		FROM dbqueue._describe_locker(culprit.pid, culprit.virtualtransaction) t;
	ELSIF is_unreadable AND dbqueue._queue_options(queue) IS NOT NULL THEN
		RETURN QUERY VALUES ('it could not be checked, because it or one of its indexes was locked',
							 'Look again. If this stays, find the lock in pg_locks.');
	END IF;
END
$$;
