-- dbqueue.define(), which creates an entity or brings it into line.

-- Refuses what no reading of the options could accept.
CREATE FUNCTION dbqueue._check_definition(kind text, name text, options jsonb) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	misfit record;
BEGIN
	PERFORM dbqueue._require_kind(kind);
	IF name IS NULL OR options IS NULL THEN
		RAISE null_value_not_allowed USING
			MESSAGE = format('%s must not be null', CASE WHEN name IS NULL THEN 'name' ELSE 'options' END);
	ELSIF jsonb_typeof(options) <> 'object' THEN
		RAISE invalid_parameter_value USING
			MESSAGE = format('the options of %s "%s" are not a JSON object', dbqueue._noun(kind), left(name, 200)),
			HINT = 'Write them as in ''{"capacity": 1000}''. See dbqueue.options.';
	END IF;
	PERFORM dbqueue._require_known_options(kind, name, options, is_change => false);

	SELECT o.name, o.type, jsonb_typeof(options -> o.name) AS given INTO misfit FROM dbqueue._option o
	WHERE o.kind = _check_definition.kind AND o.type <> 'jsonb'
	  AND (jsonb_typeof(options -> o.name) = 'object' OR (jsonb_typeof(options -> o.name) = 'array' AND o.type !~ '[]]$'))
	ORDER BY o.position LIMIT 1;
	IF FOUND THEN
		PERFORM dbqueue._refuse_value(kind, left(name, 200), misfit.name,
			format('Give a value of type %s, not a JSON %s.', misfit.type, misfit.given));
	END IF;

	-- The options that are not stored are never compared with anything, so no later step would check them.
	PERFORM dbqueue._checked_options(o.kind, _check_definition.name, jsonb_build_object(o.name, options -> o.name))
	FROM dbqueue._option o WHERE o.kind = _check_definition.kind AND o.stored = 'not at all';
END
$$;

-- A message type's columns are fixed, but more can be added; _extend_message_type tells the two apart.
CREATE FUNCTION dbqueue._refuse_fixed_differences(kind text, name text, present jsonb, differences jsonb)
RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	fixed text := (SELECT o.name FROM dbqueue._option o
				   WHERE o.kind = _refuse_fixed_differences.kind AND o.is_fixed AND differences ? o.name
				   ORDER BY o.position LIMIT 1);
BEGIN
	IF fixed IS NOT NULL AND kind <> 'message_type' THEN
		RAISE wrong_object_type USING
			MESSAGE = format('the %s of %s "%s" cannot change', fixed, dbqueue._noun(kind), name),
			DETAIL = dbqueue._explain_differences(kind, present, jsonb_build_object(fixed, differences -> fixed)),
			HINT = 'Keep the value that it has, or create another under a new name.';
	END IF;
END
$$;

-- Returns whether it has changed anything. If nothing differs, it takes no lock that anyone would wait for.
CREATE FUNCTION dbqueue._bring_into_line(kind text, name text, wanted jsonb) RETURNS boolean
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	present record := dbqueue._present(kind, name);
	differences jsonb := dbqueue._differences(kind, name, present.options,
											  dbqueue._with_normal_condition(kind, name, wanted), present.place);
BEGIN
	IF differences = '{}' THEN
		RETURN false;
	END IF;
	PERFORM dbqueue._refuse_fixed_differences(kind, name, present.options, differences);
	PERFORM dbqueue._require_execute(quote_ident(current_user)::regrole,
									 CASE kind WHEN 'message_type' THEN 'add_message_column' ELSE 'set_option' END);
	PERFORM dbqueue._change(kind, name, differences);
	RETURN true;
END
$$;

-- If the name is taken, it rolls back the attempt's locks, which could deadlock with a change that follows.
CREATE FUNCTION dbqueue._try_to_create(kind text, name text, options jsonb) RETURNS boolean
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
	IF dbqueue._create(kind, name, options, if_not_exists => true) IS NULL THEN
		RAISE SQLSTATE 'DQ003';
	END IF;
	RETURN true;
