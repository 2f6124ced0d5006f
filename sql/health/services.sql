-- Health rows for services and QTMs.

-- What lets a transfer go on after another copy of this database has sent in its name. Where it is not
-- known whether the target has some messages, the first statement repeats them rather than lose them.
CREATE FUNCTION dbqueue._remedy_for_rival(transfer text) RETURNS text
LANGUAGE sql STABLE
BEGIN ATOMIC
	SELECT format('If this server is the one that should send, stop the other and run SELECT dbqueue.rewind(%L, %s).',
				  r.name, r.surely_has + 1)
		|| CASE WHEN r.may_have = r.surely_has THEN '' ELSE
			format(' If the other also had this server''s messages from there to %s, as a primary has its standby''s, '
				   'pass %s instead, or they arrive twice.', r.may_have, r.may_have + 1) END
	FROM dbqueue._rivals r WHERE r.name = transfer AND r.surely_has IS NOT NULL;
END;

-- The statement that makes again what a transfer lacks in this database, or NULL.
CREATE FUNCTION dbqueue._remedy_for_drop(transfer text) RETURNS text
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	route record;
	server oid;
BEGIN
	SELECT r.owner, r.options ->> 'server' AS server, r.options ->> 'target' AS target INTO route
	FROM dbqueue._routes r WHERE r.name = transfer AND NOT r.is_planned;
	server := (SELECT s.oid FROM pg_foreign_server s WHERE s.srvname = route.server);
	RETURN CASE
		WHEN route.server IS NULL THEN CASE
			WHEN route.target IS NOT NULL AND to_regclass('dbq.' || quote_ident(route.target)) IS NULL
			THEN format('If its target was renamed, give the new name to dbqueue.set_option(). '
						'Otherwise create it again, as with SELECT dbqueue.create_queue(%L).', route.target) END
		WHEN server IS NULL
			THEN format('Run CREATE SERVER %I FOREIGN DATA WRAPPER dbqueue '
						'OPTIONS (host ''...'', port ''...'', dbname ''...'').', route.server)
		WHEN NOT has_server_privilege(route.owner::oid, server, 'USAGE')
			THEN format('Run GRANT USAGE ON FOREIGN SERVER %I TO %s.', route.server, route.owner)
		WHEN NOT EXISTS (SELECT FROM pg_user_mappings m WHERE m.srvid = server AND m.umuser IN (0, route.owner))
			THEN format('Run CREATE USER MAPPING FOR %s SERVER %I OPTIONS (user ''...'', password ''...'').',
						route.owner, route.server)
	END;
END
$$;

CREATE FUNCTION dbqueue._remedy_for_subscription(subscription text, qtm text) RETURNS text
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	holder text := (SELECT min(h.holder) FROM dbqueue._subscription_holders h WHERE h.name = subscription);
BEGIN
	IF holder IS NOT NULL THEN
		RETURN format('It is held by %s. If that is stuck, end it; if not, make its consumer faster.', holder);
	END IF;
	RETURN concat_ws(' ',
		format('Start its consumer, or see why that fails. If nobody reads it any more, its source grows until '
			   'you call dbqueue.drop_service(%L, force => true).', subscription),
		(SELECT format('Also start QTM "%s", which moves it past what a filter leaves out.', qtm)
		 FROM dbqueue.qtms q WHERE q.name = qtm HAVING bool_and(q.state = 'stopped')));
END
$$;

CREATE FUNCTION dbqueue._service_health()
RETURNS TABLE (entity text, severity text, problem text, remedy text)
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	has_launcher boolean := dbqueue._has_launcher() OR pg_is_in_recovery();
	max_age interval := current_setting('dbqueue.health_max_age')::interval;
