-- Telling whether options that are asked for differ from those that an entity has.

-- An option's normal form. A value that is invalid, or has become so, is compared as it stands.
CREATE FUNCTION dbqueue._comparable(kind text, name text, option text, value jsonb, place text) RETURNS jsonb
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
	RETURN dbqueue._checked_options(kind, name, jsonb_build_object(option, value), place) -> option;
EXCEPTION WHEN OTHERS THEN
	RETURN value;
END
$$;

-- The wanted options that the entity does not have, each as it was given. `present` has every option.
CREATE FUNCTION dbqueue._differences(kind text, name text, present jsonb, wanted jsonb, place text) RETURNS jsonb
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	differences jsonb := jsonb_build_object();
	option record;
	is_same boolean;
BEGIN
	FOR option IN
		SELECT o.name, o.filled_in_when, present -> o.name AS present, wanted -> o.name AS wanted
		FROM dbqueue._option o WHERE o.kind = _differences.kind AND present -> o.name <> wanted -> o.name
	LOOP
		IF option.wanted = 'null' AND option.filled_in_when IS NOT NULL THEN
			EXECUTE format('SELECT %s FROM (SELECT $1) merged (options)', option.filled_in_when)
			INTO is_same USING present || wanted;
		ELSE
			is_same := dbqueue._comparable(kind, name, option.name, option.wanted, place)
				= dbqueue._comparable(kind, name, option.name, option.present, place);
		END IF;
		IF NOT is_same THEN
			differences := differences || jsonb_build_object(option.name, option.wanted);
		END IF;
	END LOOP;
	RETURN differences;
END
$$;

-- One sentence for each difference.
CREATE FUNCTION dbqueue._explain_differences(kind text, present jsonb, differences jsonb) RETURNS text
LANGUAGE sql STABLE
BEGIN ATOMIC
	SELECT string_agg(format('Option %s is %s, not %s.', o.name, left((present -> o.name)::text, 200),
							 left((differences -> o.name)::text, 200)), ' ' ORDER BY o.position)
	FROM dbqueue._option o WHERE o.kind = _explain_differences.kind AND differences ? o.name;
END;
