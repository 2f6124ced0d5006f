-- What to do about a service that is in trouble.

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
			THEN format('If its target was renamed, put the new name in the transfer''s option target. '
						'Otherwise create it again, as with SELECT dbqueue.create_queue(%L).', route.target) END
		WHEN server IS NULL
			THEN format('Run CREATE SERVER %I FOREIGN DATA WRAPPER dbqueue '
						'OPTIONS (host ''...'', port ''...'', dbname ''...'').', route.server)
		WHEN NOT has_server_privilege(route.owner::oid, server, 'USAGE')
			THEN format('Run GRANT USAGE ON FOREIGN SERVER %I TO %s.', route.server, route.owner)
		WHEN NOT EXISTS (SELECT FROM pg_user_mappings m WHERE m.srvid = server AND m.umuser IN (0, route.owner))
			THEN format('Run %s.', dbqueue._mapping_statement(route.owner::text, route.server))
	END;
END
$$;

-- A message can be skipped only into a dead-letter queue.
CREATE FUNCTION dbqueue._remedy_for_block(service text, source text, msg_no bigint) RETURNS text
LANGUAGE sql
RETURN coalesce(dbqueue._remedy_for_rival(service), CASE WHEN msg_no IS NULL THEN 'Remove the cause.' ELSE format(
	'Remove the cause; it then goes on by itself. To give the message up, run %sSELECT dbqueue.skip_message(%L, %s).',
	CASE WHEN NOT dbqueue._queue_options(to_regclass(format('dbq.%I', source))) ? 'dead_letter' THEN format(
		'SELECT dbqueue.define(''queue'', %1$L); SELECT dbqueue.set_option(''queue'', %2$L, ''dead_letter'', %1$L); ',
		left(source, 30) || '_dead', source) END,
	service, msg_no) END);

CREATE FUNCTION dbqueue._remedy_for_retry(service dbqueue.services, owner regrole) RETURNS text
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	target regclass := (SELECT t.queue FROM dbqueue._queue_tables() t
						WHERE t.name = service.target AND service.kind IN ('transfer', 'poller', 'cron'));
	capacity numeric := (dbqueue._queue_options(target) ->> 'capacity')::numeric;
	server text := (SELECT r.options ->> 'server' FROM dbqueue._routes r WHERE r.name = service.name AND NOT r.is_planned);
BEGIN
	RETURN coalesce(dbqueue._remedy_for_drop(service.name), CASE
		WHEN NOT has_table_privilege(owner::oid, target::oid, 'INSERT')
			THEN format('Run GRANT INSERT ON %s TO %s.', target, owner)
		WHEN service.last_error IS NULL THEN 'The cause is shown only to a role that may read its queue.'
		WHEN service.last_error ~ '^its owner.*may not log in' THEN format('Run ALTER ROLE %s LOGIN.', owner)
		WHEN service.last_error ~ '^its owner.*may not connect'
			THEN format('Run GRANT CONNECT ON DATABASE %I TO %s.', current_database(), owner)
		WHEN service.last_error ~ '^waiting for a lock'
			THEN 'End the transaction that has the lock; it then goes on by itself. See pg_locks, or the row of its queue.'
		WHEN service.last_error ~ '^queue "[^"]*" is full' AND capacity IS NOT NULL THEN format(
			'Make room in queue "%1$s"; it then goes on by itself. To raise the capacity, '
			'run SELECT dbqueue.set_option(''queue'', %1$L, ''capacity'', %2$s).', service.target, 2 * capacity)
		WHEN server IS NOT NULL AND service.last_error IN ('the target queue is full', 'the target queue is locked') THEN format(
			'At data source %s: ' || CASE WHEN service.last_error ~ 'full'
				THEN 'Make room in queue "%s": see that its messages are consumed, or raise its capacity.'
				ELSE 'End the transaction that has locked queue "%s"; the row of that queue names it.' END
			|| ' The transfer then goes on by itself.',
			dbqueue._data_source_name(substring(service.target FROM '^(.*):')), substring(service.target FROM '[^:]*$'))
		WHEN service.kind = 'cron' THEN format(
			'Mend queue "%s" or the cron, so that the queue takes the message. The cron then goes on by itself.', service.target)
		WHEN server IS NOT NULL THEN format(
			'Remove the cause: at the target, in the options of foreign server "%s", or in the user mapping of %s. '
			'It then goes on by itself.', server, owner)
		ELSE 'Remove the cause; it then goes on by itself.' END);
END
$$;

