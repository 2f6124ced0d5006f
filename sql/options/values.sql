-- Checking options against their description. Options travel as a JSON object, in which a value may also be
-- the text of what it stands for.

CREATE FUNCTION dbqueue._refuse_value(kind text, name text, option text, hint text) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
	RAISE invalid_parameter_value USING
		MESSAGE = format('invalid %s for %s "%s"', option, dbqueue._noun(kind), name),
		HINT = coalesce(hint, 'See dbqueue.options.');
END
$$;

-- Refuses an option that the kind lacks. To a change, an option that is fixed is as good as missing.
CREATE FUNCTION dbqueue._require_known_options(kind text, name text, options jsonb, is_change boolean)
RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	known text[] := ARRAY(SELECT o.name FROM dbqueue._option o
						  WHERE o.kind = _require_known_options.kind AND NOT (is_change AND o.is_fixed)
						  ORDER BY o.position);
	unknown text := (SELECT min(key) FROM jsonb_object_keys(options) key WHERE key <> ALL (known));
BEGIN
	IF unknown IS NOT NULL THEN
		RAISE invalid_parameter_value USING
			MESSAGE = format('%s "%s" has no option "%s"%s', dbqueue._noun(kind), left(name, 200), left(unknown, 64),
							 CASE WHEN is_change AND dbqueue._family(kind) IN ('service', 'capture')
								  THEN ' that can change' END),
			HINT = format(CASE cardinality(known) WHEN 1 THEN 'Its only option is %s.' ELSE 'Its options are %s.' END,
						  dbqueue._in_words(known));
	END IF;
END
$$;

-- All the options of a new entity: those given, and the defaults of the rest.
CREATE FUNCTION dbqueue._with_defaults(kind text, name text, options jsonb) RETURNS jsonb
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	missing text[] := ARRAY(SELECT o.name FROM dbqueue._option o
							WHERE o.kind = _with_defaults.kind AND o.is_required AND (options ? o.name) IS NOT TRUE
							ORDER BY o.position);
BEGIN
	PERFORM dbqueue._require_known_options(kind, name, options, is_change => false);
	IF cardinality(missing) > 0 THEN
		RAISE invalid_parameter_value USING
			MESSAGE = format('cannot create %s "%s" without %s', dbqueue._noun(kind), left(name, 200),
							 dbqueue._in_words(missing)),
			HINT = 'See dbqueue.options for what each option means.';
	END IF;
	RETURN (SELECT jsonb_object_agg(o.name, coalesce(options -> o.name, to_jsonb(o.default_value)))
			FROM dbqueue._option o WHERE o.kind = _with_defaults.kind);
END
$$;