EXCEPTION WHEN SQLSTATE 'DQ003' THEN
	RETURN false;
END
$$;

-- A message type or a token group that is newer than the snapshot has its name, but is in no view yet. The
-- other kinds are either seen at once, or fail in the same way when they take their turn.
CREATE FUNCTION dbqueue._refuse_old_snapshot(kind text, name text) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	relation regclass := to_regclass(CASE kind
		WHEN 'message_type' THEN format('dbq_type.%I', dbqueue._local_name('message type', name))
		WHEN 'token_group' THEN format('dbq.%I', dbqueue._local_name('token group', name) || '$tokens') END);
BEGIN
	IF relation IS NOT NULL AND NOT EXISTS (SELECT FROM pg_class c WHERE c.oid = relation) THEN
		RAISE serialization_failure USING
			MESSAGE = format('%s "%s" was created after this transaction began', dbqueue._noun(kind), name),
			HINT = 'Run the transaction again.';
	END IF;
END
$$;

CREATE FUNCTION dbqueue._define(kind text, name text, options jsonb) RETURNS text
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
	PERFORM dbqueue._check_definition(kind, name, options);
	name := dbqueue._name_by_queue(kind, name, options);
	IF (dbqueue._present(kind, name)).options IS NULL THEN
		PERFORM dbqueue._require_execute(quote_ident(current_user)::regrole, 'create_' || kind);
		IF dbqueue._try_to_create(kind, name, options) THEN
			RETURN 'created';
		END IF;

		-- Another transaction may have created it meanwhile.
		IF (dbqueue._present(kind, name)).options IS NULL THEN
			PERFORM dbqueue._refuse_old_snapshot(kind, name);
			RAISE duplicate_object USING
				MESSAGE = format('cannot define %s "%s", because its name is taken', dbqueue._noun(kind), name),
				HINT = CASE dbqueue._family(kind)
					WHEN 'service' THEN 'Services of all kinds, at all data sources, share their names. See dbqueue.services.'
					ELSE 'Choose another name.' END;
		END IF;
	END IF;

	IF NOT dbqueue._bring_into_line(kind, name, options) THEN
		RETURN 'unchanged';
	END IF;

	-- The first look was without a lock, and the change may have waited for one of other options.
	PERFORM dbqueue._bring_into_line(kind, name, options);
	RETURN 'altered';
END
$$;

-- Gives a table or a function its schema. Like define() itself, this has no search_path of its own, since it
-- is to use the caller's. A name that is not found stays as it is, and is refused later.
CREATE FUNCTION dbqueue._with_qualified_names(options jsonb) RETURNS jsonb
LANGUAGE sql STABLE
RETURN CASE WHEN jsonb_typeof(options) <> 'object' THEN options ELSE options || jsonb_strip_nulls(jsonb_build_object(
	'source_table', CASE jsonb_typeof(options -> 'source_table')
		WHEN 'string' THEN (SELECT format('%s.%I', c.relnamespace::regnamespace, c.relname) FROM pg_catalog.pg_class c
							WHERE c.oid = to_regclass(options ->> 'source_table')) END,
	'function', CASE jsonb_typeof(options -> 'function')
		WHEN 'string' THEN dbqueue._qualified_function(options ->> 'function') END)) END;

CREATE FUNCTION dbqueue.define(kind text, name text, options jsonb DEFAULT '{}') RETURNS text
LANGUAGE sql
RETURN dbqueue._define(kind, name, CASE WHEN dbqueue._attachment_address(kind, name, options) IS NULL
	THEN dbqueue._with_bound_condition(kind, name, dbqueue._with_qualified_names(options)) ELSE options END);
COMMENT ON FUNCTION dbqueue.define IS
	'create an entity, or give it these options; returns created, altered or unchanged';
