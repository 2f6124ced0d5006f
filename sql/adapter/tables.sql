-- Checks on the user's table that a capture or a poller reads.

-- For a capture or a poller.
CREATE FUNCTION dbqueue._check_source_table(kind text, name text, source_table regclass) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	source pg_class := (SELECT c FROM pg_class c WHERE c.oid = source_table);
BEGIN
	IF source.oid IS NULL THEN
		RAISE invalid_parameter_value USING
			MESSAGE = format('invalid source_table for %s "%s"', kind, name), HINT = 'Name a table that exists.';
	ELSIF source.relkind NOT IN ('r', 'p') OR source.relpersistence = 't'
		OR source.relnamespace::regnamespace IN ('dbq', 'dbqueue', 'pg_catalog')
	THEN
		RAISE wrong_object_type USING MESSAGE = format('%s "%s" cannot read %s', kind, name, source_table),
			HINT = 'Name an ordinary or partitioned table that is not temporary, a queue or a catalog.';
	END IF;
END
$$;

CREATE FUNCTION dbqueue._require_column(kind text, name text, source_table regclass, column_name text)
RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
	IF NOT EXISTS (SELECT FROM pg_attribute a
				   WHERE a.attrelid = source_table AND a.attname = column_name
					 AND a.attnum > 0 AND NOT a.attisdropped)
	THEN
		RAISE undefined_column USING
			MESSAGE = format('table %s of %s "%s" has no column "%s"', source_table, kind, name,
							 left(column_name, 64)),
			HINT = 'Give each name as it is stored, without quotes.';
	END IF;
END
$$;
