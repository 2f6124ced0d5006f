-- The plans of a site's attachments: its handlers, crons, subscriptions, captures and pollers.
--
-- Such a plan belongs to the owner of its queue's plan, and goes when that does. So no other role can change it,
-- or put another queue in its place. Its table and its function are the site's, and only the site looks them up.

-- The full address of the site's attachment that a call concerns, or NULL if it concerns none. A bare name is
-- where the queue among the options is. With no queue given, a service's name is enough, since it is unique.
CREATE FUNCTION dbqueue._attachment_address(kind text, name text, options jsonb) RETURNS text
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	address text;
BEGIN
	IF (dbqueue._is_catalog() AND dbqueue._is_attachment(kind) AND name IS NOT NULL) IS NOT TRUE THEN
		RETURN NULL;
	ELSIF strpos(name, ':') > 0 THEN
		address := dbqueue._full_address(kind, name);
	ELSIF jsonb_typeof(options -> 'queue') = 'string' THEN
		address := dbqueue._place_of(dbqueue._full_address('queue', options ->> 'queue'))
			|| ':' || dbqueue._fold_name(kind, name);
	ELSE
		SELECT s.address INTO address FROM dbqueue._planned_service(name) s WHERE s.kind = _attachment_address.kind;
	END IF;
	RETURN CASE WHEN dbqueue._place_of(address) <> dbqueue._here() THEN address END;
END
$$;

-- NULL if there is no such plan.
CREATE FUNCTION dbqueue._attachment_options(kind text, address text) RETURNS jsonb
LANGUAGE sql STABLE
RETURN (SELECT dbqueue._options_of_plan(p) FROM dbqueue._live_plan p
		WHERE p.kind = _attachment_options.kind AND p.name = split_part(_attachment_options.address, ':', 3)
		  AND p.address = _attachment_options.address);

-- The rules between an attachment and its queue, which its site will apply too. Returns the options that it fills in.
CREATE FUNCTION dbqueue._check_attachment(service dbqueue._service, queue text, queue_options jsonb) RETURNS jsonb
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
	CASE service.kind
		WHEN 'handler' THEN
			PERFORM dbqueue._check_handled_queue(queue, queue_options);
		WHEN 'subscription' THEN
			PERFORM dbqueue._check_source(service, queue, queue_options);
		WHEN 'capture' THEN
			PERFORM dbqueue._check_captured_type(service.name, queue, queue_options);
			PERFORM dbqueue._check_keyed_truncate(service.name, o.operations, o.key_columns)
			FROM jsonb_to_record(service.options) o (operations text[], key_columns text[]);
		WHEN 'poller' THEN
			PERFORM dbqueue._check_poller_strategy(service, NULL);
			RETURN jsonb_build_object('message_type', dbqueue._chosen_type(
				service, queue_options, (service.options ->> 'max_raise_size')::integer));
		WHEN 'cron' THEN
			RETURN dbqueue._checked_timetable(service.options)
				|| jsonb_build_object('message_type', dbqueue._chosen_type(service, queue_options, 1));
	END CASE;
	RETURN jsonb_build_object();
END
$$;

-- After a change to a planned queue's message types.
CREATE FUNCTION dbqueue._check_attachments_of(address text, queue_options jsonb) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	misfit record;
BEGIN
	SELECT s.kind, s.address, t.name AS message_type INTO misfit
	FROM dbqueue._planned_services s,
		 LATERAL (SELECT CASE s.kind WHEN 'capture' THEN 'json' ELSE s.definition ->> 'message_type' END) t (name)
	WHERE s.queue = _check_attachments_of.address AND NOT queue_options -> 'message_types' ? t.name
	ORDER BY s.name LIMIT 1;
	IF FOUND THEN
		RAISE wrong_object_type USING
			MESSAGE = format('%s "%s" sends messages of type "%s" to queue "%s"', misfit.kind, misfit.address,
							 misfit.message_type, address),
			HINT = format('Keep that type, or first change or drop the %s.', misfit.kind);
	END IF;
END
$$;

-- Checks a whole definition, new or changed, and returns its options in their normal form.
CREATE FUNCTION dbqueue._checked_attachment(caller regrole, kind text, address text, given jsonb) RETURNS jsonb
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	place text := dbqueue._place_of(address);
	service dbqueue._service := (NULL, address, kind, NULL, NULL, NULL, false);
	queue_address text;
	queue record;
