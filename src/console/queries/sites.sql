-- GET /api/sites
--
-- What the other data sources say of themselves: their rows of dbqueue.domain_health(), and their figures. Unlike
-- /api/domain, it does not wait long for one that is silent.
SELECT coalesce(json_agg(r), '[]') FROM (
	SELECT s.data_source, s.state, s.problems, s.qtms,
		   (SELECT coalesce(jsonb_agg(q || jsonb_build_object('age', extract(epoch FROM (q ->> 'oldest_age')::interval))), '[]')
			FROM jsonb_array_elements(s.queues) q) AS queues,
		   (SELECT coalesce(jsonb_agg(v || jsonb_build_object('age', extract(epoch FROM (v ->> 'oldest_age')::interval))), '[]')
			FROM jsonb_array_elements(s.services) v) AS services
	FROM dbqueue._survey_domain(wait => '4 s') WITH ORDINALITY s WHERE s.ordinality > 1) r
