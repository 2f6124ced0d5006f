-- Dropping a QTM of this database, together with what runs in it.

-- All the services of a source queue go together, so it keeps what they had not sent.
CREATE FUNCTION dbqueue._do_drop_qtm(caller regrole, request jsonb) RETURNS jsonb
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	qtm_name text := dbqueue._local_name('QTM', request ->> 'name');
	service record;
BEGIN
	PERFORM dbqueue._require_execute(caller, 'drop_qtm');
	IF qtm_name = 'default' THEN
		RAISE dependent_objects_still_exist USING MESSAGE = 'QTM "default" cannot be dropped',
			HINT = 'It has a process only while it has services. dbqueue.stop_qtm() stops it.';
	ELSIF dbqueue._hold_qtm(qtm_name, (request ->> 'if_exists')::boolean) IS NULL THEN
		RETURN NULL;
	END IF;

	PERFORM dbqueue._release_qtm_plans(caller, dbqueue._full_address('QTM', qtm_name), request -> 'force' = 'true');
	FOR service IN SELECT * FROM dbqueue._live_services s WHERE s.qtm = qtm_name ORDER BY s.name LOOP
		IF (request ->> 'force')::boolean IS NOT TRUE THEN
			RAISE dependent_objects_still_exist USING
				MESSAGE = format('service "%s" runs in QTM "%s"', service.name, qtm_name),
				HINT = 'Drop the service or move it to another QTM first, or pass force => true.';
		END IF;
		PERFORM dbqueue._require_queue_owner(caller, service.queue);
		PERFORM dbqueue._remove_service(service.id);
	END LOOP;
	PERFORM dbqueue._release_schedulers(caller, qtm_name, (request ->> 'force')::boolean);
	DELETE FROM dbqueue._qtm q WHERE q.name = qtm_name;
	PERFORM dbqueue._prune_turns();
	RETURN NULL;
END
$$;
