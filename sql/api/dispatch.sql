-- Sends each administrative call to the code for its entity. This is the one place that chooses between an
-- entity of this database and a plan, which dbqueue.implement() carries out later or elsewhere.

-- The name under which a definition is looked up or made. A bare name of an attachment follows its queue: to that
-- queue's site, or to this database even if the plan of a site's service has that name.
CREATE FUNCTION dbqueue._name_by_queue(kind text, name text, options jsonb) RETURNS text
LANGUAGE sql
RETURN coalesce(dbqueue._attachment_address(kind, name, options),
				CASE WHEN dbqueue._attachment_address(kind, name, NULL) IS NOT NULL THEN dbqueue._full_address(kind, name) END,
				name);

-- The entity's family (see options/kinds.sql), with "planned " before it for a plan; or "planned attachment".
-- For an entity that is about to be created, `options` are all those that it will have.
-- The kind "service" stands for any.
CREATE FUNCTION dbqueue._stored_as(kind text, name text, options jsonb DEFAULT NULL) RETURNS text
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	is_plan boolean := false;
BEGIN
	IF dbqueue._attachment_address(kind, name, options) IS NOT NULL THEN
		RETURN 'planned attachment';
	ELSIF kind = 'queue' THEN
		is_plan := dbqueue._comparable(kind, name, 'implement', options -> 'implement', NULL) = 'false'
			OR dbqueue._is_planned('queue', name);
	ELSIF kind = 'qtm' THEN
		is_plan := dbqueue._is_planned('qtm', name);
	ELSIF kind IN ('transfer', 'service') AND options IS NULL THEN
		is_plan := EXISTS (SELECT FROM dbqueue._planned_service(name) s
						   WHERE s.kind = coalesce(nullif(_stored_as.kind, 'service'), s.kind));
	ELSIF kind = 'transfer' THEN
		-- A transfer runs where its source is. It can wait for a target elsewhere, but not for one here.
		is_plan := dbqueue._is_planned('queue', options ->> 'source')
			OR (dbqueue._place_of(dbqueue._full_address('queue', options ->> 'target')) = dbqueue._here()
				AND dbqueue._is_planned('queue', options ->> 'target'));
	END IF;
	RETURN CASE WHEN is_plan THEN 'planned ' ELSE '' END || coalesce(dbqueue._family(kind), kind);
END
$$;

-- Returns NULL if the name is taken. Otherwise it returns an object, which has a worker group's "secret".
CREATE FUNCTION dbqueue._create(kind text, name text, given jsonb, if_not_exists boolean) RETURNS jsonb
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	options jsonb := dbqueue._with_defaults(kind, name, given);
	request jsonb := jsonb_build_object('kind', kind, 'name', name, 'options', options, 'if_not_exists', if_not_exists);
	stored_as text := dbqueue._stored_as(kind, name, options);
	result jsonb;
BEGIN
	result := CASE stored_as
		WHEN 'domain' THEN dbqueue._elevate('join_domain', options || jsonb_build_object(
			'domain', name, 'if_not_exists', if_not_exists))
		WHEN 'data source' THEN dbqueue._elevate('create_data_source', request)
		WHEN 'message type' THEN dbqueue._elevate('create_message_type', request)
		WHEN 'queue' THEN dbqueue._witness('create', request)
		WHEN 'planned queue' THEN dbqueue._elevate('plan_queue', request)
		WHEN 'qtm' THEN dbqueue._elevate('create_qtm', request)
		WHEN 'planned qtm' THEN dbqueue._elevate('plan_qtm', request)
		WHEN 'service' THEN dbqueue._elevate(
			CASE WHEN kind IN ('worker_group', 'subscription') THEN 'create_' || kind ELSE 'create_service' END, request)
		WHEN 'planned service' THEN dbqueue._elevate('plan_transfer', request)
		WHEN 'planned attachment' THEN dbqueue._elevate('plan_attachment', request)
		WHEN 'capture' THEN dbqueue._witness('create', request)
		WHEN 'token group' THEN dbqueue._witness('create', request)
	END;
	PERFORM dbqueue._try_poller(name) WHERE kind = 'poller' AND stored_as = 'service' AND result IS NOT NULL;
	PERFORM dbqueue._try_cron(name) WHERE kind = 'cron' AND stored_as = 'service' AND result IS NOT NULL;
	RETURN result;
