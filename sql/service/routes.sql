-- The routes that transfers make between queues, be they in this database or only planned here.

-- A queue that this database has or plans. Its options are NULL if there is none.
CREATE FUNCTION dbqueue._defined_queue(address text, OUT options jsonb, OUT owner regrole)
LANGUAGE sql
BEGIN ATOMIC
	SELECT p.definition, p.owner FROM dbqueue._live_plan p
	WHERE p.kind = 'queue' AND p.name = split_part(_defined_queue.address, ':', 3)
	  AND p.address = _defined_queue.address
	UNION ALL
	SELECT dbqueue._queue_options(t.queue), t.owner FROM dbqueue._queue_tables() t
	WHERE dbqueue._place_of(address) = dbqueue._here() AND t.name = split_part(address, ':', 3);
END;

-- Keeps a queue that this database has or plans from changing until the transaction ends.
CREATE FUNCTION dbqueue._require_queue(address text, OUT options jsonb, OUT owner regrole)
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
	PERFORM dbqueue._require_administered('queue', address);
	IF dbqueue._place_of(address) = dbqueue._here() THEN
		PERFORM dbqueue._lock_queue_table(split_part(address, ':', 3), 'refer');
	END IF;
	PERFORM dbqueue._take_plan_turn('queue', address);
	SELECT q.options, q.owner INTO options, owner FROM dbqueue._defined_queue(address) q;
	IF options IS NULL THEN
		RAISE undefined_object USING MESSAGE = format('queue "%s" is not defined', address),
			HINT = 'See dbqueue.queues, or call dbqueue.create_queue().';
	END IF;
END
$$;

-- Every transfer that this database has or plans, with the full addresses of its queues.
-- A reader's own condition may be tried on any service's row, so a cron's body is taken out first.
CREATE VIEW dbqueue._routes AS
SELECT t.id, t.name, t.owner, t.is_planned, t.options, t.place || ':' || (t.options ->> 'source') AS source,
	   CASE WHEN strpos(t.options ->> 'target', ':') = 0 THEN t.place || ':' ELSE '' END
		   || (t.options ->> 'target') AS target
FROM (SELECT s.id, s.name, s.owner::regrole, false, dbqueue._here(),
			 s.options - 'body' || jsonb_build_object('source', s.queue_name, 'qtm', s.qtm, 'is_paused', s.is_paused)
	  FROM dbqueue._live_services s WHERE s.kind = 'transfer'
	  UNION ALL
	  SELECT p.id, p.name, p.owner, true, dbqueue._place_of(p.address), p.definition
	  FROM dbqueue._live_plan p WHERE p.kind = 'transfer'
) t (id, name, owner, is_planned, place, options);

CREATE FUNCTION dbqueue._check_route_types(transfer text, source text, target text, filter jsonb)
RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	accepted jsonb := (dbqueue._defined_queue(target)).options -> 'message_types';
	refused text;
BEGIN
	SELECT min(sent) INTO refused
	FROM jsonb_array_elements_text((dbqueue._defined_queue(source)).options -> 'message_types') sent
	WHERE coalesce(filter ? sent, true) AND NOT accepted ? sent;
	IF refused IS NOT NULL THEN
		RAISE wrong_object_type USING
			MESSAGE = format('queue "%s" does not accept message type "%s", which transfer "%s" sends',
							 dbqueue._short_address(target), refused, transfer),
			HINT = 'Add the type to the target, or leave it out of the transfer''s message_types.';
	END IF;
END
$$;

-- After a change to a queue's message types.
CREATE FUNCTION dbqueue._check_routes_of(address text) RETURNS void
LANGUAGE sql
BEGIN ATOMIC
	SELECT dbqueue._check_route_types(r.name, r.source, r.target, r.options -> 'message_types')
	FROM dbqueue._routes r WHERE address IN (r.source, r.target);
END;

