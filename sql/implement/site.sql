-- A site's side of dbqueue.implement(). The catalog sends the entities that the site should have or
-- drop, each as {key, kind, name, definition, is_dropped, is_forced, is_anothers}.

CREATE FUNCTION dbqueue._explain(message text, detail text, hint text) RETURNS text
LANGUAGE sql IMMUTABLE
RETURN concat_ws(' ', message || CASE WHEN detail || hint <> '' THEN '.' ELSE '' END,
				 nullif(detail, ''), nullif(hint, ''));

-- The queue that a service takes its messages from, if the catalog drops that too, and without force.
CREATE FUNCTION dbqueue._queue_dropped_with(service jsonb, entities jsonb) RETURNS text
LANGUAGE sql
BEGIN ATOMIC
	SELECT e ->> 'name'
	FROM dbqueue._service_definitions s JOIN dbqueue._kind k ON k.name = s.kind, jsonb_array_elements(entities) e
	WHERE s.name = service ->> 'name' AND s.kind = service ->> 'kind' AND s.place IS NULL AND NOT k.fills_queue
	  AND e -> 'name' = s.options -> k.queue_option AND dbqueue._is_marked(e)
	  AND e @> '{"kind": "queue", "is_dropped": true, "is_forced": false}';
END;

CREATE FUNCTION dbqueue._apply_entity(entity jsonb, entities jsonb) RETURNS text
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	kind text := entity ->> 'kind';
	entity_name text := entity ->> 'name';
	wanted jsonb := nullif(entity -> 'definition', 'null');
	is_dropped boolean := coalesce(entity -> 'is_dropped' = 'true', false);
	is_known boolean := dbqueue._is_marked(entity);
	dropped_source text;
	action text;
BEGIN
	IF is_dropped AND NOT is_known THEN
		RETURN NULL;
	ELSIF is_dropped THEN
		IF entity -> 'is_forced' IS DISTINCT FROM 'true' THEN
			dropped_source := dbqueue._queue_dropped_with(entity, entities);
		END IF;

		IF dropped_source IS NOT NULL AND kind = 'handler' THEN
			PERFORM dbqueue._require_drained(entity_name, dropped_source);
			PERFORM dbqueue._apply_drop(kind, entity_name, false);
			action := 'drop';
		ELSIF dropped_source IS NOT NULL THEN
			PERFORM dbqueue._apply_drop_with_source(entity_name, dropped_source);
			action := 'drop';
		-- A type that the site's own queues have come to use is the site's from now on.
		ELSIF kind <> 'message_type' OR NOT EXISTS (
			SELECT FROM dbqueue._queues() q
			WHERE q.options -> 'message_types' ? entity_name
			  AND NOT entities @> jsonb_build_array(jsonb_build_object('kind', 'queue', 'name', q.name)))
		THEN
			PERFORM dbqueue._apply_drop(kind, entity_name, entity -> 'is_forced' = 'true');
			action := 'drop';
		END IF;
		PERFORM dbqueue._set_mark(entity, false);
		RETURN action;
	END IF;

	CASE kind
		WHEN 'server' THEN action := dbqueue._apply_server(entity_name, wanted, is_known);
		WHEN 'data_source' THEN action := dbqueue._apply_data_source(entity_name, wanted ->> 'server');
		WHEN 'message_type' THEN action := dbqueue._apply_message_type(entity_name, wanted);
		WHEN 'queue' THEN action := dbqueue._apply_queue(entity_name, wanted);
		WHEN 'qtm' THEN action := dbqueue._apply_qtm(entity_name, wanted);
		WHEN 'transfer' THEN action := dbqueue._apply_transfer(entity_name, wanted);
		WHEN 'capture' THEN action := dbqueue._apply_definition(kind, entity_name, wanted);
		WHEN 'handler', 'poller', 'cron', 'subscription' THEN action := dbqueue._apply_service(kind, entity_name, wanted);
		ELSE
			RAISE feature_not_supported USING
				MESSAGE = format('the site has version %s of dbqueue, which cannot take a %s from the catalog',
								 dbqueue._library_version(), kind),
				HINT = 'Install the catalog''s version there, and run ALTER EXTENSION dbqueue UPDATE.';
	END CASE;

	IF is_known OR entity ->> 'key' IS NULL
		OR (kind IN ('server', 'message_type') AND action IS DISTINCT FROM 'create')
	THEN
		RETURN action;
	ELSIF kind <> 'qtm' AND action IS DISTINCT FROM 'create' AND entity -> 'is_anothers' = 'true' THEN
		-- Or a definition would give its owner whatever the caller may reach at the site.
		RAISE insufficient_privilege USING
			MESSAGE = format('the site has its own %s "%s", and the definition is that of another role', kind, entity_name),
			HINT = 'To adopt it, call dbqueue.implement() as the role that owns the definition.';
	END IF;

	-- Another role's entity that matches can be used, but stays the site's.
	RETURN CASE WHEN NOT dbqueue._set_mark(entity, true) OR action = 'create' THEN action ELSE 'adopt' END;
