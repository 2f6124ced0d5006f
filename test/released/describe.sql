-- What programs and dumps can rely on in SQL, one fact to a line. Run it in a database that has the
-- extension and nothing else.
SET search_path = pg_catalog;
SELECT FROM dbqueue.create_message_type('t', 'field text');
SELECT FROM dbqueue.create_queue('packaged');
SELECT FROM dbqueue.create_queue('visible', '{t}', 'visible');

SELECT fact FROM (
	SELECT format('function %s.%s(%s) -> %s%s', pronamespace::regnamespace, proname,
				  pg_get_function_arguments(oid), pg_get_function_result(oid),
				  CASE WHEN NOT has_function_privilege('public', oid, 'EXECUTE') THEN ', by grant' END)
	FROM pg_proc WHERE pronamespace::regnamespace IN ('dbqueue', 'dbq') AND proname !~ '^_'
	UNION ALL
	-- Dumps name these in their grants.
	SELECT format('internal function %s', oid::regprocedure)
	FROM pg_proc WHERE pronamespace = 'dbqueue'::regnamespace AND proname ~ '^_'
	UNION ALL
	SELECT format('internal relation %s', oid::regclass)
	FROM pg_class WHERE relnamespace = 'dbqueue'::regnamespace AND relname ~ '^_' AND relkind IN ('r', 'v')
	UNION ALL
	SELECT format('column %s %s %s %s', c.oid::regclass, attnum, attname, format_type(atttypid, atttypmod))
	FROM pg_class c JOIN pg_attribute ON attrelid = c.oid AND attnum > 0
	WHERE relnamespace = 'dbqueue'::regnamespace AND relname !~ '^_' AND relkind = 'v'
	UNION ALL
	-- Dumps load these by name.
	SELECT format('stored column %s %s %s', attrelid::regclass, attname, format_type(atttypid, atttypmod))
	FROM pg_extension JOIN pg_attribute ON attrelid = ANY (extconfig) AND attnum > 0
	UNION ALL
	-- These may not even gain a column.
	SELECT format('row %s (%s)', c.oid::regclass,
				  string_agg(attname || ' ' || format_type(atttypid, atttypmod), ', ' ORDER BY attnum))
	FROM pg_class c JOIN pg_attribute ON attrelid = c.oid AND attnum > 0
	WHERE c.oid::regclass IN ('dbqueue.message', 'dbq.packaged', 'dbq.visible') GROUP BY c.oid
	UNION ALL
	SELECT concat_ws(' ', 'setting', name, vartype, context, unit, 'default', quote_literal(boot_val))
	FROM pg_settings WHERE name ~ '^dbqueue\.'
) facts (fact) ORDER BY fact COLLATE "C";
