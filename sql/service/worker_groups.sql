-- Worker groups. The option "schedulers" maps each QTM but the group's own to its weight.

INSERT INTO dbqueue._service_kind VALUES ('worker_group', false, true, '{url,complete_time}');

CREATE FUNCTION dbqueue._check_worker_group(caller regrole, service dbqueue._service) RETURNS jsonb
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
	IF service.qtm IS NULL THEN
		PERFORM dbqueue._refuse_option(service, 'qtm', 'Name a QTM.');
	ELSIF dbqueue._queue_options(service.queue) ->> 'role' IS DISTINCT FROM 'target' THEN
		RAISE wrong_object_type USING
			MESSAGE = format('queue "%s" is not a target queue', dbqueue._name_of(service.queue)),
			HINT = 'A worker group takes its messages from a queue with role => ''target''.';
	END IF;
	RETURN jsonb_build_object(
		'url', dbqueue._checked_url(caller, service, false),
		'complete_time', dbqueue._checked_period(service, 'complete_time', '1 ms'),
		'schedulers', coalesce((SELECT s.options -> 'schedulers' FROM dbqueue._service s WHERE s.id = service.id),
							   '{}'));
END
$$;

CREATE FUNCTION dbqueue._do_create_worker_group(caller regrole, request jsonb) RETURNS jsonb
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	group_name text := dbqueue._local_name('worker group', request ->> 'name');
	fresh record := dbqueue._new_secret();
	created uuid;
BEGIN
	PERFORM dbqueue._do_create_service(caller, request || '{"kind": "worker_group"}');

	-- With if_not_exists, the name may be another's.
	SELECT s.id INTO created FROM dbqueue._live_services s
	WHERE s.name = group_name AND s.kind = 'worker_group' AND pg_has_role(caller::oid, s.owner, 'USAGE')
		AND NOT EXISTS (SELECT FROM dbqueue._group_secret g WHERE g.service = s.id);
	IF NOT FOUND THEN
		RETURN NULL;
	END IF;
	PERFORM dbqueue._store_group_secret(created, fresh.hash);
	RETURN to_jsonb(fresh.secret);
END
$$;

CREATE FUNCTION dbqueue._do_add_scheduler(caller regrole, request jsonb) RETURNS jsonb
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	held dbqueue._service := dbqueue._hold_service(caller, request ->> 'name', 'worker_group');
	qtm_name text := dbqueue._local_name('QTM', request ->> 'qtm');
	weight integer := (request ->> 'weight')::integer;
BEGIN
	PERFORM dbqueue._require_execute(caller, 'add_scheduler');
	PERFORM dbqueue._hold_qtm(qtm_name);
	IF (weight >= 0) IS NOT TRUE THEN
		PERFORM dbqueue._refuse_option(held, 'weight', 'Give 0 or a positive integer.');
	ELSIF qtm_name = held.qtm OR held.options -> 'schedulers' ? qtm_name THEN
		PERFORM dbqueue._report_duplicate('scheduler', qtm_name, (request ->> 'if_not_exists')::boolean);
	ELSE
		UPDATE dbqueue._service s SET options = jsonb_set(s.options, ARRAY['schedulers', qtm_name], to_jsonb(weight))
		WHERE s.id = held.id;
	END IF;
	RETURN NULL;
END
$$;

CREATE FUNCTION dbqueue._do_drop_scheduler(caller regrole, request jsonb) RETURNS jsonb
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	if_exists boolean := (request ->> 'if_exists')::boolean IS TRUE;
	held dbqueue._service := dbqueue._hold_service(caller, request ->> 'name', 'worker_group', if_exists);
	qtm_name text := dbqueue._local_name('QTM', request ->> 'qtm');
BEGIN
	IF qtm_name = held.qtm THEN
		RAISE dependent_objects_still_exist USING
			MESSAGE = format('QTM "%s" is the own QTM of worker group "%s"', qtm_name, held.name),
			HINT = 'Give the group another qtm with dbqueue.set_option().';
	ELSIF held.options -> 'schedulers' ? qtm_name THEN
		UPDATE dbqueue._service s SET options = s.options #- ARRAY['schedulers', qtm_name] WHERE s.id = held.id;
	ELSIF NOT if_exists THEN
		RAISE undefined_object USING
			MESSAGE = format('worker group "%s" has no scheduler "%s"', held.name, qtm_name),
			HINT = 'See dbqueue.schedulers.';
	END IF;
	RETURN NULL;
END
$$;

-- Before a QTM is dropped.
CREATE FUNCTION dbqueue._release_schedulers(caller regrole, qtm_name text, force boolean) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	group_name text;
BEGIN
	FOR group_name IN
		SELECT s.name FROM dbqueue._live_services s WHERE s.options -> 'schedulers' ? qtm_name ORDER BY s.name
	LOOP
		IF force IS NOT TRUE THEN
			RAISE dependent_objects_still_exist USING
				MESSAGE = format('QTM "%s" is a scheduler of worker group "%s"', qtm_name, group_name),
				HINT = 'Call dbqueue.drop_scheduler() first, or pass force => true.';
		END IF;
		PERFORM dbqueue._do_drop_scheduler(caller, jsonb_build_object('name', group_name, 'qtm', qtm_name));
	END LOOP;
END
$$;

CREATE FUNCTION dbqueue.add_scheduler(worker_group text, qtm text, weight integer,
									  if_not_exists boolean DEFAULT false) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
	PERFORM dbqueue._elevate('add_scheduler', jsonb_build_object(
		'name', worker_group, 'qtm', qtm, 'weight', weight, 'if_not_exists', if_not_exists));
END
$$;
COMMENT ON FUNCTION dbqueue.add_scheduler IS
	'let another QTM schedule a worker group; the live one of highest weight does';

CREATE FUNCTION dbqueue.drop_scheduler(worker_group text, qtm text, if_exists boolean DEFAULT false,
									   force boolean DEFAULT false) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
	PERFORM dbqueue._elevate('drop_scheduler', jsonb_build_object(
		'name', worker_group, 'qtm', qtm, 'if_exists', if_exists, 'force', force));
END
$$;
COMMENT ON FUNCTION dbqueue.drop_scheduler IS 'keep a QTM from scheduling a worker group';
