-- GET /api/finished?queue&before&id&subject&outcome&at
--
-- A page of a queue's history, and one row more. With "at" it gives the message that finished then, in full.
SELECT coalesce(json_agg(r), '[]') FROM (
	SELECT m.msg_no::text, m.msg_id::text, m.msg_type, m.msg_subject, m.msg_priority, m.msg_time, m.msg_sender,
		   m.msg_origin, m.msg_attempts, m.outcome AS state, m.finished_at, left(m.last_error, b.most) AS msg_error,
		   left(m.msg_headers::text, b.most) AS msg_headers, left(m.body::text, b.most) AS body,
		   left(m.result::text, b.most) AS result
	FROM (VALUES (CASE WHEN $6::timestamptz IS NULL THEN 300 ELSE 2147483647 END)) b (most),
		 dbqueue.history($1, CASE WHEN $6 IS NULL THEN 26 ELSE 1 END, coalesce($6 + interval '1 us', $2), $3, $4, $5) m
	WHERE m.finished_at = coalesce($6, m.finished_at)
	ORDER BY m.finished_at DESC) r
