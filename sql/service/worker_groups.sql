-- Worker groups. The option "schedulers" maps each QTM but the group's own to its weight.

CREATE FUNCTION dbqueue._check_worker_group(caller regrole, service dbqueue._service) RETURNS jsonb
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
	IF dbqueue._queue_options(service.queue) ->> 'role' IS DISTINCT FROM 'target' THEN
		RAISE wrong_object_type USING
			MESSAGE = format('queue "%s" is not a target queue', dbqueue._name_of(service.queue)),
			HINT = 'A worker group takes its messages from a queue with role => ''target''.';
	END IF;
	PERFORM dbqueue._checked_url(caller, service, may_share => false);
	RETURN jsonb_build_object('schedulers', coalesce(
		(SELECT s.options -> 'schedulers' FROM dbqueue._service s WHERE s.id = service.id), '{}'));
END
$$;

CREATE FUNCTION dbqueue._do_create_worker_group(caller regrole, request jsonb) RETURNS jsonb
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	group_name text := dbqueue._local_name('worker group', request ->> 'name');
	fresh record := dbqueue._new_secret();
BEGIN
	IF dbqueue._do_create_service(caller, request || '{"kind": "worker_group"}') IS NULL THEN
		RETURN NULL;
	END IF;
	PERFORM dbqueue._store_group_secret(s.id, fresh.hash) FROM dbqueue._service s WHERE s.name = group_name;
	RETURN jsonb_build_object('secret', fresh.secret);
END
$$;

CREATE FUNCTION dbqueue._do_add_scheduler(caller regrole, request jsonb) RETURNS jsonb
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	held dbqueue._service := dbqueue._hold_service(caller, request ->> 'name', 'worker_group');
	qtm_name text := dbqueue._local_name('QTM', request ->> 'qtm');
	wanted_weight integer := (request ->> 'weight')::integer;
	present_weight integer;
BEGIN
	PERFORM dbqueue._require_execute(caller, 'add_scheduler');
	PERFORM dbqueue._hold_qtm(qtm_name);
	IF (wanted_weight >= 0) IS NOT TRUE THEN
		PERFORM dbqueue._refuse_option(held, 'weight', 'Give 0 or a positive integer.');
	ELSIF qtm_name = held.qtm OR held.options -> 'schedulers' ? qtm_name THEN
		PERFORM dbqueue._report_duplicate('scheduler', qtm_name, (request ->> 'if_not_exists')::boolean);
		present_weight := (SELECT c.weight FROM dbqueue._schedulers c WHERE c.id = held.id AND c.qtm = qtm_name);
		IF present_weight <> wanted_weight THEN
			RAISE WARNING 'scheduler "%" already exists, and differs from this call', qtm_name USING
				DETAIL = format('Its weight is %s, not %s.', present_weight, wanted_weight),
				HINT = 'To give it another weight, drop it and add it again. A group''s own QTM always has the weight 1.';
		END IF;
	ELSE
		UPDATE dbqueue._service s
		SET options = jsonb_set(s.options, ARRAY['schedulers', qtm_name], to_jsonb(wanted_weight))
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
