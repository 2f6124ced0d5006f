-- GET /api/message?queue&msg_no
--
-- An array of one message in full, or of none.
WITH head AS MATERIALIZED (
	-- Another data source tells the states only of its first messages, and so does version 0.1.0.
	SELECT * FROM dbqueue.inspect($1, 10000)
\if :is_updated
	WHERE strpos($1, ':') > 0
\endif
)
SELECT coalesce(json_agg(r), '[]') FROM (
	SELECT m.msg_no::text, m.msg_id::text, m.msg_type, m.msg_subject, m.msg_priority, m.msg_time, m.msg_sender,
		   m.msg_origin, m.msg_due, m.msg_expires, m.msg_attempts, i.state, i.holder AS msg_holder,
		   i.last_error AS msg_error, m.msg_headers::text, m.body::text,
		   m.msg_headers #>> '{dead_letter,reason}' AS reason,
		   m.msg_headers #>> '{dead_letter,last_error}' AS dead_error,
		   m.msg_headers #>> '{dead_letter,queue}' AS dead_from,
		   m.msg_headers #>> '{dead_letter,service}' AS dead_service,
		   m.msg_headers #>> '{dead_letter,at}' AS dead_at,
		   CASE WHEN NOT m.msg_headers -> 'dead_letter' ?| '{service,unverified}'
				THEN m.msg_headers #>> '{dead_letter,queue}' END AS home,
		   to_regclass('dbq.' || quote_ident($1))::oid::text AS queue_id
	FROM dbqueue.browse($1, 1, $2::bigint - 1) m
	LEFT JOIN LATERAL (SELECT * FROM head WHERE head.msg_no = m.msg_no
\if :is_updated
					   UNION ALL SELECT * FROM dbqueue._inspect_from($1, m.msg_no) WHERE strpos($1, ':') = 0
\endif
					   ) i ON i.msg_no = m.msg_no
	WHERE m.msg_no = $2) r
