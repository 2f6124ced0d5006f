-- One point of each chart: a row for each queue and service of this database. routes/history.c keeps them.
SELECT 'queue', q.name, q.queue::oid::text,
	   json_build_array(round(extract(epoch FROM statement_timestamp()), 2), c.ready, c.delayed, c.leased, c.enqueued,
\if :is_updated
						c.dequeued, a.retrying, a.failed, a.dead_lettered)::text
\else
						c.dequeued)::text
\endif
FROM dbqueue._queues() q CROSS JOIN LATERAL dbqueue._census(q.queue) c
\if :is_updated
CROSS JOIN LATERAL dbqueue._activity_of(q.queue) a
\endif
WHERE c.ready IS NOT NULL
UNION ALL
SELECT 'service', s.name,
\if :is_updated
	   concat_ws(' ', s.kind, (SELECT extract(epoch FROM max(c.at)) FROM dbqueue._creations c WHERE c.entity = s.kind || ' ' || s.name)),
\else
	   concat_ws(' ', s.kind, to_regclass('dbq.' || quote_ident(s.source))::oid),
\endif
	   json_build_array(round(extract(epoch FROM statement_timestamp()), 2), s.backlog,
						coalesce(extract(epoch FROM s.oldest_age), 0)::bigint, s.delivered)::text
FROM dbqueue.services s WHERE s.state IS NOT NULL
