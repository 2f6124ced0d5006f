-- What happens to plans when something that they depend on is changed or dropped.

CREATE FUNCTION dbqueue._remove_route(route uuid) RETURNS void
LANGUAGE sql
BEGIN ATOMIC
	SELECT dbqueue._remove_service(s.id) FROM dbqueue._service s WHERE s.id = route;
	SELECT dbqueue._retire_plan(route, true);
END;

-- Deals with what depends on a queue that is being dropped, be that queue a plan or a table. What
-- belongs to another role stays.
CREATE FUNCTION dbqueue._release_queue_plans(caller regrole, address text, force boolean) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	dependent record;
BEGIN
	FOR dependent IN
		SELECT 'transfer' AS kind, r.name, r.id, r.owner FROM dbqueue._routes r
		WHERE address IN (r.source, r.target)
		  AND (r.is_planned OR dbqueue._place_of(address) <> dbqueue._here())
		UNION ALL
		SELECT s.kind, s.address, s.id, s.owner FROM dbqueue._planned_services s
		WHERE s.queue = _release_queue_plans.address AND s.kind <> 'transfer'
		UNION ALL
		SELECT p.kind, p.address, p.id, p.owner FROM dbqueue._live_plan p
		WHERE p.kind = 'queue' AND dbqueue._place_of(p.address) || ':' || (p.definition ->> 'dead_letter')
			= _release_queue_plans.address
		ORDER BY 1, 2
	LOOP
		IF force IS NOT TRUE THEN
			RAISE dependent_objects_still_exist USING
				MESSAGE = format('%s "%s" depends on queue "%s"', dependent.kind, dependent.name, address),
				HINT = 'Drop or change it first, or pass force => true.';
		END IF;
		CONTINUE WHEN NOT pg_has_role(caller::oid, dependent.owner::oid, 'USAGE');
		IF dependent.kind = 'queue' THEN
			PERFORM dbqueue._change_plan(dependent.id, '{"max_attempts": null, "dead_letter": null}');
		ELSE
			PERFORM dbqueue._remove_route(dependent.id);
		END IF;
	END LOOP;
END
$$;

-- Deals with the planned services of a QTM that is being dropped.
CREATE FUNCTION dbqueue._release_qtm_plans(caller regrole, address text, force boolean) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	service dbqueue._planned_services;
BEGIN
	IF split_part(address, ':', 3) = 'default' THEN
		RAISE dependent_objects_still_exist USING MESSAGE = format('QTM "%s" cannot be dropped', address),
			HINT = 'It has a process only while it has services. dbqueue.stop_qtm() stops it.';
	END IF;
	FOR service IN
		SELECT * FROM dbqueue._planned_services s WHERE s.place || ':' || s.qtm = _release_qtm_plans.address ORDER BY s.name
	LOOP
		IF force IS NOT TRUE THEN
			RAISE dependent_objects_still_exist USING
				MESSAGE = format('service "%s" runs in QTM "%s"', service.name, address),
				HINT = 'Drop the service or move it to another QTM first, or pass force => true.';
		END IF;
		PERFORM dbqueue._require_role(caller, service.owner, service.kind, service.name);
		PERFORM dbqueue._retire_plan(service.id, true);
	END LOOP;
END
$$;

-- Drops a plan. Repeating that with force adds force to a drop that is still to be carried out.
CREATE FUNCTION dbqueue._do_drop_plan(caller regrole, request jsonb) RETURNS jsonb
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	plan_kind text := request ->> 'kind';
	address text := dbqueue._full_address(plan_kind, request ->> 'name');
	force boolean := coalesce(request -> 'force' = 'true', false);
	plan dbqueue._live_plan;
	was_pending boolean;
BEGIN
	-- A caller who has nothing to drop takes no turn, or anyone could keep administrators waiting.
	IF plan_kind IS DISTINCT FROM 'qtm' AND request -> 'if_exists' = 'true' AND NOT EXISTS (
		SELECT FROM dbqueue._plan p
		WHERE p.kind = plan_kind AND coalesce(p.place, dbqueue._here()) || ':' || p.name = address
		  AND (NOT p.is_dropped OR dbqueue._owns_plan(caller, p)))
	THEN
		RETURN NULL;
	END IF;

	plan := dbqueue._own_plan(caller, plan_kind, address, true);
	IF plan_kind = 'qtm' THEN
		PERFORM dbqueue._require_execute(caller, 'drop_qtm');
		PERFORM dbqueue._release_qtm_plans(caller, address, force);
	END IF;
	UPDATE dbqueue._plan p SET is_forced = true, revision = p.revision + 1
	WHERE force AND p.is_dropped AND p.kind = plan_kind AND p.place || ':' || p.name = address
	  AND dbqueue._owns_plan(caller, p);
	was_pending := FOUND;

	IF plan.id IS NULL THEN
		PERFORM dbqueue._own_plan(caller, plan_kind, address, was_pending OR request -> 'if_exists' = 'true');
		RETURN NULL;
	ELSIF plan_kind = 'queue' THEN
		PERFORM dbqueue._release_queue_plans(caller, address, force);
	END IF;
	PERFORM dbqueue._retire_plan(plan.id, force);
	RETURN NULL;
END
$$;

CREATE FUNCTION dbqueue._do_outdate_type_plans(caller regrole, request jsonb) RETURNS jsonb
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	type_name text := dbqueue._own_message_type(caller, request ->> 'name');
BEGIN
	UPDATE dbqueue._plan p SET is_implemented = false, revision = p.revision + 1
	WHERE p.kind = 'queue' AND p.definition -> 'message_types' ? type_name;
	RETURN NULL;
END
$$;

-- For a message type that is being dropped. Each site is told, and drops it if it got it from here.
CREATE FUNCTION dbqueue._do_release_type_plans(caller regrole, request jsonb) RETURNS jsonb
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	type_name text := dbqueue._own_message_type(caller, request ->> 'name');
	plan dbqueue._live_plan;
	other_types jsonb;
BEGIN
	FOR plan IN
		SELECT * FROM dbqueue._live_plan p
		WHERE p.kind = 'queue' AND p.definition -> 'message_types' ? type_name
		ORDER BY p.address FOR UPDATE
	LOOP
		IF request -> 'force' IS DISTINCT FROM 'true' THEN
			RAISE dependent_objects_still_exist USING
				MESSAGE = format('message type "%s" is used by queue "%s"', type_name, plan.address),
				HINT = 'Drop the queue or change its message_types, or pass force => true.';
		END IF;
		PERFORM dbqueue._require_role(caller, plan.owner, 'queue', plan.address);
		other_types := (plan.definition -> 'message_types') - type_name;
		IF other_types = '[]' THEN
			PERFORM dbqueue._release_queue_plans(caller, plan.address, true);
			PERFORM dbqueue._retire_plan(plan.id, true);
		ELSE
			PERFORM dbqueue._change_plan(plan.id, jsonb_build_object('message_types', other_types));
			PERFORM dbqueue._check_attachments_of(plan.address, jsonb_build_object('message_types', other_types));
		END IF;
	END LOOP;

	DELETE FROM dbqueue._plan p WHERE p.kind = 'message_type' AND p.name = type_name;
	INSERT INTO dbqueue._plan (place, kind, name, owner, definition, is_dropped)
	SELECT d.place, 'message_type', type_name, caller, '{}', true
	FROM dbqueue._data_source d WHERE dbqueue._is_catalog() AND NOT dbqueue._is_foreign(d.place);
	RETURN NULL;
END
$$;
