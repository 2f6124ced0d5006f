-- Handlers. The function is stored by name, so it can be replaced, or dropped and made again.

CREATE FUNCTION dbqueue._check_handled_queue(queue text, queue_options jsonb) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
	IF queue_options ->> 'role' IS DISTINCT FROM 'target' THEN
		RAISE wrong_object_type USING MESSAGE = format('queue "%s" is not a target queue', queue),
			HINT = 'Create a transfer to a target queue, and attach the handler there.';
	END IF;
END
$$;

CREATE FUNCTION dbqueue._check_handler(caller regrole, service dbqueue._service) RETURNS jsonb
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	owner oid := (SELECT c.relowner FROM pg_class c WHERE c.oid = service.queue);
	function_name text := service.options ->> 'function';
	called pg_proc;
BEGIN
	PERFORM dbqueue._require_queue_owner(caller, service.queue);
	PERFORM dbqueue._check_handled_queue(dbqueue._name_of(service.queue), dbqueue._queue_options(service.queue));

	IF function_name NOT LIKE '%)' THEN
		SELECT * INTO called FROM pg_proc p WHERE p.oid = to_regprocedure(function_name || '(dbqueue.message)');
	END IF;
	IF called.oid IS NULL THEN
		RAISE undefined_object USING
			MESSAGE = format('function %s of handler "%s" does not exist', left(function_name, 200), service.name),
			HINT = 'Name, with its schema, a function whose one argument is a dbqueue.message.';
	ELSIF called.prokind <> 'f' OR called.pronamespace = pg_my_temp_schema() OR pg_is_other_temp_schema(called.pronamespace) THEN
		RAISE wrong_object_type USING
			MESSAGE = format('handler "%s" cannot call %s', service.name, called.proname),
			HINT = 'Name an ordinary function that is not temporary.';
	ELSIF NOT (has_function_privilege(owner, called.oid, 'EXECUTE')
			   AND has_schema_privilege(owner, called.pronamespace, 'USAGE'))
	THEN
		RAISE insufficient_privilege USING
			MESSAGE = format('permission denied for function %s of handler "%s"', function_name, service.name),
			DETAIL = 'A handler runs with the rights of its queue''s owner.',
			HINT = format('Role %s needs EXECUTE on the function, and USAGE on its schema.', owner::regrole);
	END IF;
	RETURN jsonb_build_object();
END
$$;
