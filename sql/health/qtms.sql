-- Health rows for dbqueue's own processes.

CREATE FUNCTION dbqueue._qtm_health(max_age interval) RETURNS SETOF dbqueue._finding
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	has_launcher boolean := dbqueue._has_launcher() OR pg_is_in_recovery();
BEGIN
	RETURN QUERY
	SELECT 'qtm ' || r.qtm, 'warning',
		   format('its process %s has been in one step for %s%s, and runs no other service meanwhile', r.pid,
				  make_interval(secs => r.seconds),
				  CASE a.wait_event WHEN 'SyncRep' THEN ', waiting for a synchronous standby'
									ELSE ', waiting for a lock of ' || b.who END),
		   CASE WHEN a.wait_event = 'SyncRep' THEN 'Bring the standby back, or change synchronous_standby_names.'
		   WHEN b.who IS NOT NULL THEN 'Let the transaction that has the lock finish, or ' || b.how_to_end
		   ELSE format('See what it waits for in pg_stat_activity. To start it again, run SELECT pg_terminate_backend(%s).', r.pid) END
	FROM dbqueue._running_steps() r LEFT JOIN pg_stat_activity a ON a.pid = r.pid
	LEFT JOIN LATERAL dbqueue._blocker_of(r.pid) b ON true
	WHERE make_interval(secs => r.seconds) >= greatest(max_age, '1 s');

	RETURN QUERY
	SELECT coalesce('qtm ' || w.qtm, 'server'), 'error',
		   CASE WHEN w.qtm IS NULL THEN 'no worker slot is free to start QTMs and to expire messages'
				ELSE format('no worker slot is free for %s of its instances', count(*)) END,
		   'Raise max_worker_processes, or put the services into fewer QTMs.'
	FROM dbqueue._workers() w WHERE w.is_starved GROUP BY w.qtm;

	RETURN QUERY
	SELECT 'server', 'error', 'the dbqueue launcher is not running',
		   'It needs a free worker slot: raise max_worker_processes, and see the server''s log.'
	WHERE NOT has_launcher;
END
$$;