END
$$;

-- Every option of an entity, or NULL if there is no such entity. The place is that of a plan.
CREATE FUNCTION dbqueue._present(kind text, name text, OUT options jsonb, OUT place text)
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	stored_as text := dbqueue._stored_as(kind, name);
	address text;
	local_name text;
BEGIN
	IF stored_as = 'planned attachment' THEN
		address := dbqueue._attachment_address(kind, name, NULL);
		place := dbqueue._place_of(address);
		options := dbqueue._attachment_options(kind, address);
		RETURN;
	ELSIF stored_as NOT IN ('domain', 'data source') THEN
		address := CASE stored_as WHEN 'planned service' THEN (dbqueue._planned_service(name)).address
				   ELSE dbqueue._full_address(dbqueue._noun(kind), name) END;
		place := CASE WHEN starts_with(stored_as, 'planned ') THEN dbqueue._place_of(address) END;
		local_name := CASE dbqueue._place_of(address) WHEN dbqueue._here() THEN split_part(address, ':', 3) END;
	END IF;

	CASE
		WHEN stored_as = 'domain' THEN
			SELECT to_jsonb(s) INTO options FROM dbqueue._site s
			WHERE s.domain = dbqueue._fold_name('domain', _present.name) AND s.is_catalog;
		WHEN stored_as = 'data source' THEN
			SELECT to_jsonb(d) INTO options FROM dbqueue._data_source d WHERE d.place = dbqueue._parse_place(name);
		WHEN place IS NOT NULL THEN
			options := dbqueue._plan_options(kind, address);
		WHEN local_name IS NULL THEN
			RETURN;
		WHEN stored_as = 'message type' THEN
			SELECT to_jsonb(t) INTO options FROM dbqueue.message_types t WHERE t.name = local_name;
		WHEN stored_as = 'queue' THEN
			-- The lock waits for a change that is under way. Rolling back then lets it go, since two callers
			-- that each kept it and went on to change the queue would deadlock.
			BEGIN
				options := dbqueue._queue_options(dbqueue._hold_queue(local_name, 'refer', missing_ok => true));
				RAISE SQLSTATE 'DQ003';
			EXCEPTION WHEN SQLSTATE 'DQ003' THEN
				NULL;
			END;
		WHEN stored_as = 'qtm' THEN
			SELECT to_jsonb(q) INTO options FROM dbqueue._all_qtms q WHERE q.name = local_name;
		WHEN stored_as = 'service' THEN
			SELECT s.options INTO options FROM dbqueue._service_definitions s
			WHERE s.name = local_name AND s.kind = _present.kind AND s.place IS NULL;
			RETURN;
		WHEN stored_as = 'capture' THEN
			SELECT to_jsonb(c) INTO options FROM dbqueue.captures c WHERE c.name = local_name
			ORDER BY pg_has_role(c.owner::oid, 'USAGE') DESC LIMIT 1;
		WHEN stored_as = 'token group' THEN
			SELECT to_jsonb(g) INTO options FROM dbqueue.token_groups g WHERE g.name = local_name;
	END CASE;
	options := dbqueue._described_options(kind, options);
END
$$;

-- Changes one or more options, which are checked together.
CREATE FUNCTION dbqueue._change(kind text, name text, changes jsonb) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	request jsonb := jsonb_build_object('kind', kind, 'name', name, 'options', changes);
	stored_as text := dbqueue._stored_as(kind, name);
