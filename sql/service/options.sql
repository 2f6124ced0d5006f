-- Only what set_option can change is shown, so a kind may keep private things among its options.
CREATE VIEW dbqueue.service_options AS
WITH service (name, kind, place, options) AS (
	SELECT s.name, s.kind, dbqueue._here(), s.options || jsonb_build_object('qtm', s.qtm)
	FROM dbqueue._live_services s
	UNION ALL
	SELECT p.name, p.kind, p.address, p.definition FROM dbqueue._live_plan p WHERE p.kind = 'transfer'
)
SELECT s.name, s.kind, split_part(s.place, ':', 2) AS data_source,
	   (SELECT jsonb_object_agg(option, coalesce(s.options -> option,
			to_jsonb('PT' || trim_scale((s.options ->> (option || '_ms'))::numeric / 1000)::text || 'S')))
		FROM unnest(k.options || '{qtm}'::text[]) option) AS options
FROM service s JOIN dbqueue._service_kind k ON k.name = s.kind;

COMMENT ON VIEW dbqueue.service_options IS 'the settings of each service that dbqueue.set_option() can change';
