-- What is checked for every service that reads a source queue.

-- The source is given apart from the service, since it may only be planned.
CREATE FUNCTION dbqueue._check_source(service dbqueue._service, source text, source_options jsonb) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	taken text[] := dbqueue._texts(source_options -> 'message_types');
	stranger text := (SELECT min(t) FROM unnest(dbqueue._texts(nullif(service.options -> 'message_types', 'null'))) t
					  WHERE t <> ALL (taken));
BEGIN
	IF source_options ->> 'role' IS DISTINCT FROM 'source' THEN
		RAISE wrong_object_type USING
			MESSAGE = format('queue "%s" is not a source queue', source),
			HINT = format('A %s reads a queue that was created with role => ''source''.', service.kind);
	ELSIF stranger IS NOT NULL THEN
		PERFORM dbqueue._hold_message_type(stranger, 'refer');
		RAISE wrong_object_type USING
			MESSAGE = format('the source of %s "%s" takes no messages of type "%s"', service.kind,
							 service.name, stranger),
			HINT = format('Choose from: %s.', array_to_string(taken, ', '));
	END IF;
END
$$;

CREATE FUNCTION dbqueue._check_local_source(service dbqueue._service) RETURNS void
LANGUAGE sql
BEGIN ATOMIC
	SELECT dbqueue._check_source(service, dbqueue._name_of((service).queue), dbqueue._queue_options((service).queue));
END;
