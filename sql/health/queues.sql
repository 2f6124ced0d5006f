-- Health rows for queues, and for what keeps VACUUM from cleaning them.

-- Why a queue's dead letters have nowhere to go, or NULL.
CREATE FUNCTION dbqueue._dead_letter_defect(owner regrole, dead_letter regclass, defect text)
RETURNS text
LANGUAGE sql
RETURN CASE
	WHEN dead_letter IS NULL THEN 'does not exist'
	WHEN defect IS NOT NULL THEN 'is not usable'
	WHEN NOT dbqueue._queue_options(dead_letter) @> '{"layout": "packaged", "role": "target"}'
		THEN 'is not a packaged target queue'
	WHEN NOT has_table_privilege(owner::oid, dead_letter::oid, 'INSERT')
		THEN format('does not allow INSERT by %s', owner)
	WHEN EXISTS (SELECT FROM pg_catalog.pg_class c, pg_catalog.pg_roles r
				 WHERE c.oid = dead_letter AND c.relrowsecurity
					AND r.oid = owner AND NOT r.rolsuper AND NOT r.rolbypassrls
					AND (c.relforcerowsecurity OR NOT pg_has_role(r.oid, c.relowner, 'USAGE')))
		THEN format('has row-level security that applies to %s', owner)
END;

-- A source queue's dead letters were skipped by one of its services, so redrive() needs to be told where they go.
-- Where other queues share the dead-letter queue, that must not take their letters along.
CREATE FUNCTION dbqueue._remedy_for_dead_letters(queue text, letters bigint, sources text[], has_targets boolean) RETURNS text
LANGUAGE sql STABLE
BEGIN ATOMIC
	SELECT concat_ws(' ', format('See why with SELECT * FROM dbqueue.browse(%L).', queue),
		CASE WHEN has_targets THEN format('To send %s, run SELECT dbqueue.redrive(%L).',
			CASE WHEN count(*) = 0 THEN 'them back' ELSE 'back those that were not skipped' END, queue) END,
		string_agg(format('To put those that were skipped into "%s" again, run SELECT ', s) || CASE
			WHEN has_targets OR cardinality(sources) > 1 THEN format(
				'dbqueue.redrive_messages(%1$L, array_agg(msg_no), %2$L) FROM dbqueue.browse(%1$L, %3$s) '
				'WHERE msg_headers #>> ''{dead_letter,queue}'' = %2$L.', queue, s, least(letters, 2147483647))
			ELSE format('dbqueue.redrive(%L, to_queue => %L).', queue, s) END, ' ' ORDER BY s COLLATE "C"),
		CASE WHEN count(*) > 0 THEN 'All the readers of that source then get them, also those that have had them already.' END,
		format('To give them up, run SELECT dbqueue.purge(%L).', queue))
	FROM unnest(sources) s;
END;

-- Those who keep VACUUM from removing this database's dead rows. `since` is NULL for a slot, and for
-- a session that the caller may not look into.
CREATE FUNCTION dbqueue._vacuum_blockers()
RETURNS TABLE (transactions integer, since timestamptz, who text, remedy text)
LANGUAGE sql
BEGIN ATOMIC
	SELECT greatest(age(a.backend_xmin), age(a.backend_xid)), a.xact_start,
		   format(CASE WHEN a.datid IS NULL THEN 'a query on the standby served by pid %s'
				  ELSE 'the transaction of pid %s' END, a.pid),
		   CASE WHEN a.datid IS NULL THEN 'End the long query on that standby.'
		   ELSE format('End that transaction, if need be with SELECT pg_terminate_backend(%s).', a.pid) END
	FROM pg_catalog.pg_stat_activity a
	WHERE (a.backend_xmin IS NOT NULL OR a.backend_xid IS NOT NULL)
		AND (a.datid IS NULL OR a.datname = current_database())
		AND a.pid NOT IN (SELECT v.pid FROM pg_catalog.pg_stat_progress_vacuum v)
	UNION ALL
	SELECT age(p.transaction), p.prepared, format('prepared transaction %L', p.gid),
		   format('Run COMMIT PREPARED %1$L or ROLLBACK PREPARED %1$L.', p.gid)
	FROM pg_catalog.pg_prepared_xacts p
	WHERE p.database = current_database()
	UNION ALL
	SELECT age(s.xmin), NULL,
		   format('replication slot "%s"%s', s.slot_name, ' (pid ' || s.active_pid || ')'),
		   'End the long query on its standby, or drop the slot if it is no longer used.'
	FROM pg_catalog.pg_replication_slots s
	WHERE s.xmin IS NOT NULL;
