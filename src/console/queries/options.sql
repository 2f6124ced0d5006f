-- GET /api/options?kind&name
--
-- The forms take their fields from this. It passes on the server's own description of the options, so the
-- console needs no list of them.
SELECT json_build_object(
	-- Of the kind, or of every kind. "is_argument" says whether the kind's create_ function takes the option.
	'options', (SELECT coalesce(json_agg(r), '[]') FROM (
		SELECT o.*,
			   CASE o.type WHEN 'text[]' THEN to_json(o.default_value::text[])
						   WHEN 'boolean' THEN to_json(o.default_value::boolean)
						   ELSE to_json(o.default_value) END AS "default",
			   EXISTS (SELECT FROM pg_proc p
					   WHERE p.pronamespace = 'dbqueue'::regnamespace AND p.proname = ('create_' || o.kind)::name
						 AND o.name = ANY (p.proargnames)) AS is_argument
		FROM dbqueue.options o WHERE o.kind = coalesce($1, o.kind)) r),

	-- Of the named entity, or null if there is none.
	'values', CASE WHEN $1 IS NOT NULL AND $2::text IS NOT NULL THEN (
		SELECT json_object_agg(v.key, CASE WHEN jsonb_typeof(v.value) = 'number' OR o.type = 'jsonb'
										   THEN to_jsonb(v.value #>> '{}') ELSE v.value END)
		FROM dbqueue._present($1, $2) e, jsonb_each(e.options) v
		LEFT JOIN dbqueue.options o ON o.kind = $1 AND o.name = v.key) END)
