-- Describes the public interface as one JSON array, with an object for each entry of the reference.
-- It changes nothing, and its result is the same on every version of PostgreSQL.
BEGIN;
SET LOCAL client_min_messages = warning;
SET LOCAL search_path = pg_catalog;
SET LOCAL intervalstyle = postgres;
CREATE EXTENSION IF NOT EXISTS dbqueue;
LOAD 'dbqueue';

-- The functions of this queue stand for those of every visible queue.
DO $$
BEGIN
	PERFORM dbqueue.create_message_type('sample_type', '"COLUMN" text');
	PERFORM dbqueue.create_queue('sample_queue', '{sample_type}', layout => 'visible');
END
$$;

WITH parameter AS (
	SELECT p.oid, a.place, a.name, coalesce(a.mode, 'i') AS mode, format_type(a.type, NULL) AS type,
		   pg_get_function_arg_default(p.oid, a.place::integer) AS default_value
	FROM pg_proc p,
		unnest(p.proargnames, p.proargmodes, coalesce(p.proallargtypes, p.proargtypes::oid[]))
			WITH ORDINALITY a (name, mode, type, place)
	WHERE p.pronamespace IN ('dbqueue'::regnamespace, 'dbq'::regnamespace)
), entry (sort, name, facts) AS (
	SELECT 'function', replace(format('%s.%s', p.pronamespace::regnamespace, p.proname), 'sample_queue', 'NAME'),
		   jsonb_build_object(
			   'comment', replace(obj_description(p.oid, 'pg_proc'), 'sample_queue', 'the visible queue NAME'),
			   'is_procedure', p.prokind = 'p',
			   'is_public', has_function_privilege('public', p.oid, 'EXECUTE'),
			   'returns_set', p.proretset,
			   'result', replace(format_type(p.prorettype, NULL), 'sample_queue', 'NAME'),
			   'arguments', ARRAY(SELECT to_jsonb(a) FROM parameter a
								  WHERE a.oid = p.oid AND a.mode IN ('i', 'b', 'v') ORDER BY a.place),
			   'columns', ARRAY(SELECT to_jsonb(a) FROM parameter a
								WHERE a.oid = p.oid AND a.mode IN ('o', 'b', 't') ORDER BY a.place))
	FROM pg_proc p
	WHERE p.pronamespace = 'dbqueue'::regnamespace AND p.proname !~ '^_'
		OR p.pronamespace = 'dbq'::regnamespace AND p.proname ~ '_sample_queue$'
	UNION ALL
	SELECT CASE c.relkind WHEN 'c' THEN 'type' ELSE 'view' END, c.oid::regclass::text,
		   jsonb_build_object(
			   'comment', coalesce(obj_description(c.oid, 'pg_class'), obj_description(c.reltype, 'pg_type')),
			   'is_public', c.relkind = 'c' OR has_table_privilege('public', c.oid, 'SELECT'),
			   'columns', ARRAY(
				   SELECT jsonb_build_object('name', a.attname, 'type', format_type(a.atttypid, NULL))
				   FROM pg_attribute a WHERE a.attrelid = c.oid AND a.attnum > 0 AND NOT a.attisdropped
				   ORDER BY a.attnum))
	FROM pg_class c
	WHERE c.relnamespace = 'dbqueue'::regnamespace AND c.relname !~ '^_' AND c.relkind IN ('c', 'v', 'r', 'm')
	UNION ALL
	SELECT 'options', o.kind, jsonb_build_object('options', jsonb_agg(to_jsonb(o) ORDER BY o.place))
	FROM (SELECT *, row_number() OVER () AS place FROM dbqueue.options) o
	GROUP BY o.kind
	UNION ALL
	SELECT 'setting', s.name,
		   jsonb_build_object('comment', s.short_desc, 'type', s.vartype, 'unit', s.unit, 'context', s.context,
							  'default_value', s.boot_val, 'min', s.min_val, 'max', s.max_val, 'choices', s.enumvals)
	FROM pg_settings s WHERE s.name LIKE 'dbqueue.%'
)
SELECT jsonb_agg(e.facts || jsonb_build_object('sort', e.sort, 'name', e.name)) FROM entry e;

ROLLBACK;
