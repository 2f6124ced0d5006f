-- Repairs that dbqueue.health offers for captures, where one plain statement would not do. They run with the
-- caller's rights.

-- Makes a capture's triggers again, from its options.
CREATE FUNCTION dbqueue._mend_capture(name text) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
	PERFORM dbqueue._require_execute(quote_ident(current_user)::regrole, 'set_option');
	PERFORM dbqueue._change('capture', name, '{}');
END
$$;

-- Gives another table a capture with the same options, under the first free name of the form NAME_2.
CREATE FUNCTION dbqueue._copy_capture(name text, source_table regclass) RETURNS text
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	options jsonb := dbqueue._described_options('capture', to_jsonb(dbqueue._hold_capture(name, false)));
	new_name text := (
		SELECT free.name FROM generate_series(2, 2 + (SELECT count(*) FROM dbqueue.captures)) n,
			 concat(left(_copy_capture.name, 40), '_', n) free (name)
		WHERE free.name NOT IN (SELECT c.name FROM dbqueue.captures c) ORDER BY n LIMIT 1);
BEGIN
	PERFORM dbqueue.define('capture', new_name, options || jsonb_build_object('source_table', source_table));
	RETURN new_name;
END
$$;

CREATE FUNCTION dbqueue._move_capture(name text, source_table regclass) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	options jsonb := dbqueue._described_options('capture', to_jsonb(dbqueue._hold_capture(name, false)));
BEGIN
	PERFORM dbqueue.drop_capture(name);
	PERFORM dbqueue.define('capture', name, options || jsonb_build_object('source_table', source_table));
END
$$;
