-- Anyone may read these: they show definitions and counts, never a message.

-- In whole seconds. A sender's clock may be ahead of this server's.
CREATE FUNCTION dbqueue._rounded_age(since timestamptz) RETURNS interval
LANGUAGE sql STRICT
RETURN date_trunc('second', greatest(clock_timestamp() - since, '0'));

CREATE VIEW dbqueue.queues AS
SELECT q.name,
	   concat(coalesce((SELECT s.domain || ':' || s.data_source FROM dbqueue._site s),
					   'default:local'), ':', q.name) AS address,
	   q.options ->> 'layout' AS layout,
	   q.options ->> 'role' AS role,
	   dbqueue._texts(q.options -> 'message_types') AS message_types,
	   true AS implemented,
	   c.ready, c.delayed, c.leased,
	   dbqueue._rounded_age(c.oldest) AS oldest_age,
	   c.enqueued, c.dequeued, c.size
FROM (SELECT * FROM dbqueue._queues() ORDER BY name COLLATE "C") q
CROSS JOIN LATERAL dbqueue._census(q.queue) c
UNION ALL
(SELECT p.name, p.address, p.definition ->> 'layout', p.definition ->> 'role',
		dbqueue._texts(p.definition -> 'message_types'), p.is_implemented,
		NULL, NULL, NULL, NULL, NULL, NULL, NULL
 FROM dbqueue._live_plan p WHERE p.kind = 'queue' ORDER BY p.address COLLATE "C");

COMMENT ON VIEW dbqueue.queues IS 'queues and what they hold; figures are NULL while a queue is locked, unusable or not in this database';
COMMENT ON COLUMN dbqueue.queues.implemented IS 'false while its definition waits for dbqueue.implement()';
COMMENT ON COLUMN dbqueue.queues.ready IS 'messages that can be taken now; in a source queue, all that it keeps';
COMMENT ON COLUMN dbqueue.queues.delayed IS 'messages that wait for their delay or retry';
COMMENT ON COLUMN dbqueue.queues.leased IS 'messages under a running lease';
COMMENT ON COLUMN dbqueue.queues.oldest_age IS 'how long the oldest ready message has been available';
COMMENT ON COLUMN dbqueue.queues.enqueued IS 'since the server started';
COMMENT ON COLUMN dbqueue.queues.dequeued IS 'since the server started';
COMMENT ON COLUMN dbqueue.queues.size IS 'bytes on disk, with indexes';

CREATE VIEW dbqueue.queue_options AS
SELECT q.name,
	   q.options ->> 'ordering' AS ordering,
	   (q.options ->> 'capacity')::bigint AS capacity,
	   (q.options ->> 'max_attempts')::integer AS max_attempts,
	   q.options ->> 'dead_letter' AS dead_letter,
	   q.owner,
	   c.expired, c.estimated,
	   q.options ->> 'key' AS key,
	   nullif(coalesce((q.options ->> 'key_concurrency')::integer, 1), 0) AS key_concurrency,
	   (q.options ->> 'concurrency')::integer AS concurrency,
	   q.options ->> 'key_rate' AS key_rate,
	   q.options ->> 'rate' AS rate,
	   nullif(dbqueue._texts(q.options -> 'backoff'), '{}')::interval[] AS backoff,
	   (q.options ->> 'history')::interval AS history,
	   (q.options ->> 'alert_after')::interval AS alert_after
FROM (SELECT * FROM dbqueue._queues() ORDER BY name COLLATE "C") q
CROSS JOIN LATERAL dbqueue._census(q.queue) c;

COMMENT ON VIEW dbqueue.queue_options IS 'the options of each queue';
COMMENT ON COLUMN dbqueue.queue_options.expired IS
	'messages dropped for want of a dead-letter queue, since the server started';
COMMENT ON COLUMN dbqueue.queue_options.estimated IS
	'whether the counts in dbqueue.queues come from a sample';

CREATE VIEW dbqueue.message_types AS
WITH message_type (name, columns, owner) AS (
	SELECT 'json', NULL, NULL
	UNION ALL
	SELECT c.relname::text,
		   (SELECT string_agg(concat_ws(' ', quote_ident(a.attname), format_type(a.atttypid, a.atttypmod),
										CASE WHEN e.oid IS NOT NULL THEN 'not null' END),
							  ', ' ORDER BY a.attnum)
			FROM pg_catalog.pg_attribute a
			LEFT JOIN pg_catalog.pg_enum e ON e.enumtypid = required.oid AND e.enumlabel = a.attname
			WHERE a.attrelid = c.oid AND NOT a.attisdropped),
		   c.relowner::regrole
	FROM pg_catalog.pg_class c
	LEFT JOIN pg_catalog.pg_type required
		ON required.typnamespace = c.relnamespace AND required.typname = (c.relname || '$required')::name
	WHERE c.relnamespace = 'dbq_type'::regnamespace AND c.relkind = 'c'
), used (name, queues) AS (
	SELECT t.name, array_agg(q.name ORDER BY q.name COLLATE "C")
	FROM dbqueue._queues() q, jsonb_array_elements_text(q.options -> 'message_types') t (name)
	GROUP BY t.name
)
SELECT t.name COLLATE "default" AS name, t.columns COLLATE "default" AS columns,
	   coalesce(u.queues, '{}') AS queues, t.owner
FROM message_type t LEFT JOIN used u ON u.name = t.name
ORDER BY t.name COLLATE "C";

COMMENT ON VIEW dbqueue.message_types IS 'message types, their columns and the queues that take them';
