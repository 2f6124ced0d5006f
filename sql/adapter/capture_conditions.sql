-- Giving a capture its condition. See src/service/adapter/capture_condition.h.

-- The condition's one spelling, with its names looked up in the search_path.
CREATE FUNCTION dbqueue._bind_condition(capture text, source_table regclass, condition text) RETURNS text
LANGUAGE c STABLE STRICT AS 'MODULE_PATHNAME', 'dbqueue_normal_condition';

-- Makes or replaces the trigger that keeps it.
CREATE FUNCTION dbqueue._store_condition(capture text, source_table regclass, condition text, keeper name) RETURNS void
LANGUAGE c STRICT AS 'MODULE_PATHNAME', 'dbqueue_store_condition';

-- Binds it where the caller's search_path is not known. A column whose type comes from an extension still gets
-- that type's operators, or one of type citext would silently be compared as text.
CREATE FUNCTION dbqueue._normal_condition(capture text, source_table regclass, condition text) RETURNS text
LANGUAGE plpgsql STRICT SET search_path = pg_catalog, pg_temp AS $$
BEGIN
	PERFORM set_config('search_path', concat_ws(', ', 'pg_catalog', (
		SELECT string_agg(DISTINCT e.extnamespace::regnamespace::text, ', ')
		FROM pg_attribute a JOIN pg_type t ON t.oid = a.atttypid
		JOIN pg_depend d ON d.classid = 'pg_type'::regclass AND d.objid IN (t.oid, t.typbasetype, t.typelem)
		JOIN pg_extension e ON e.oid = d.refobjid AND d.deptype = 'e'
		WHERE a.attrelid = source_table), 'pg_temp'), true);
	RETURN dbqueue._bind_condition(capture, source_table, condition);
END
$$;

-- The table to which a definition's condition refers. NULL if it has none, or is not for a table of this database.
CREATE FUNCTION dbqueue._table_of_condition(kind text, name text, options jsonb) RETURNS regclass
LANGUAGE plpgsql STABLE STRICT SET search_path = pg_catalog, pg_temp AS $$
BEGIN
	IF (kind = 'capture' AND jsonb_typeof(options -> 'condition') = 'string'
		AND options ->> 'condition' ~ '[^[:space:]]') IS NOT TRUE
	THEN
		RETURN NULL;
	ELSIF dbqueue._place_of(dbqueue._full_address('capture', name)) <> dbqueue._here()
		OR dbqueue._place_of(dbqueue._full_address('queue', coalesce(options ->> 'queue', 'q'))) <> dbqueue._here()
	THEN
		RETURN NULL;
	END IF;
	RETURN coalesce(to_regclass(options ->> 'source_table'),
					(SELECT c.source_table FROM dbqueue.captures c
					 WHERE c.name = dbqueue._local_name('capture', _table_of_condition.name)
					 ORDER BY pg_has_role(c.owner::oid, 'USAGE') DESC LIMIT 1));
END
$$;

-- For define(). It has no search_path of its own, since it is to use the caller's.
CREATE FUNCTION dbqueue._with_bound_condition(kind text, name text, options jsonb) RETURNS jsonb
LANGUAGE sql STABLE
RETURN coalesce(jsonb_set(options, '{condition}', to_jsonb(dbqueue._bind_condition(
	name, dbqueue._table_of_condition(kind, name, options), options ->> 'condition'))), options);

-- For comparing a definition with the capture that exists.
CREATE FUNCTION dbqueue._with_normal_condition(kind text, name text, options jsonb) RETURNS jsonb
LANGUAGE sql
RETURN coalesce(jsonb_set(options, '{condition}', to_jsonb(dbqueue._normal_condition(
	name, dbqueue._table_of_condition(kind, name, options), options ->> 'condition'))), options);

CREATE FUNCTION dbqueue._put_condition(name text, source_table regclass, condition text) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET intervalstyle = postgres SET xmloption = content AS $$
DECLARE
	keeper name := coalesce((SELECT min(t.name::text) FROM dbqueue._triggers_on(source_table) t
							 WHERE t.sort = 'condition' AND t.capture = _put_condition.name),
							'_dbq_where_' || name);
BEGIN
	IF condition = '<lost>' THEN
		PERFORM dbqueue._refuse_value('capture', name, 'condition',
									  'The capture has lost its condition. Give that again, or NULL for all rows.');
	END IF;
	PERFORM dbqueue._store_condition(name, source_table, dbqueue._normal_condition(name, source_table, condition), keeper);

	PERFORM dbqueue._refuse_value('capture', _put_condition.name, 'condition',
		format('It cannot use the temporary %s %s, which ends with this session.', o.type, o.identity))
	FROM pg_trigger t JOIN pg_depend d ON d.classid = t.tableoid AND d.objid = t.oid,
		 pg_identify_object(d.refclassid, d.refobjid, 0) o
	WHERE t.tgrelid = source_table AND t.tgname = keeper AND o.schema ~ '^"?pg_temp';
END
$$;
