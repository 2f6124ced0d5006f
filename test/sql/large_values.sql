-- Compressed and out-of-line values arrive intact, though their source is gone by commit.
\i test/sql/helpers.psql

SELECT create_message_type('file', 'content text, parts text[]');
SELECT create_queue('shown', '{file}', 'visible'), create_queue('dead');
SELECT create_queue('packed', dead_letter => 'dead');

CREATE TEMP VIEW original AS
	SELECT 1 AS id, repeat('a', 20000) AS content
	UNION ALL SELECT 2, repeat('ab', 500000)
	UNION ALL SELECT 3, string_agg(md5(n::text), '') FROM generate_series(1, 10000) n;
CREATE TABLE source AS
SELECT id, content, ARRAY[content] AS parts, jsonb_build_object('k', content) AS document
FROM original;

BEGIN;
SELECT dbq.enq_shown(content, parts, content, id, msg_headers => document),
	enqueue('packed', document, subject => content, id => id, headers => document)
FROM source;
DROP TABLE source;
COMMIT;

SELECT id, m.content = o.content, parts = ARRAY[o.content], msg_subject = o.content,
	msg_headers ->> 'k' = o.content
FROM original o, dbq.qar_shown(subject => o.content) m;

-- They survive a lease, the way to the dead letters, and the way back.
SELECT extend_lease('packed', receipt, '1 h'), nack('packed', receipt, retry => false)
FROM receive('packed', 10);
TRUNCATE dbq.packed;
SELECT redrive('dead');
TRUNCATE dbq.dead;

-- A dequeued value does not point into the queue's table.
DO $$
DECLARE
	messages dbqueue.message[] = ARRAY(SELECT m FROM dequeue('packed', 10) m);
	files dbq.shown[] = ARRAY(SELECT m FROM dbq.deq_shown(10) m);
BEGIN
	TRUNCATE dbq.packed, dbq.shown;
	COMMIT;
	RAISE NOTICE 'intact: %', (
		SELECT count(*) FROM original o, unnest(messages) m, unnest(files) f
		WHERE m.body ->> 'k' = o.content AND m.msg_subject = o.content
			AND m.msg_headers ->> 'k' = o.content AND f.content = o.content);
END $$;

SELECT drop_queue('shown'), drop_queue('packed'), drop_queue('dead'), drop_message_type('file');
