-- What dbqueue.keys(), dbqueue.health and dbqueue.queues say of keys and limits.
\i test/sql/helpers.psql
SET quote_all_identifiers = off;

CREATE ROLE regress_key_reader;
CREATE VIEW pg_temp.problems AS
SELECT regexp_replace(regexp_replace(problem, '[0-9]+:[0-9:]+', 'AGE'), ', by .*', '') AS problem,
	regexp_replace(remedy, ' WHERE msg_holder.*', '') AS remedy
FROM health WHERE entity = 'q';
GRANT SELECT ON pg_temp.problems TO regress_key_reader;
CREATE FUNCTION pg_temp.listed(max_keys int = 100, key text = NULL) RETURNS SETOF text LANGUAGE sql AS $$
	SELECT format('%s: %s waiting, %s in flight, age %s, blocked by %s', coalesce(left(k.key, 9), '(none)'), k.waiting,
				  k.in_flight, k.oldest_age IS NOT NULL, coalesce(k.blocked_by::text, 'nothing'))
	FROM dbqueue.keys('q', max_keys, key) k
$$;
CREATE PROCEDURE pg_temp.renew(options jsonb) LANGUAGE sql AS $$
	SELECT dbqueue.drop_queue('q', force => true);
	SELECT dbqueue.define('queue', 'q', options);
$$;

-- A queue without a key has no keys.
SELECT define('queue', 'q');
CALL pg_temp.put('q', 1, 3, 'a');
SELECT pg_temp.listed();
SELECT set_option('queue', 'q', 'key', 'subject');
CALL pg_temp.put('q', 4, 5, 'b');
CALL pg_temp.put('q', 6, 7);
CALL pg_temp.put('q', 8, 8, 'c');
CALL pg_temp.put('q', 9, 9, 'later', delay => '1 day');
SELECT pg_temp.listed();
SELECT pg_temp.listed(2);
SELECT pg_temp.listed(0);
SELECT pg_temp.listed(key => 'b');
SELECT pg_temp.listed(key => 'B');
CALL pg_temp.refused('22', $$SELECT keys('q', -1)$$);
CALL pg_temp.refused('22', $$SELECT keys(NULL)$$);
CALL pg_temp.refused('42704', $$SELECT keys('missing')$$);

-- One key retries, one is held, and one has nothing behind its message.
SELECT nack('q', receipt, '1 day', 'no such account') FROM receive('q', subject => 'a');
SELECT msg_no FROM receive('q', lease => '1 day', subject => 'b');
SELECT msg_no FROM receive('q', lease => '1 day', subject => 'c');
SELECT pg_temp.listed();
SELECT ready, delayed, leased FROM queues WHERE name = 'q';
TABLE pg_temp.problems;
SET dbqueue.health_max_age = '0';
TABLE pg_temp.problems;

-- Once the messages without a key are gone, consumers are not to blame.
SELECT pg_temp.take('q');
TABLE pg_temp.problems;

-- Keys and errors are for those who may read the queue.
SET ROLE regress_key_reader;
CALL pg_temp.refused('42501', $$SELECT keys('q')$$);
SELECT problem FROM pg_temp.problems;
RESET ROLE;
GRANT SELECT ON dbq.q TO regress_key_reader;
SET ROLE regress_key_reader;
SELECT pg_temp.listed(1);
SELECT problem FROM pg_temp.problems WHERE problem ~ 'retrying';
RESET ROLE;
ALTER TABLE dbq.q ENABLE ROW LEVEL SECURITY;
SET ROLE regress_key_reader;
CALL pg_temp.refused('42501', $$SELECT keys('q')$$, quietly => true);
SELECT problem FROM pg_temp.problems WHERE problem ~ 'retrying';
RESET ROLE;
ALTER TABLE dbq.q DISABLE ROW LEVEL SECURITY;

-- The remedies work.
SELECT substring(remedy FROM 'run (SELECT dbqueue.discard.*)[.]$') FROM pg_temp.problems WHERE remedy ~ 'discard' \gexec
BEGIN;
SELECT pg_temp.take('q', 1, 'a');
SELECT pg_temp.listed(key => 'a');
COMMIT;
SELECT pg_temp.take('q', subject => 'a'), pg_temp.take('q', subject => 'b');
TABLE pg_temp.problems;

-- A head that was released has not failed, and is no problem until something waits behind it.
CALL pg_temp.renew('{"key": "subject"}');
CALL pg_temp.put('q', 1, 1, 'a');
SELECT release('q', receipt, '1 day') FROM receive('q');
TABLE pg_temp.problems;
CALL pg_temp.put('q', 2, 2, 'a');
TABLE pg_temp.problems;

-- A long key hides no other, its count stops, and health names only so many keys.
CALL pg_temp.renew('{"key": "subject"}');
CALL pg_temp.put('q', 1, 6000, 'hot');
CALL pg_temp.put('q', 6001, 6001, repeat('long', 500));
SELECT count(enqueue('q', '0', subject => 'k' || n)) FROM generate_series(1, 20) n;
SELECT pg_temp.listed(3);
SELECT count(nack('q', receipt, '1 day', 'down')) FROM receive('q', 100);
SELECT count(*), count(blocked_by) FROM keys('q');
SELECT count(*), max(length(problem)) < 250 FROM pg_temp.problems WHERE problem ~ 'retrying';
SELECT problem FROM pg_temp.problems WHERE problem ~ 'hot|held back';

-- Each limit is told from a lack of consumers.
CALL pg_temp.renew('{"concurrency": 2}');
CALL pg_temp.put('q', 1, 5);
TABLE pg_temp.problems;
SELECT count(*) FROM receive('q', 5, '1 day');
TABLE pg_temp.problems;
CALL pg_temp.renew('{"rate": "2/h"}');
CALL pg_temp.put('q', 1, 5);
SELECT pg_temp.take('q');
TABLE pg_temp.problems;
CALL pg_temp.renew('{"key": "queue", "key_rate": "1/h"}');
CALL pg_temp.put('q', 1, 5);
SELECT pg_temp.take('q');
SELECT pg_temp.listed();
TABLE pg_temp.problems;
CALL pg_temp.renew('{"key": "subject", "key_concurrency": 2}');
CALL pg_temp.put('q', 1, 5, 'a');
SELECT nack('q', receipt, '1 day', 'down') FROM receive('q');
SELECT count(*) FROM receive('q', 1, '1 day');
SELECT pg_temp.listed();
SELECT count(*) FROM receive('q', 5, '1 day');
SELECT pg_temp.listed();
SELECT problem FROM pg_temp.problems;

SELECT drop_queue('q', force => true);
DROP VIEW pg_temp.problems;
DROP ROLE regress_key_reader;
