-- Every public object has a comment.
\i test/sql/helpers.psql
SET quote_all_identifiers = off;

SELECT create_message_type('note', 'line text');
SELECT create_queue('q', '{note}', 'visible');

CREATE TEMP VIEW public_object AS
SELECT o.type, o.identity, obj_description(objid, classid::regclass::name) AS comment
FROM pg_depend, pg_identify_object(classid, objid, 0) o
WHERE (deptype = 'e' AND refobjid = (SELECT oid FROM pg_extension WHERE extname = 'dbqueue')
		OR refobjid = 'dbq'::regnamespace AND classid = 'pg_proc'::regclass)
	AND o.identity !~ '^dbqueue\."?_'
	AND NOT EXISTS (SELECT FROM pg_type t LEFT JOIN pg_class c ON c.oid = typrelid
		WHERE classid = 'pg_type'::regclass AND t.oid = objid AND (typelem <> 0 OR relkind <> 'c'));
SELECT DISTINCT type FROM public_object WHERE type IN ('function', 'schema', 'type', 'view')
ORDER BY 1;
SELECT type, identity FROM public_object WHERE comment IS NULL ORDER BY 1, 2;

-- As in PostgreSQL's own catalogs, a function's comment is a phrase, with no capital and no full stop.
SELECT identity FROM public_object WHERE type = 'function' AND comment ~ '^[A-Z]|[.]$' ORDER BY 1;

-- Every create_ and add_ ends with if_not_exists, and every drop_ with if_exists and force.
SELECT proname FROM pg_proc, pg_get_function_arguments(oid) arguments
WHERE pronamespace = 'dbqueue'::regnamespace AND CASE
	WHEN proname ~ '^(create|add)_' THEN arguments !~ 'if_not_exists boolean DEFAULT false$'
	WHEN proname ~ '^drop_'
		THEN arguments !~ 'if_exists boolean DEFAULT false, force boolean DEFAULT false$'
	END;

SELECT drop_queue('q'), drop_message_type('note');