BEGIN
	CASE stored_as
		WHEN 'domain', 'data source' THEN PERFORM dbqueue._elevate('set_server', request);
		WHEN 'message type' THEN
			PERFORM dbqueue._extend_message_type(dbqueue._local_name('message type', name), changes ->> 'columns');
		WHEN 'queue', 'capture', 'token group' THEN PERFORM dbqueue._witness('change', request);
		WHEN 'planned queue' THEN PERFORM dbqueue._elevate('set_queue_plan_option', request);
		WHEN 'qtm' THEN PERFORM dbqueue._elevate('set_qtm_option', request);
		WHEN 'planned qtm' THEN PERFORM dbqueue._elevate('change_qtm_plan', request);
		WHEN 'service' THEN PERFORM dbqueue._elevate('set_service_option', request);
		WHEN 'planned service' THEN PERFORM dbqueue._elevate('set_transfer_plan_option', request);
		WHEN 'planned attachment' THEN PERFORM dbqueue._elevate('change_attachment_plan', request);
	END CASE;
	PERFORM dbqueue._try_poller(name) WHERE kind = 'poller' AND stored_as = 'service';
	PERFORM dbqueue._try_cron(name) WHERE kind = 'cron' AND stored_as = 'service';
END
$$;

-- Pauses or resumes a service, or stops or starts a QTM. One that is a site's own has no plan, and is reached at once.
CREATE FUNCTION dbqueue._pause(kind text, name text, pauses boolean) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	request jsonb := jsonb_build_object('name', name, 'pause', pauses);
	address text := dbqueue._address_at_site(CASE kind WHEN 'qtm' THEN 'QTM' ELSE kind END, name);
BEGIN
	IF address IS NOT NULL AND (CASE kind WHEN 'qtm' THEN dbqueue._plan_options(kind, address) IS NULL ELSE NOT EXISTS (
		SELECT FROM dbqueue._service_definitions s WHERE s.place || ':' || s.name = address) END)
	THEN
		PERFORM dbqueue._call_site(CASE WHEN kind = 'qtm' AND pauses THEN 'stop_qtm' WHEN kind = 'qtm' THEN 'start_qtm'
										WHEN pauses THEN 'pause' ELSE 'resume' END, address);
		RETURN;
	END IF;

	CASE dbqueue._stored_as(kind, name)
		WHEN 'qtm' THEN PERFORM dbqueue._elevate('stop_qtm', request);
		WHEN 'planned qtm' THEN PERFORM dbqueue._elevate('change_qtm_plan', request);
		WHEN 'service' THEN PERFORM dbqueue._elevate('pause', request);
		WHEN 'planned service' THEN PERFORM dbqueue._elevate('pause_plan', request);
	END CASE;
END
$$;

-- For the kinds that may be plans. The others have drop_ functions that need no choice.
CREATE FUNCTION dbqueue._drop(kind text, name text, if_exists boolean, force boolean) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	request jsonb := jsonb_build_object('kind', kind, 'name', name, 'if_exists', if_exists, 'force', force);
BEGIN
	CASE dbqueue._stored_as(kind, name)
		WHEN 'queue' THEN PERFORM dbqueue._drop_queue(dbqueue._local_name('queue', name), if_exists, force);
		WHEN 'qtm' THEN PERFORM dbqueue._elevate('drop_qtm', request);
		WHEN 'service' THEN PERFORM dbqueue._elevate('drop_service', request);
		WHEN 'capture' THEN PERFORM dbqueue._drop_capture(name, if_exists, force);
		WHEN 'planned queue', 'planned qtm', 'planned attachment' THEN PERFORM dbqueue._elevate('drop_plan', request);
		WHEN 'planned service' THEN
			PERFORM dbqueue._elevate('drop_plan', request || jsonb_build_object('kind', s.kind, 'name', s.address))
			FROM dbqueue._planned_service(name) s;
	END CASE;
END
$$;