CREATE FUNCTION dbqueue._explain_subscription(subscription text, OUT cause text, OUT remedy text)
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
	SELECT format('%s holds it', t.who), format('If that is not stuck, make its consumer faster. Otherwise %s', t.how_to_end)
	INTO cause, remedy
	FROM dbqueue._subscription_holders h, dbqueue._describe_locker(h.pid, h.virtualtransaction) t
	WHERE h.name = subscription;
	IF NOT FOUND THEN
		remedy := format('Start its consumer, or see why that fails. Its source grows meanwhile, so if nobody reads it any '
						 'more, run SELECT dbqueue.drop_service(%L, force => true).', subscription);
	END IF;
END
$$;

-- The listener that is furthest behind. A publisher that has none keeps everything for the first.
CREATE FUNCTION dbqueue._explain_listeners(publisher text, OUT cause text, OUT remedy text)
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
	SELECT format('listener "%s" has not %s them', l.listener, CASE WHEN l.sent > l.confirmed THEN 'confirmed' ELSE 'fetched' END),
		   format('Start that listener, or see why it fails; dbqueue.listeners shows the others. If it is gone for good, '
				  'run SELECT dbqueue.drop_listener(%L, %L, force => true).', l.publisher, l.listener)
	INTO cause, remedy
	FROM dbqueue.listeners l WHERE l.publisher = _explain_listeners.publisher
	ORDER BY l.confirmed, l.listener COLLATE "C" LIMIT 1;
	IF NOT FOUND THEN
		cause := 'it has no listener';
		remedy := format('Add one with SELECT dbqueue.add_listener(%1$L, ''...''). '
						 'If none is to come, run SELECT dbqueue.drop_service(%1$L, force => true).', publisher);
	END IF;
END
$$;

-- Why messages wait for a service that has no error. The cause is NULL if it is not known.
CREATE FUNCTION dbqueue._explain_wait(service dbqueue.services, is_certified boolean, is_open boolean,
									  OUT cause text, OUT remedy text)
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	blocker record;
BEGIN
	-- Only users' code waits for locks. A handler's call is no running step, but holds a message.
	SELECT p.pid, b.* INTO blocker FROM (
		SELECT h.pid, 1 FROM dbqueue._queue_tables() t, dbqueue._holders(t.queue) h
		WHERE service.kind = 'handler' AND t.name = service.source
		UNION ALL
		SELECT r.pid, 2 FROM dbqueue._running_steps() r WHERE service.kind IN ('handler', 'poller') AND r.qtm = service.qtm
	) p (pid, rank), dbqueue._blocker_of(p.pid) b ORDER BY p.rank, p.pid LIMIT 1;

	IF service.state = 'paused' THEN
		cause := 'it is paused';
		remedy := format('Run SELECT dbqueue.resume(%L).', service.name);
	ELSIF blocker.who IS NOT NULL THEN
		cause := format('process %s waits for a lock of %s', blocker.pid, blocker.who);
		remedy := 'Let the transaction that has the lock finish, or ' || blocker.how_to_end;
	ELSIF service.kind = 'subscription' THEN
		SELECT * INTO cause, remedy FROM dbqueue._explain_subscription(service.name);
	ELSIF NOT is_open THEN
		cause := 'its schedule has no further window';
		remedy := format('Give it another schedule. To send them now, run SELECT dbqueue.run_now(%L).', service.name);
	ELSIF service.state = 'scheduled' THEN
		cause := 'no QTM runs it';
		remedy := format('See the state of QTM "%s" in dbqueue.qtms, and the server''s log.', service.qtm);
	ELSIF service.kind = 'worker_group' THEN
		cause := (SELECT 'no worker is connected' FROM dbqueue.workers w WHERE w.worker_group = service.name
				  HAVING bool_or(w.connected) IS NOT TRUE);
		remedy := 'Check its workers in dbqueue.workers, or start more of them.';
	ELSIF is_certified THEN
		SELECT * INTO cause, remedy FROM dbqueue._explain_listeners(service.name);
	ELSE
		remedy := format('See whether another row names queue "%s" or QTM "%s". If none does, it is too slow: %s.',
						 service.source, service.qtm,
						 CASE WHEN service.kind = 'handler' THEN 'make its function faster, or use a QTM with more tokens'
							  WHEN service.kind = 'transfer' AND service.target ~ ':'
								  THEN 'check its target and the network, or give it a QTM of its own'
							  ELSE 'give it a QTM of its own' END);
	END IF;
END
$$;
