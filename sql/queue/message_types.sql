-- A message type is a composite type in dbq_type. The labels of the enum NAME$required beside it
-- name its NOT NULL columns.

-- Elevated, so that one grant, CREATE on dbq, covers queues and types alike.
CREATE FUNCTION dbqueue._do_create_message_type(caller regrole, request jsonb) RETURNS jsonb
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	type_name text := dbqueue._local_name('message type', request ->> 'name');
	if_not_exists boolean := request -> 'if_not_exists' = 'true';
	attributes text;
	labels text;
BEGIN
	PERFORM dbqueue._require_creator(caller, 'message type', type_name);

	SELECT string_agg(format('%I %s', c.name, c.type), ', ' ORDER BY c.ordinality),
		   string_agg(quote_literal(c.name), ', ' ORDER BY c.ordinality) FILTER (WHERE c.is_required)
	INTO attributes, labels
	FROM dbqueue._parse_columns(request -> 'options' ->> 'columns') WITH ORDINALITY c;

	IF type_name = 'json' THEN
		PERFORM dbqueue._report_duplicate('message type', type_name, if_not_exists);
		RETURN NULL;
	END IF;
	BEGIN
		EXECUTE format('CREATE TYPE dbq_type.%I AS (%s)', type_name, attributes);
	EXCEPTION WHEN duplicate_object OR duplicate_table OR unique_violation THEN
		PERFORM dbqueue._report_duplicate('message type', type_name, if_not_exists);
		RETURN NULL;
	END;

	EXECUTE format('CREATE TYPE dbq_type.%I AS ENUM (%s)', type_name || '$required', labels);
	EXECUTE format('ALTER TYPE dbq_type.%I OWNER TO %s', type_name, caller);
	EXECUTE format('ALTER TYPE dbq_type.%I OWNER TO %s', type_name || '$required', caller);
	EXECUTE format('COMMENT ON TYPE dbq_type.%I IS %L', type_name, 'message type');
	EXECUTE format('COMMENT ON TYPE dbq_type.%I IS %L', type_name || '$required',
				   format('NOT NULL columns of message type %s', type_name));
	PERFORM dbqueue._record('message_type ' || type_name, 'create', dbqueue._column_list(request -> 'options' ->> 'columns'));
	RETURN jsonb_build_object();
END
$$;

-- The name of a message type, which must be the caller's.
CREATE FUNCTION dbqueue._own_message_type(caller regrole, name text) RETURNS text
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	type_name text := dbqueue._local_name('message type', name);
	composite regclass := dbqueue._hold_message_type(type_name, 'refer');
BEGIN
	PERFORM dbqueue._require_role(caller, (SELECT c.relowner::regrole FROM pg_class c WHERE c.oid = composite),
								  'message type', type_name);
	RETURN type_name;
END
$$;
