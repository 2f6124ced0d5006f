-- GET /api/keys?queue&key
--
-- The keys that have waited longest, or one key. Another data source tells the states only of its first messages.
WITH head AS MATERIALIZED (
	SELECT * FROM dbqueue.inspect($1, 10000) WHERE strpos($1, ':') > 0
)
SELECT coalesce(json_agg(r), '[]') FROM (
	SELECT left(k.key, 300) AS key, k.waiting, k.in_flight, extract(epoch FROM k.oldest_age) AS age, k.blocked_by::text,
		   i.state, left(i.last_error, 300) AS last_error
	FROM dbqueue.keys($1, 50, $2) WITH ORDINALITY k
	LEFT JOIN LATERAL (SELECT * FROM head WHERE head.msg_no = k.blocked_by
					   UNION ALL
					   SELECT * FROM dbqueue._inspect_from($1, coalesce(k.blocked_by, 0))
					   WHERE k.blocked_by IS NOT NULL AND strpos($1, ':') = 0) i ON i.msg_no = k.blocked_by
	ORDER BY k.ordinality) r