-- Refuses a value that is not of the option's type, or is past its limit.
CREATE FUNCTION dbqueue._require_type(kind text, name text, option text, type text, most bigint, rule text,
									  value jsonb) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
	IF most IS NOT NULL AND value #>> '{}' ~ '^[0-9]+$' THEN
		IF left(ltrim(value #>> '{}', '0') || '.0', 30)::numeric > most THEN
			RAISE program_limit_exceeded USING
				MESSAGE = format('%s of %s "%s" is too large', option, dbqueue._noun(kind), name),
				HINT = format('Give at most %s.', most);
		END IF;
	END IF;

	BEGIN
		EXECUTE format('SELECT value FROM jsonb_to_record($1) given (value %s)', type)
		USING jsonb_build_object('value', value);
	EXCEPTION WHEN data_exception THEN
		-- Programs may rely on these two SQLSTATEs: that of an invalid value, and that of the cast.
		IF rule IS NOT NULL AND (dbqueue._family(kind) IN ('service', 'qtm') OR EXISTS (
			SELECT FROM dbqueue._option o
			WHERE o.kind = _require_type.kind AND o.name = option AND o.since IS NOT NULL))
		THEN
			PERFORM dbqueue._refuse_value(kind, name, option, rule);
		END IF;
		RAISE USING ERRCODE = SQLSTATE, MESSAGE = format('invalid %s for %s "%s"', option, dbqueue._noun(kind), name),
			DETAIL = format('The value does not fit: %s.', left(SQLERRM, 200)),
			HINT = format('Give what that argument of dbqueue.create_%s() would take.', kind);
	END;
END
$$;

-- Refuses an interval, or an element of a list of them, that is a bare number other than 0. It would be read as
-- seconds, and a history that was meant in days would be wiped.
CREATE FUNCTION dbqueue._require_units(kind text, name text, option text, type text, value jsonb) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	intervals text[] := CASE type
		WHEN 'interval' THEN ARRAY[value #>> '{}']
		WHEN 'interval[]' THEN (SELECT given.list FROM jsonb_to_record(jsonb_build_object('list', value)) given (list text[]))
		END;
BEGIN
	IF EXISTS (SELECT FROM unnest(intervals) i WHERE i ~ '^[@+.0-9[:space:]]+$' AND i ~ '[1-9]') THEN
		PERFORM dbqueue._refuse_value(kind, name, option, 'Give each number its unit, as in "30 s" or "30 days".');
	END IF;
END
$$;

-- Checks each of the given options by itself, and returns them in their normal form. Intervals come back
-- in the one style that every session reads alike.
CREATE FUNCTION dbqueue._checked_options(kind text, name text, options jsonb, place text DEFAULT NULL)
RETURNS jsonb
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET intervalstyle = iso_8601 AS $$
DECLARE
	checked jsonb := jsonb_build_object();
	option dbqueue._option;
	value jsonb;
	holds boolean;
BEGIN
	FOR option IN
		SELECT * FROM dbqueue._option o WHERE o.kind = _checked_options.kind AND options ? o.name ORDER BY o.position
	LOOP
		value := nullif(options -> option.name, 'null');
		IF option.type = 'regclass' AND place IS NOT NULL THEN
			option.type := 'text';
			option.normal := 'dbqueue._name_of_site_object(value)';
			option.rule := 'Name a table of that site, such as public.orders.';
		END IF;
		-- Many programs write 3 as 3.0.
		IF option.type IN ('integer', 'bigint') AND jsonb_typeof(value) = 'number' THEN
			value := to_jsonb(trim_scale(value::numeric));
		END IF;
		IF value IS NOT NULL OR NOT option.may_be_null THEN
			PERFORM dbqueue._require_type(kind, name, option.name, option.type, option.most, option.rule, value);
			-- The options of the first release take a bare number, and programs may rely on that.
			PERFORM dbqueue._require_units(kind, name, option.name, option.type, value) WHERE option.since IS NOT NULL;
			EXECUTE format('SELECT to_jsonb(value), %s FROM (SELECT %s AS value, kind, name, place '
						   'FROM jsonb_to_record($1) given (value %s, kind text, name text, place text)) normal',
						   coalesce(option.holds, 'true'), coalesce(option.normal, 'value'), option.type)
			INTO value, holds USING jsonb_build_object('value', value, 'kind', kind, 'name', name, 'place', place);
			IF (value IS NOT NULL AND holds AND coalesce(to_jsonb(option.choices) @> value, true)) IS NOT TRUE THEN
				PERFORM dbqueue._refuse_value(kind, name, option.name, option.rule);
			END IF;
		END IF;
		checked := checked || jsonb_build_object(option.name, value);
	END LOOP;
	RETURN checked;
END
$$;

CREATE FUNCTION dbqueue._checked_changes(kind text, name text, changes jsonb) RETURNS jsonb
LANGUAGE sql
BEGIN ATOMIC
	SELECT dbqueue._require_known_options(kind, name, changes, is_change => true);
	SELECT dbqueue._checked_options(kind, name, changes);
END;

-- Checked options as the C code and the plans have them, without those that are null.
CREATE FUNCTION dbqueue._stored_options(kind text, options jsonb) RETURNS jsonb
LANGUAGE sql STABLE
BEGIN ATOMIC
	SELECT coalesce(jsonb_object_agg(s.key, s.value), '{}')
	FROM jsonb_each(options) e LEFT JOIN dbqueue._option o ON o.kind = _stored_options.kind AND o.name = e.key,
	LATERAL (SELECT
		CASE o.stored WHEN 'in milliseconds' THEN e.key || '_ms' ELSE e.key END,
		CASE o.stored
			WHEN 'in milliseconds' THEN to_jsonb(round(extract(epoch FROM (e.value #>> '{}')::interval) * 1000))
			WHEN 'with 0 for null' THEN coalesce(nullif(e.value, 'null'), '0')
			ELSE e.value END) s (key, value)
	WHERE s.value <> 'null' AND o.stored IS DISTINCT FROM 'not at all'
	  AND (e.value #>> '{}' = o.default_value AND (o.type = 'boolean' OR o.since IS NOT NULL)) IS NOT TRUE;
END;

-- The reverse: each option of the kind, and nothing else that is stored beside them.
CREATE FUNCTION dbqueue._described_options(kind text, stored jsonb) RETURNS jsonb
LANGUAGE sql STABLE STRICT
BEGIN ATOMIC
	SELECT jsonb_object_agg(o.name, CASE o.stored
		WHEN 'in milliseconds' THEN to_jsonb(
			'PT' || trim_scale((_described_options.stored ->> (o.name || '_ms'))::numeric / 1000)::text || 'S')
		WHEN 'with 0 for null' THEN nullif(coalesce(_described_options.stored -> o.name, o.default_value::jsonb), '0')
		ELSE _described_options.stored -> o.name END)
	FROM dbqueue._option o WHERE o.kind = _described_options.kind AND o.stored IS DISTINCT FROM 'not at all';
END;

-- An option's default as a JSON value of its type.
CREATE FUNCTION dbqueue._typed_default(type text, default_value text) RETURNS jsonb
LANGUAGE sql STABLE
RETURN CASE
	WHEN type IN ('boolean', 'integer', 'bigint', 'jsonb') THEN default_value::jsonb
	WHEN type ~ '[]]$' THEN to_jsonb(default_value::text[])
	ELSE to_jsonb(default_value) END;

-- Gives back their defaults to those of the described options that are null only because a default is not stored.
CREATE FUNCTION dbqueue._with_unstored_defaults(kind text, options jsonb) RETURNS jsonb
LANGUAGE sql STABLE STRICT
BEGIN ATOMIC
	SELECT options || coalesce(jsonb_object_agg(o.name, dbqueue._typed_default(o.type, o.default_value)), '{}')
	FROM dbqueue._option o
	WHERE o.kind = _with_unstored_defaults.kind AND options -> o.name = 'null' AND NOT o.may_be_null
	  AND o.default_value IS NOT NULL;
END;