END;

-- A blocker is worth naming once it is old, by the clock or in transactions, or a vacuum has come
-- and gone in its time.
CREATE FUNCTION dbqueue._vacuum_health(max_age interval) RETURNS SETOF dbqueue._finding
LANGUAGE sql
BEGIN ATOMIC
	WITH blocker AS MATERIALIZED (SELECT * FROM dbqueue._vacuum_blockers())
	SELECT DISTINCT ON (q.name) q.name, 'warning',
		   format('%s keeps %s dead rows from being vacuumed', b.who, dead_rows), b.remedy
	FROM dbqueue._queues() q, pg_catalog.pg_stat_get_dead_tuples(q.queue) dead_rows, blocker b
	WHERE dead_rows >= 1000
		AND (b.transactions >= 100000
			 OR b.since <= greatest(clock_timestamp() - dbqueue._threshold(q.options, max_age),
									pg_stat_get_last_vacuum_time(q.queue), pg_stat_get_last_autovacuum_time(q.queue)))
	ORDER BY q.name, b.transactions DESC, b.since;
END;

CREATE FUNCTION dbqueue._queue_health(max_age interval) RETURNS SETOF dbqueue._finding
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET jit = off AS $$
DECLARE
	has_services boolean;
	sources text[];
	awaited oid[] := ARRAY(SELECT l.relation FROM pg_locks l WHERE NOT l.granted AND l.locktype = 'relation');
	-- A table that was renamed by hand may have a name that no address allows.
	address_prefix text := left(dbqueue._full_address('queue', 'q'), -1);
