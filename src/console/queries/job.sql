-- GET /api/job?queue&id
--
-- What has become of the messages with one id.
SELECT coalesce(json_agg(r), '[]') FROM (
	SELECT t.msg_no::text, t.state, t.attempts, t.due, left(t.last_error, 2000) AS last_error,
		   left(t.result::text, 2000) AS result, t.finished_at
	FROM dbqueue.track($1, $2) t ORDER BY t.finished_at DESC, t.msg_no LIMIT 1000) r