CREATE FUNCTION dbqueue._check_no_cycle(transfer text, source text, target text) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
	PERFORM dbqueue._take_turn('routes');
	IF EXISTS (
		WITH RECURSIVE route AS MATERIALIZED (
			SELECT r.source, r.target FROM dbqueue._routes r WHERE r.name <> transfer
		), reached (address) AS (
			SELECT target
			UNION
			SELECT r.target FROM reached JOIN route r ON r.source = reached.address)
		SELECT FROM reached WHERE reached.address = source)
	THEN
		RAISE invalid_parameter_value USING
			MESSAGE = format('transfer "%s" would make a cycle', transfer),
			DETAIL = format('Messages sent to queue "%s" would come back to queue "%s".',
							dbqueue._short_address(target), dbqueue._short_address(source)),
			HINT = 'Choose a target that does not lead to the source.';
	END IF;
END
$$;

-- Checks what can be seen from here of a route. Only a catalog knows the queues of other sites.
CREATE FUNCTION dbqueue._check_route(transfer text, source text, target text, filter jsonb) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	place text := dbqueue._place_of(target);
	target_role text;
BEGIN
	IF place <> dbqueue._here() THEN
		PERFORM FROM dbqueue._data_source d WHERE d.place = dbqueue._place_of(target) FOR KEY SHARE;
		PERFORM dbqueue._find_data_source(place);
		IF dbqueue._is_foreign(place) OR NOT dbqueue._is_catalog() THEN
			RETURN;
		END IF;
	END IF;

	target_role := (dbqueue._require_queue(target)).options ->> 'role';
	PERFORM dbqueue._check_route_types(transfer, source, target, filter);
	IF target_role = 'source' THEN
		PERFORM dbqueue._check_no_cycle(transfer, source, target);
	END IF;
END
$$;

-- The plan that a service's name stands for, or NULLs. Names are unique in a catalog.
CREATE FUNCTION dbqueue._planned_service(service text, OUT kind text, OUT address text)
LANGUAGE sql
BEGIN ATOMIC
	SELECT p.kind, coalesce(p.place, dbqueue._here()) || ':' || p.name
	FROM dbqueue._full_address('service', service) given
	JOIN dbqueue._plan p ON p.name = split_part(given, ':', 3) AND dbqueue._family(p.kind) = 'service'
	WHERE (strpos(service, ':') = 0 OR coalesce(p.place, dbqueue._here()) = dbqueue._place_of(given))
	  AND NOT (p.is_dropped AND strpos(service, ':') = 0
			   AND EXISTS (SELECT FROM dbqueue._service_definitions s WHERE s.name = p.name))
	ORDER BY p.is_dropped LIMIT 1;
END;

CREATE FUNCTION dbqueue._refuse_planned_service(service text) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	kind text;
	place text;
BEGIN
	SELECT s.kind, dbqueue._place_of(s.address) INTO kind, place FROM dbqueue._planned_service(service) s;
	IF place IS NOT NULL THEN
		RAISE undefined_object USING MESSAGE = format('%s "%s" does not run in this database', kind, service),
			HINT = CASE place WHEN dbqueue._here() THEN 'Call dbqueue.implement() first.'
				   ELSE format('Connect to the database of data source "%s".', split_part(place, ':', 2)) END;
	END IF;
END
$$;

-- Takes the turn, and tells whether the name is free. Services of all kinds and places share their names.
CREATE FUNCTION dbqueue._claim_service_name(service text, if_not_exists boolean) RETURNS boolean
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
	PERFORM dbqueue._take_turn('service ' || service);
	IF EXISTS (SELECT FROM dbqueue._live_services s WHERE s.name = service)
		OR EXISTS (SELECT FROM dbqueue._live_plan p WHERE p.name = service AND dbqueue._family(p.kind) = 'service')
	THEN
		PERFORM dbqueue._report_duplicate('service', service, if_not_exists);
		RETURN false;
	END IF;
	RETURN true;
END
$$;