END
$$;

-- A plan of the catalog's own database becomes an ordinary entity of the role that defined it.
CREATE FUNCTION dbqueue._apply_own_plan(entity jsonb) RETURNS text
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	previous_role text := current_setting('role');
	is_anothers boolean := entity ->> 'owner' <> current_user;
	action text;
BEGIN
	IF dbqueue._elevate('settle_plans', jsonb_build_array(entity - 'error')) = '0' THEN
		RAISE object_in_use USING MESSAGE = 'another administrator is changing its definition',
			HINT = 'Call dbqueue.implement() again.';
	END IF;
	PERFORM set_config('role', entity ->> 'owner', true) WHERE is_anothers;
	action := dbqueue._apply_entity(entity - 'key', '[]');
	PERFORM set_config('role', previous_role, true) WHERE is_anothers;
	RETURN action;
END
$$;

-- Whether an entity must wait for one that has failed, or for a drop that is still to come. It would be
-- built on the wrong thing or, being a forced drop, take along a service or a capture that was to move elsewhere.
CREATE FUNCTION dbqueue._holds_back(other jsonb, entity jsonb) RETURNS boolean
LANGUAGE sql STABLE
RETURN CASE
	WHEN entity -> 'is_dropped' = 'true'
		THEN other -> 'is_dropped' = 'false' AND EXISTS (
			SELECT FROM dbqueue._service_definitions s
			WHERE s.name = other ->> 'name' AND s.kind = other ->> 'kind'
			  AND entity ->> 'name' = s.options ->> CASE entity ->> 'kind' WHEN 'queue' THEN 'target' WHEN 'qtm' THEN 'qtm' END
			UNION ALL
			SELECT FROM dbqueue.captures c
			WHERE other ->> 'kind' = 'capture' AND c.name = other ->> 'name'
			  AND entity ->> 'kind' = 'queue' AND entity ->> 'name' = c.queue)
	WHEN other -> 'is_dropped' = 'true'
		THEN other -> 'kind' = entity -> 'kind' AND other -> 'name' = entity -> 'name'
	WHEN other ->> 'kind' = 'message_type'
		THEN entity ->> 'kind' = 'queue' AND entity -> 'definition' -> 'message_types' ? (other ->> 'name')
	ELSE other ->> 'name' = ANY (CASE other ->> 'kind'
		WHEN 'queue' THEN ARRAY[entity -> 'definition' ->> 'source', entity -> 'definition' ->> 'target',
								entity -> 'definition' ->> 'queue']
		WHEN 'qtm' THEN ARRAY[entity -> 'definition' ->> 'qtm'] END)
END;

-- Returns each entity with its "action" and "error". Those that fail are tried again for as long as
-- others succeed, since a drop may have to wait for a change, and a change for a creation.
CREATE FUNCTION dbqueue._attempt_entities(entities jsonb) RETURNS jsonb
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET lock_timeout = '2s' AS $$
DECLARE
	pending jsonb[] := ARRAY(SELECT jsonb_array_elements(entities));
	drops jsonb[] := ARRAY(SELECT e FROM unnest(pending) e WHERE e -> 'is_dropped' = 'true');
	done jsonb[];
	failed jsonb[];
	entity jsonb;
	obstacle jsonb;
	action text;
	detail text;
	hint text;
