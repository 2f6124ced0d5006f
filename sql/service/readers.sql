-- The options of every service that reads a source queue. A value comes either from create_KIND,
-- or from set_option, where it may be the text of what that argument would take.

-- Stored in the one style that reads the same in every session.
CREATE FUNCTION dbqueue._checked_retention(service dbqueue._service) RETURNS text
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET intervalstyle = iso_8601 AS $$
DECLARE
	longest CONSTANT interval := interval '100 years';
	retention interval;
BEGIN
	BEGIN
		retention := (service.options ->> 'retention')::interval;

		-- Parts with opposite signs could hide any length.
		IF retention::text ~ '-' THEN
			retention := NULL;
		END IF;
	EXCEPTION WHEN data_exception THEN
		retention := NULL;
	END;
	IF (retention <= longest) IS NOT TRUE THEN
		PERFORM dbqueue._refuse_option(service, 'retention', 'Give an interval from 0 to 100 years.');
	END IF;
	RETURN retention::text;
END
$$;

CREATE FUNCTION dbqueue._checked_subject(service dbqueue._service) RETURNS text
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	max_bytes CONSTANT integer := 1024;
	pattern text := service.options ->> 'subject';
BEGIN
	IF octet_length(pattern) > max_bytes THEN
		RAISE program_limit_exceeded USING
			MESSAGE = format('the subject pattern of %s "%s" is too long', service.kind, service.name),
			HINT = format('Use at most %s bytes.', max_bytes);
	ELSIF pattern !~ '^(?:(?:[^.*>]+|[*])[.])*(?:[^.*>]+|[*>])$' THEN
		PERFORM dbqueue._refuse_option(service, 'subject',
			'Give words with dots between them. A word may be "*", and the last one ">".');
	END IF;
	RETURN pattern;
END
$$;

CREATE FUNCTION dbqueue._checked_type_filter(service dbqueue._service, held text[]) RETURNS text[]
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	names text[];
	stranger text;
BEGIN
	IF service.options ->> 'message_types' IS NULL THEN
		RETURN NULL;
	END IF;
	BEGIN
		IF jsonb_typeof(service.options -> 'message_types') = 'array' THEN
			names := dbqueue._texts(service.options -> 'message_types');
		ELSE
			names := (service.options ->> 'message_types')::text[];
		END IF;
	EXCEPTION WHEN data_exception THEN
		names := '{}'::text[];
	END;
	IF cardinality(names) = 0 THEN
		PERFORM dbqueue._refuse_option(service, 'message_types',
			'Give an array of one or more names, or NULL for all types.');
	END IF;

	names := ARRAY(SELECT DISTINCT dbqueue._fold_name('message type', n) FROM unnest(names) n ORDER BY 1);
	stranger := (SELECT min(n) FROM unnest(names) n WHERE n <> ALL (held));
	IF stranger IS NOT NULL THEN
		PERFORM dbqueue._hold_message_type(stranger, 'refer');
		RAISE wrong_object_type USING
			MESSAGE = format('the source of %s "%s" takes no messages of type "%s"', service.kind,
							 service.name, stranger),
			HINT = format('Choose from: %s.', array_to_string(held, ', '));
	END IF;
	RETURN names;
END
$$;

-- The source is given apart from the service, since it may only be planned.
CREATE FUNCTION dbqueue._checked_options_on(service dbqueue._service, source text, source_options jsonb)
RETURNS jsonb
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
	IF source_options ->> 'role' IS DISTINCT FROM 'source' THEN
		RAISE wrong_object_type USING
			MESSAGE = format('queue "%s" is not a source queue', source),
			HINT = format('A %s reads a queue that was created with role => ''source''.', service.kind);
	END IF;
	RETURN jsonb_strip_nulls(jsonb_build_object(
		'retention', dbqueue._checked_retention(service),
		'subject', dbqueue._checked_subject(service),
		'message_types', dbqueue._checked_type_filter(service, dbqueue._texts(source_options -> 'message_types'))));
END
$$;

CREATE FUNCTION dbqueue._checked_reader_options(service dbqueue._service) RETURNS jsonb
LANGUAGE sql
RETURN dbqueue._checked_options_on(service, dbqueue._name_of((service).queue),
								   dbqueue._queue_options((service).queue));