BEGIN
	SELECT count(*) > 0, array_agg(s.source) INTO has_services, sources FROM dbqueue.services s
	WHERE s.state IS NOT NULL;

	RETURN QUERY
	WITH queue AS MATERIALIZED (
		SELECT q.*, c.*, c AS figures, c.ready + c.delayed + c.leased + c.lapsed AS stored,
			   q.options ->> 'role' = 'source' AS is_source,
			   q.options ->> 'dead_letter' AS dead_letter, (q.options ->> 'capacity')::bigint AS capacity
		FROM dbqueue._queues() q CROSS JOIN LATERAL dbqueue._census(q.queue) c
	)
	SELECT q.name, 'error', format('the queue is not usable. %s', q.defect),
		   'If it is being restored, wait. ' || CASE
			   WHEN q.defect ~ '^Its index .*[$]no" is missing' THEN format(
				   'Otherwise run ALTER TABLE %s ADD CONSTRAINT %I PRIMARY KEY (msg_no).', q.queue, q.name || '$no')
			   WHEN q.defect ~ '^Its (index .*[$](key|leased)|trigger "dbqueue_release)" is missing' THEN format(
				   'Otherwise run SELECT dbqueue._mend_limits(%L).', q.queue)
			   WHEN q.defect ~ '^Its history table(, or| lacks)' THEN format(
				   'Otherwise run SELECT dbqueue._equip_for_history(%L).', q.queue)
			   WHEN q.defect ~ '^Its index ' THEN format(
				   'Otherwise run SELECT dbqueue._index_queue(%L, %L).', q.queue, q.options ->> 'ordering')
			   ELSE 'If it was altered by hand, undo that.' END
	FROM queue q WHERE q.defect IS NOT NULL

	UNION ALL
	SELECT t.name, 'error', 'the queue is not usable. Its trigger "dbqueue_guard" is missing or malformed.',
		   'If it is being restored, wait. Otherwise copy its rows out, and drop the table.'
	FROM dbqueue._queue_tables() t
	JOIN pg_attribute a ON a.attrelid = t.queue AND a.attname = 'msg_lease'
	WHERE dbqueue._queue_options(t.queue) IS NULL

	UNION ALL
	SELECT q.name, 'warning', 'rows that replication writes into the queue would go unnoticed',
		   format('Run ALTER TABLE %s ENABLE ALWAYS TRIGGER dbqueue_watch.', q.queue)
	FROM queue q JOIN pg_trigger w ON w.tgrelid = q.queue AND w.tgname = 'dbqueue_watch'
	WHERE w.tgenabled IN ('O', 'R')

	UNION ALL
	SELECT q.name, 'warning', 'rows that replication deletes from the queue would not free their keys or places',
		   format('Run ALTER TABLE %s ENABLE ALWAYS TRIGGER dbqueue_release.', q.queue)
	FROM queue q JOIN pg_trigger r ON r.tgrelid = q.queue AND r.tgname = 'dbqueue_release'
	WHERE r.tgenabled = 'O' AND dbqueue._has_limits(q.options)

	UNION ALL
	SELECT q.name, 'error', format('the queue is full, at its capacity of %s', q.capacity),
		   format('Consume its messages faster%s. To raise the capacity, run SELECT dbqueue.set_option(''queue'', %L, ''capacity'', %s).',
				  CASE WHEN q.is_source THEN ', or shorten its services'' retention' END, q.name, 2 * q.stored)
	FROM queue q WHERE q.stored >= q.capacity * CASE WHEN q.estimated THEN 0.98 ELSE 1 END

	UNION ALL
	SELECT q.name, 'error', format('its dead-letter queue "%s" %s', q.dead_letter, f.reason),
		   CASE WHEN d.queue IS NULL THEN format('To make it again, run SELECT dbqueue.create_queue(%L).', q.dead_letter)
				WHEN f.reason ~ '^does not allow' THEN format('Run GRANT INSERT ON %s TO %s.', d.queue, q.owner)
				ELSE 'Put that right, or name another queue in the option dead_letter.' END
	FROM queue q LEFT JOIN queue d ON d.name = q.dead_letter
	CROSS JOIN LATERAL dbqueue._dead_letter_defect(q.owner, d.queue, d.defect) f (reason)
	WHERE q.dead_letter IS NOT NULL AND f.reason IS NOT NULL

	UNION ALL
	SELECT q.name, 'warning', format('holds dead letters: %s', q.stored),
		   dbqueue._remedy_for_dead_letters(q.name, q.stored, array_agg(s.name) FILTER (WHERE s.is_source),
											bool_or(s.is_source IS NOT TRUE))
	FROM queue q JOIN queue s ON s.dead_letter = q.name WHERE q.stored > 0 GROUP BY q.name, q.stored

	UNION ALL
	SELECT q.name, 'warning', f.problem, f.remedy
	FROM (SELECT * FROM queue q WHERE q.stored IS NOT NULL OFFSET 0) q,
		 dbqueue._flow_problems(q.queue, q.name, q.options, q.figures, dbqueue._threshold(q.options, max_age),
								q.name IN (SELECT s.dead_letter FROM queue s) IS TRUE) f

	UNION ALL
	SELECT q.name, 'warning', l.problem, l.remedy
	FROM (SELECT * FROM queue q WHERE q.defect IS NULL AND (q.stored IS NULL OR q.queue = ANY (awaited)) OFFSET 0) q,
		 dbqueue._lock_problem(q.queue, q.name, dbqueue._threshold(q.options, max_age), q.stored IS NULL) l

	UNION ALL
	SELECT q.name, 'warning', 'no service reads this source queue, so it keeps every message',
		   'Attach one with the function create_transfer, create_publisher or create_subscription.'
	FROM queue q
	WHERE q.is_source AND q.stored > 0
		AND (ARRAY[q.name, address_prefix || q.name] && sources) IS NOT TRUE

	UNION ALL
	SELECT 'server', 'warning',
		   'dbqueue is not preloaded, so after a restart services and expiry wait for its first use',
		   'Add dbqueue to shared_preload_libraries, and restart the server.'
	WHERE NOT dbqueue._is_preloaded()
		AND (has_services OR EXISTS (SELECT FROM queue q WHERE q.needs_sweeping));
END
$$;
