-- Naming a transaction that is in the way, and the health row of a queue that one has locked.

-- Takes a pid, or else the id of a prepared transaction. `how_to_end` starts in lower case.
CREATE FUNCTION dbqueue._name_transaction(pid integer, transaction xid,
										  OUT who text, OUT how_to_end text, OUT prepared timestamptz)
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
	IF pid IS NOT NULL THEN
		who := format('the open transaction of pid %s%s', pid, (
			SELECT ' (' || nullif(concat_ws(', ', a.usename, nullif(a.application_name, '')), '') || ')'
			FROM pg_stat_activity a WHERE a.pid = _name_transaction.pid));
		how_to_end := format('end it, if need be with SELECT pg_terminate_backend(%s).', pid);
	ELSE
		SELECT format('prepared transaction %L', p.gid),
			   format('run COMMIT PREPARED %1$L. Or run ROLLBACK PREPARED %1$L.', p.gid), p.prepared
		INTO who, how_to_end, prepared
		FROM pg_prepared_xacts p WHERE p.transaction = _name_transaction.transaction;
	END IF;
END
$$;

-- The transaction that a process waits for, through any others that wait themselves; no row if it waits for no lock.
-- pg_blocking_pids() gives 0 for a prepared transaction, which is then found by the lock that it holds.
CREATE FUNCTION dbqueue._blocker_of(waiter integer) RETURNS TABLE (who text, how_to_end text)
LANGUAGE sql STRICT ROWS 1
BEGIN ATOMIC
	WITH RECURSIVE chain (behind, pid) AS (
		SELECT waiter, unnest(pg_blocking_pids(waiter))
		UNION
		SELECT c.pid, unnest(pg_blocking_pids(c.pid)) FROM chain c
	)
	SELECT t.who, t.how_to_end
	FROM chain c, dbqueue._name_transaction(nullif(c.pid, 0), (
		SELECT p.transaction FROM pg_catalog.pg_locks wanted
		JOIN pg_catalog.pg_locks held ON held.pid IS NULL AND held.locktype = wanted.locktype
			AND (held.database, held.relation, held.transactionid, held.classid, held.objid) IS NOT DISTINCT FROM
				(wanted.database, wanted.relation, wanted.transactionid, wanted.classid, wanted.objid)
		JOIN pg_catalog.pg_locks own ON own.pid IS NULL AND own.virtualtransaction = held.virtualtransaction
		JOIN pg_catalog.pg_prepared_xacts p ON p.transaction = own.transactionid
		WHERE c.pid = 0 AND wanted.pid = c.behind AND NOT wanted.granted LIMIT 1)) t
	WHERE cardinality(pg_blocking_pids(c.pid)) = 0 AND t.who IS NOT NULL
	ORDER BY c.pid LIMIT 1;
END;

-- As _name_transaction(). If that transaction waits for a lock, the one to end is its blocker.
CREATE FUNCTION dbqueue._describe_transaction(pid integer, transaction xid,
											  OUT who text, OUT how_to_end text, OUT prepared timestamptz)
LANGUAGE sql
BEGIN ATOMIC
	SELECT t.who || coalesce(', which waits for a lock of ' || b.who || ',', ''),
		   coalesce('turn to the transaction that it waits for, and ' || b.how_to_end, t.how_to_end), t.prepared
	FROM dbqueue._name_transaction(pid, transaction) t LEFT JOIN dbqueue._blocker_of(pid) b ON true;
END;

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
-- stops writers is a row once somebody has waited for it that long. A lock that is only asked for does the same harm,
-- and withdrawing the request ends that harm.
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
			   'Let that finish, or ' || CASE WHEN culprit.granted THEN t.how_to_end
											  ELSE (dbqueue._name_transaction(culprit.pid, NULL)).how_to_end END
		FROM dbqueue._describe_locker(culprit.pid, culprit.virtualtransaction) t;
	ELSIF is_unreadable AND dbqueue._queue_options(queue) IS NOT NULL THEN
		RETURN QUERY VALUES ('it could not be checked, because it or one of its indexes was locked',
							 'Look again. If this stays, find the lock in pg_locks.');
	END IF;
END
$$;
