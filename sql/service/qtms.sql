-- Administering QTMs. They have no owner: whoever may execute a function may use it on any QTM.

-- Keeps others from changing the QTM until the transaction ends.
CREATE FUNCTION dbqueue._hold_qtm(qtm_name text, missing_ok boolean DEFAULT false) RETURNS dbqueue._qtm
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	qtm dbqueue._qtm;
BEGIN
	IF EXISTS (SELECT FROM dbqueue._all_qtms q WHERE q.name = qtm_name) THEN
		PERFORM dbqueue._take_turn('qtm ' || qtm_name);
		SELECT * INTO qtm FROM dbqueue._all_qtms q WHERE q.name = qtm_name;
	END IF;
	IF qtm.name IS NULL AND missing_ok IS NOT TRUE THEN
		RAISE undefined_object USING MESSAGE = format('QTM "%s" does not exist', qtm_name),
			HINT = 'See dbqueue.qtms, or call dbqueue.create_qtm().';
	END IF;
	RETURN qtm;
END
$$;

CREATE FUNCTION dbqueue._check_order_kept(qtm_name text, tokens integer, service text) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
	IF tokens > 1 AND service IS NOT NULL THEN
		RAISE wrong_object_type USING
			MESSAGE = format('service "%s" cannot run in QTM "%s" with %s tokens', service, qtm_name, tokens),
			DETAIL = 'It keeps messages in order, which takes a single primary.',
			HINT = 'Run it in a QTM with one token.';
	END IF;
END
$$;

CREATE FUNCTION dbqueue._check_qtm_size(name text, instances integer, tokens integer) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	max_instances CONSTANT integer := 64;
BEGIN
	IF (tokens BETWEEN 1 AND instances) IS NOT TRUE THEN
		RAISE invalid_parameter_value USING
			MESSAGE = format('invalid number of instances or tokens for QTM "%s"', name),
			HINT = 'Give it at least one token, and at least as many instances as tokens.';
	ELSIF instances > max_instances THEN
		RAISE program_limit_exceeded USING
			MESSAGE = format('QTM "%s" has too many instances', name),
			HINT = format('Give it at most %s.', max_instances);
	END IF;
END
$$;

CREATE FUNCTION dbqueue._store_qtm(qtm dbqueue._qtm) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
	PERFORM dbqueue._check_qtm_size(qtm.name, qtm.instances, qtm.tokens);
	PERFORM dbqueue._check_order_kept(qtm.name, qtm.tokens, min(s.name))
	FROM dbqueue._live_services s WHERE s.qtm = (_store_qtm.qtm).name AND s.reads_source;

	INSERT INTO dbqueue._qtm VALUES (qtm.*)
	ON CONFLICT (name) DO UPDATE
	SET instances = excluded.instances, tokens = excluded.tokens, is_stopped = excluded.is_stopped;
END
$$;

CREATE FUNCTION dbqueue._do_create_qtm(caller regrole, request jsonb) RETURNS jsonb
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	qtm dbqueue._qtm := (dbqueue._local_name('QTM', request ->> 'name'), NULL, NULL, false);
BEGIN
	PERFORM dbqueue._require_execute(caller, 'create_qtm');
	PERFORM dbqueue._take_turn('qtm ' || qtm.name);
	IF EXISTS (SELECT FROM dbqueue._all_qtms q WHERE q.name = qtm.name) THEN
		PERFORM dbqueue._report_duplicate('QTM', qtm.name, (request ->> 'if_not_exists')::boolean);
		RETURN NULL;
	END IF;
	PERFORM dbqueue._store_qtm(jsonb_populate_record(qtm,
		dbqueue._checked_options('qtm', qtm.name, dbqueue._with_defaults('qtm', qtm.name, request -> 'options'))));
	RETURN jsonb_build_object();
END
$$;

CREATE FUNCTION dbqueue._do_stop_qtm(caller regrole, request jsonb) RETURNS jsonb
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	stops boolean := (request ->> 'pause')::boolean IS TRUE;
	qtm dbqueue._qtm;
BEGIN
	PERFORM dbqueue._require_execute(caller, CASE WHEN stops THEN 'stop_qtm' ELSE 'start_qtm' END);
	qtm := dbqueue._hold_qtm(dbqueue._local_name('QTM', request ->> 'name'));
	qtm.is_stopped := stops;
	PERFORM dbqueue._store_qtm(qtm);
	RETURN NULL;
END
$$;

CREATE FUNCTION dbqueue._do_set_qtm_option(caller regrole, request jsonb) RETURNS jsonb
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	qtm dbqueue._qtm;
BEGIN
	PERFORM dbqueue._require_execute(caller, 'create_qtm');
	qtm := dbqueue._hold_qtm(dbqueue._local_name('QTM', request ->> 'name'));
	PERFORM dbqueue._store_qtm(
		jsonb_populate_record(qtm, dbqueue._checked_changes('qtm', qtm.name, request -> 'options')));
	RETURN NULL;
END
$$;