BEGIN
	PERFORM dbqueue._require_execute(caller, 'create_' || kind);
	service.options := dbqueue._checked_options(kind, address, given, place);
	queue_address := place || ':' || (service.options ->> 'queue');
	queue := dbqueue._require_queue(queue_address);
	PERFORM dbqueue._require_role(caller, queue.owner, 'queue', queue_address);
	PERFORM dbqueue._check_planned_qtm(place, service.options ->> 'qtm', CASE kind WHEN 'subscription' THEN address END)
	WHERE service.options ->> 'qtm' IS NOT NULL;
	RETURN service.options || dbqueue._check_attachment(service, queue_address, queue.options);
END
$$;

CREATE FUNCTION dbqueue._do_plan_attachment(caller regrole, request jsonb) RETURNS jsonb
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	plan_kind text := request ->> 'kind';
	plan_address text := dbqueue._attachment_address(plan_kind, request ->> 'name', request -> 'options');
	may_exist boolean := request -> 'if_not_exists' = 'true';
	options jsonb;
	queue text;
	queue_owner regrole;
BEGIN
	IF plan_address IS NULL THEN
		RAISE wrong_object_type USING MESSAGE = 'that is no attachment of a site';
	ELSIF NOT dbqueue._claim_address(caller, plan_kind, plan_address, may_exist) THEN
		RETURN NULL;
	END IF;

	options := dbqueue._checked_attachment(caller, plan_kind, plan_address,
										   dbqueue._with_defaults(plan_kind, plan_address, request -> 'options'));
	queue := dbqueue._place_of(plan_address) || ':' || (options ->> 'queue');
	queue_owner := (dbqueue._defined_queue(queue)).owner;
	IF plan_kind <> 'capture' THEN
		IF NOT dbqueue._claim_service_name(split_part(plan_address, ':', 3), may_exist) THEN
			RETURN NULL;
		END IF;
	END IF;
	PERFORM dbqueue._require_one_qtm(queue, options ->> 'qtm') WHERE plan_kind = 'subscription';

	PERFORM dbqueue._add_plan(queue_owner, plan_kind, plan_address, dbqueue._stored_options(plan_kind, options - 'body'));
	INSERT INTO dbqueue._plan_body
	SELECT p.id, options -> 'body' FROM dbqueue._live_plan p
	WHERE plan_kind = 'cron' AND p.kind = plan_kind AND p.address = plan_address;
	IF queue_owner <> caller AND dbqueue._needs_owner(plan_kind) THEN
		RAISE NOTICE '% "%" belongs to role %, as its queue does', plan_kind, plan_address, queue_owner USING
			HINT = 'Only a call of dbqueue.implement() by that role carries it out.';
	END IF;
	RETURN jsonb_build_object();
END
$$;

CREATE FUNCTION dbqueue._do_change_attachment_plan(caller regrole, request jsonb) RETURNS jsonb
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	plan_address text := dbqueue._attachment_address(request ->> 'kind', request ->> 'name', NULL);
	changed dbqueue._live_plan;
	options jsonb;
	queue text;
BEGIN
	IF plan_address IS NULL THEN
		RAISE wrong_object_type USING MESSAGE = 'that is no attachment of a site';
	END IF;
	changed := dbqueue._own_plan(caller, request ->> 'kind', plan_address, false);
	PERFORM dbqueue._require_known_options(changed.kind, changed.address, request -> 'options', is_change => true);
	options := dbqueue._checked_attachment(caller, changed.kind, changed.address,
		dbqueue._options_of_plan(changed) || coalesce(request -> 'options', '{}'));

	queue := changed.place || ':' || (options ->> 'queue');
	IF (dbqueue._defined_queue(queue)).owner <> changed.owner THEN
		RAISE insufficient_privilege USING
			MESSAGE = format('queue "%s" does not belong to the owner of %s "%s"', queue, changed.kind, changed.address),
			HINT = format('Choose a queue of role %s, or drop the %s and define it again.', changed.owner, changed.kind);
	END IF;

	PERFORM dbqueue._redefine_plan(changed.id, dbqueue._stored_options(
		changed.kind, options - 'body' || jsonb_build_object('is_paused', changed.definition -> 'is_paused')));
	UPDATE dbqueue._plan_body b SET body = options -> 'body' WHERE b.plan = changed.id AND b.body <> options -> 'body';
	IF FOUND THEN
		UPDATE dbqueue._plan p SET is_implemented = false, error = NULL, revision = p.revision + 1 WHERE p.id = changed.id;
		PERFORM dbqueue._record(format('cron %s:%s', dbqueue._data_source_name(changed.place), changed.name), 'change', 'another body');
	END IF;
	PERFORM dbqueue._move_planned_readers(queue, options ->> 'qtm') WHERE changed.kind = 'subscription';
	RETURN NULL;
END
$$;
