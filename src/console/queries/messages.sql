-- GET /api/messages?queue&after&subject&id&type&text&stretch&pattern&state&origin&numbers
--
-- A page of messages. With "numbers" it gives instead the number, the home and the time of each that matches, for a redrive.
--
-- One request reads at most "stretch" messages, so it is quick however long the queue is. In the answer, "after"
-- says where the next request should start, and is null at the queue's end. The browser sizes its next stretch by
-- "ms", the time that the query took. That member comes last so that it is evaluated after the work.
WITH bounds (page, stretch) AS (
	VALUES (CASE WHEN $11::boolean THEN 20000 ELSE 25 END,
			greatest(1, least($7::int, CASE num_nonnulls($6::text, $8::text, $9::text, $10::text, $11)
									   WHEN 0 THEN 26 ELSE 20000 END)))
), seen AS MATERIALIZED (
	SELECT * FROM dbqueue.browse($1, (SELECT stretch FROM bounds), $2, $3, $4, $5)
), found AS MATERIALIZED (
	SELECT * FROM seen m
	WHERE ($6 IS NULL OR strpos(lower(concat_ws(' ', m.msg_subject, m.body, m.msg_headers)), lower($6)) > 0)
	  AND ($8 IS NULL OR concat_ws(' ', m.msg_subject, m.body, m.msg_headers) ~ $8)
	  AND ($10 IS NULL OR m.msg_headers #>> '{dead_letter,queue}' = $10)
\if :is_updated
	  -- Only a message whose time has not come is worth inspecting.
	  AND CASE WHEN $9 IS NULL THEN true
			   WHEN (m.msg_due > now()) IS NOT TRUE THEN $9 = 'ready'
			   WHEN m.msg_attempts = 0 THEN $9 = 'delayed'
			   ELSE $9 = (SELECT replace(i.state, 'delayed', 'retrying') FROM dbqueue._inspect_from($1, m.msg_no) i) END
\endif
	ORDER BY m.msg_no LIMIT (SELECT page + 1 FROM bounds)
), head AS MATERIALIZED (
	-- Another data source tells the states only of its first messages, and so does version 0.1.0.
	SELECT * FROM dbqueue.inspect($1, 10000)
\if :is_updated
	WHERE strpos($1, ':') > 0
\endif
), shown AS (
	-- A dead letter's home is where a redrive would send it.
	SELECT m.*, CASE WHEN NOT m.msg_headers -> 'dead_letter' ?| '{service,unverified}'
					 THEN left(m.msg_headers #>> '{dead_letter,queue}', 100) END AS home
	FROM found m ORDER BY m.msg_no LIMIT (SELECT page FROM bounds)
)
SELECT json_build_object(
	'messages', (SELECT coalesce(json_agg(r), '[]') FROM (
		SELECT m.msg_no::text, m.msg_id::text, m.msg_type, m.msg_subject, m.msg_priority, m.msg_time, m.msg_sender,
			   m.msg_origin, m.msg_due, m.msg_expires, m.msg_attempts, i.state, left(i.last_error, 300) AS msg_error,
			   left(m.body::text, 300) AS body, left(m.msg_headers #>> '{dead_letter,reason}', 300) AS reason,
			   left(m.msg_headers #>> '{dead_letter,last_error}', 300) AS dead_error,
			   left(m.msg_headers #>> '{dead_letter,queue}', 100) AS dead_from,
			   left(m.msg_headers #>> '{dead_letter,service}', 100) AS dead_service,
			   left(m.msg_headers #>> '{dead_letter,at}', 100) AS dead_at, m.home
		FROM shown m
		LEFT JOIN LATERAL (SELECT * FROM head WHERE head.msg_no = m.msg_no
\if :is_updated
						   UNION ALL SELECT * FROM dbqueue._inspect_from($1, m.msg_no) WHERE strpos($1, ':') = 0
\endif
						   ) i ON i.msg_no = m.msg_no
		WHERE $11 IS NOT TRUE ORDER BY m.msg_no) r),
	'numbers', (SELECT coalesce(json_agg(json_build_array(m.msg_no::text, m.home, m.msg_time) ORDER BY m.msg_no), '[]')
				FROM shown m WHERE $11),
	'queue_id', to_regclass('dbq.' || quote_ident($1))::oid::text,
	'searched', (SELECT count(*) FROM seen),
	'after', CASE WHEN (SELECT count(*) FROM found) > page THEN (SELECT max(msg_no) FROM shown)
				  WHEN (SELECT count(*) FROM seen) = stretch THEN (SELECT max(msg_no) FROM seen) END::text,
	'ms', 1000 * extract(epoch FROM clock_timestamp() - statement_timestamp()))
FROM bounds