BEGIN
	LOOP
		failed := ARRAY[]::jsonb[];
		FOREACH entity IN ARRAY pending LOOP
			BEGIN
				SELECT o INTO obstacle FROM unnest(failed || drops) o WHERE dbqueue._holds_back(o, entity) LIMIT 1;
				IF FOUND THEN
					RAISE object_not_in_prerequisite_state USING MESSAGE = format(
						'waits for %s%s "%s"', CASE obstacle -> 'is_dropped' WHEN 'true' THEN 'the drop of ' END,
						replace(obstacle ->> 'kind', '_', ' '), obstacle ->> 'name');
				END IF;
				action := CASE WHEN entity ? 'owner' THEN dbqueue._apply_own_plan(entity)
							   ELSE dbqueue._apply_entity(entity, entities) END;
				done := array_append(done, entity || jsonb_build_object('action', action, 'error', NULL));
				drops := array_remove(drops, entity - '{action, error, may_quote_body}'::text[]);
			EXCEPTION WHEN OTHERS THEN
				GET STACKED DIAGNOSTICS detail = PG_EXCEPTION_DETAIL, hint = PG_EXCEPTION_HINT;
				failed := array_append(failed, entity || jsonb_build_object(
					'action', CASE WHEN entity -> 'is_dropped' = 'true' THEN 'drop'
								   WHEN dbqueue._is_marked(entity) THEN 'alter' ELSE 'create' END,
					'error', dbqueue._explain(SQLERRM, detail, hint),
					'may_quote_body', entity ->> 'kind' = 'cron' AND SQLSTATE ~ '^2[23]'));
			END;
		END LOOP;
		EXIT WHEN cardinality(failed) IN (0, cardinality(pending));
		pending := failed;
	END LOOP;

	RETURN to_jsonb(done || failed || ARRAY(
		SELECT DISTINCT jsonb_build_object('kind', 'user_mapping', 'name', r.options -> 'server',
										   'action', 'create', 'error', missing)
		FROM dbqueue._routes r, dbqueue._missing_mapping(r.options ->> 'server') missing
		WHERE r.owner = quote_ident(current_user)::regrole AND missing IS NOT NULL));
END
$$;

-- The outcomes of the transfers and subscriptions that were created while another of the same source could not be.
CREATE FUNCTION dbqueue._premature_transfers(outcomes jsonb) RETURNS jsonb[]
LANGUAGE sql
BEGIN ATOMIC
	WITH reader AS MATERIALIZED (
		SELECT o AS outcome, k.name AS kind, o ->> 'name' AS name, k.queue_option,
			   o -> 'definition' ->> k.queue_option AS source, o ->> 'error' IS NOT NULL AS has_failed
		FROM jsonb_array_elements(outcomes) o JOIN dbqueue._kind k ON k.name = o ->> 'kind' AND k.reads_source
		WHERE o -> 'is_dropped' = 'false'
	), missing AS (
		SELECT t.source, min(format('%s "%s"', t.kind, t.name)) AS reader FROM reader t
		WHERE t.has_failed AND NOT EXISTS (
			SELECT FROM dbqueue._service_definitions s
			WHERE s.name = t.name AND s.kind = t.kind AND s.options ->> t.queue_option = t.source AND s.place IS NULL)
		GROUP BY t.source
	)
	SELECT array_agg(t.outcome || jsonb_build_object(
		'error', format('waits for %s, which reads the same queue', m.reader)))
	FROM reader t JOIN missing m USING (source)
	WHERE NOT t.has_failed AND t.outcome ->> 'action' = 'create';
END;

-- The new readers of one source start together, or the first would let go what the others are to send.
CREATE FUNCTION dbqueue._apply_entities(entities jsonb) RETURNS jsonb
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	held jsonb[] := ARRAY[]::jsonb[];
	premature jsonb[];
	outcomes jsonb;
BEGIN
	LOOP
		BEGIN
			SELECT dbqueue._attempt_entities(coalesce(jsonb_agg(e.value ORDER BY e.ordinality), '[]'))
			INTO outcomes FROM jsonb_array_elements(entities) WITH ORDINALITY e
			WHERE e.value -> 'is_dropped' = 'true'
			   OR (e.value -> 'kind', e.value -> 'name') NOT IN (SELECT h -> 'kind', h -> 'name' FROM unnest(held) h);
			premature := dbqueue._premature_transfers(outcomes);
			IF premature IS NOT NULL THEN
				RAISE SQLSTATE 'DQ002';
			END IF;
			EXIT;
		EXCEPTION WHEN SQLSTATE 'DQ002' THEN
			held := held || premature;
		END;
	END LOOP;
	RETURN outcomes || to_jsonb(held);
END
$$;

-- Whether this database has joined as the site that the request is meant for. An error if it is another, or if
-- it is a copy and the request "changes" something.
CREATE FUNCTION dbqueue._is_enrolled(request jsonb) RETURNS boolean
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	place text := concat(request ->> 'domain', ':', request ->> 'data_source');
	site dbqueue._site;
BEGIN
	SELECT * INTO site FROM dbqueue._site;
	IF FOUND AND (site.is_catalog OR dbqueue._here() <> place OR site.domain_id::text <> request ->> 'id') THEN
		RAISE object_not_in_prerequisite_state USING
			MESSAGE = format('database "%s" is already "%s"%s', current_database(), dbqueue._here(),
							 CASE WHEN dbqueue._here() = place THEN ', of another domain with that name' END),
			DETAIL = 'A database is one data source of one domain.',
			HINT = 'Correct the foreign server. Only if that database is to leave its own domain, call dbqueue.drop_domain() there.';
	ELSIF NOT FOUND THEN
		RETURN false;
	END IF;
	PERFORM dbqueue._refuse_copy('takes no orders from the catalog') WHERE request -> 'changes' = 'true';
	RETURN true;