BEGIN
	RETURN QUERY
	SELECT format('%s %s', s.kind, s.name), f.severity, f.problem, f.remedy
	FROM dbqueue.services s, LATERAL (
		SELECT 'error', concat_ws(': ', 'it is blocked', s.last_error),
			   coalesce(dbqueue._remedy_for_rival(s.name), format('Remove the cause, or call dbqueue.skip(%L).', s.name))
		WHERE s.state = 'blocked'
		UNION ALL
		SELECT 'warning', concat_ws(': ', 'it is retrying', s.last_error),
			   coalesce(dbqueue._remedy_for_drop(s.name),
						CASE WHEN s.last_error IS NULL THEN 'The cause is shown only to a role that may read its queue.'
						WHEN s.kind = 'cron' AND s.last_error !~ '^waiting for a lock' THEN format(
							'Make room in queue "%s", or mend it or the cron so that it takes the message. '
							'The cron then goes on by itself.', s.target)
						ELSE 'Remove the cause; it then goes on by itself.' END)
		WHERE s.state = 'retrying'
		UNION ALL
		SELECT 'warning', 'it is held, because this database is a copy',
			   format('If this copy is to take over, stop the original. Then %scall dbqueue.resume(%L).',
					  'run DROP SUBSCRIPTION ' || quote_ident(dbqueue._feeding_subscription()) || ' and ', s.name)
		WHERE s.state = 'held'
		UNION ALL
		SELECT 'warning', format('%s messages have waited for up to %s', s.backlog, s.oldest_age),
			   CASE WHEN s.state = 'paused' THEN format('Call dbqueue.resume(%L).', s.name)
					WHEN s.kind = 'subscription' THEN dbqueue._remedy_for_subscription(s.name, s.qtm)
					WHEN s.state = 'running' AND s.kind = 'worker_group'
						THEN 'Check its workers in dbqueue.workers, or start more of them.'
					WHEN s.state = 'running' AND s.name IN (SELECT l.publisher FROM dbqueue.listeners l)
						THEN 'See which listener is behind in dbqueue.listeners.'
					ELSE format('See the state of QTM "%s" in dbqueue.qtms.', s.qtm) END
		WHERE s.state IN ('running', 'scheduled', 'paused') AND s.oldest_age > max_age
			AND (s.state <> 'scheduled' OR s.next_run IS NULL)
	) f (severity, problem, remedy);

	RETURN QUERY
	SELECT 'subscription ' || s.name, 'error',
		   format('nobody can move its cursor, since the queue''s owner has no sequence %s', n.sequence),
		   format('If it is being restored, wait. Otherwise run CREATE SEQUENCE %s OWNED BY %s.msg_no as role %s, '
				  'and grant USAGE on it to its consumers.', n.sequence, t.queue, t.owner)
	FROM dbqueue._service_definitions s
	JOIN dbqueue._queue_tables() t ON t.name = s.options ->> 'queue'
	CROSS JOIN LATERAL format('dbq.%I', s.name || '$cursor') n (sequence)
	WHERE s.kind = 'subscription' AND dbqueue._cursor_sequence(s.name, t.queue) IS NULL;

	RETURN QUERY
	SELECT 'transfer ' || g.name, 'error',
		   format('its target went back in time, and messages %s to %s are no longer retained',
				  lower(g.missing), upper(g.missing) - 1),
		   format('Recover them from a backup, then call dbqueue.resume(%L) in its own database to clear this.', g.name)
	FROM dbqueue._gaps g;

	RETURN QUERY
	SELECT format('%s %s', o.kind, o.name), 'warning',
		   format('%s may have missed messages %s to %s, which left the source before it was made again',
				  coalesce('listener "' || o.listener || '"', 'it'), lower(o.numbers), upper(o.numbers) - 1),
		   format('If they matter, recover them from another reader or a backup. '
				  'Call dbqueue.resume(%L) in its own database to clear this.',
				  o.name)
	FROM dbqueue._omissions o WHERE o.kind <> 'cron';

	RETURN QUERY
	SELECT 'queue ' || t.name, 'warning', concat_ws(': ', 'it cannot be trimmed', s.error),
		   'Remove the cause; trimming then goes on by itself.'
	FROM dbqueue._service_statuses() s JOIN dbqueue._queue_tables() t ON t.queue = s.queue
	WHERE s.id = dbqueue._upkeep_id(s.queue) AND s.state = 'retrying';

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
