-- GET /api/job?queue&id
--
-- What has become of the messages with one id. track() does not reach another data source, which tells the states
-- only of its first messages.
SELECT coalesce(json_agg(r), '[]') FROM (
	SELECT t.msg_no::text, t.state, t.attempts, t.due, left(t.last_error, 2000) AS last_error,
		   left(t.result::text, 2000) AS result, t.finished_at
	FROM (SELECT * FROM dbqueue.track($1, $2) WHERE strpos($1, ':') = 0
		  UNION ALL
		  SELECT msg_no, coalesce(i.state, 'in the queue'), m.msg_attempts, m.msg_due, i.last_error, NULL, NULL
		  FROM dbqueue.browse($1, 1000, id => $2) m LEFT JOIN dbqueue.inspect($1, 10000) i USING (msg_no)
		  WHERE strpos($1, ':') > 0
		  UNION ALL
		  SELECT msg_no, outcome, msg_attempts, NULL, last_error, result, finished_at
		  FROM dbqueue.history($1, 1000, id => $2) WHERE strpos($1, ':') > 0) t
	ORDER BY t.finished_at DESC, t.msg_no LIMIT 1000) r