END
$$;

-- A dry run does all the work and rolls it back, so it meets the errors that a real one would.
CREATE FUNCTION dbqueue._carry_out(request jsonb, must_enrol boolean) RETURNS jsonb
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	outcomes jsonb := jsonb_build_array();
BEGIN
	PERFORM dbqueue._elevate('take_implementing_turn', '{}');
	IF must_enrol THEN
		PERFORM dbqueue._elevate('join_domain', request - 'entities');
		outcomes := jsonb_build_array(jsonb_build_object(
			'kind', 'domain', 'name', request -> 'domain', 'action', 'join'));
	END IF;
	outcomes := outcomes || dbqueue._apply_entities(dbqueue._unwrap_entities(request -> 'entities'));
	IF request -> 'dry_run' = 'true' THEN
		RAISE SQLSTATE 'DQ001';
	END IF;
	RETURN outcomes;
EXCEPTION WHEN SQLSTATE 'DQ001' THEN
	RETURN outcomes;
END
$$;

CREATE TYPE dbqueue._entity_status AS (
	entity text, kind text, state text, backlog bigint, oldest_age interval, problem text
);

-- The queues and services of this database, these of its captures, and the problems that belong to none of them.
CREATE FUNCTION dbqueue._status_with_captures(names jsonb) RETURNS jsonb
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET jit = off SET intervalstyle = postgres AS $$
BEGIN
	RETURN (
		WITH problem AS (
			SELECT CASE WHEN h.entity ~ ' |^server$' THEN h.entity ELSE 'queue ' || h.entity END AS entity,
				   string_agg(h.problem, '; ') AS problem
			FROM dbqueue.health h GROUP BY 1
		), entity AS (
			SELECT q.name, 'queue' AS kind, 'implemented' AS state, q.ready AS backlog, q.oldest_age,
				   NULL AS error
			FROM dbqueue.queues q WHERE q.implemented AND dbqueue._place_of(q.address) = dbqueue._here()
			UNION ALL
			SELECT s.name, s.kind, s.state, s.backlog, s.oldest_age, CASE WHEN s.recovered_at IS NULL THEN s.last_error END
			FROM dbqueue.services s WHERE s.state IS NOT NULL
			UNION ALL
			SELECT DISTINCT c.name, 'capture', 'implemented', NULL::bigint, NULL::interval, NULL
			FROM dbqueue.captures c WHERE names ? c.name
		)
		SELECT jsonb_agg(s) FROM (
			SELECT ROW(e.name, e.kind, e.state, e.backlog, e.oldest_age,
					   coalesce(p.problem, e.error))::dbqueue._entity_status
			FROM entity e LEFT JOIN problem p ON p.entity = e.kind || ' ' || e.name
			UNION ALL
			SELECT ROW(split_part(dbqueue._here(), ':', 2), 'data_source', 'up', NULL, NULL,
					   string_agg(p.entity || ': ' || p.problem, '; ' ORDER BY p.entity))::dbqueue._entity_status
			FROM problem p WHERE p.entity NOT IN (SELECT e.kind || ' ' || e.name FROM entity e)
		) statuses (s));
END
$$;

CREATE FUNCTION dbqueue._site_status() RETURNS jsonb
LANGUAGE sql
RETURN dbqueue._status_with_captures('[]');

-- What dbqueue._ask_site() calls.
CREATE FUNCTION dbqueue._answer_catalog(request jsonb) RETURNS jsonb
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	is_enrolled boolean;
BEGIN
	IF (request -> 'version' = '1' AND request ->> 'op' IN ('implement', 'health', 'status')
		AND request ?& '{domain, data_source, id}') IS NOT TRUE
	THEN
		RAISE feature_not_supported USING MESSAGE = 'the request of the catalog is not understood',
			HINT = 'Update dbqueue to the same version in both databases.';
	END IF;

	is_enrolled := dbqueue._is_enrolled(request);
	IF request ->> 'op' = 'implement' THEN
		PERFORM dbqueue._refuse_copy('takes no orders from the catalog') WHERE is_enrolled;
		RETURN dbqueue._carry_out(request, NOT is_enrolled);
	END IF;
	RETURN CASE WHEN NOT is_enrolled THEN '[]' WHEN request ->> 'op' = 'health' THEN dbqueue._report(request)
				ELSE dbqueue._status_with_captures(request -> 'captures') END;
END
$$;
