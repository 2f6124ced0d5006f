-- Priority ordering: highest first, and FIFO within one priority.
\i test/sql/helpers.psql

SELECT create_queue('ranked', ordering => 'priority'), create_queue('fifo');
SELECT count(enqueue(queue, to_jsonb(n), subject => 's', id => 1, priority => priority))
FROM unnest('{0,5,-2147483648,5,2147483647,0,-1}'::int[]) WITH ORDINALITY p (priority, n),
	unnest('{ranked,fifo}'::text[]) queue;
SELECT pg_temp.take('fifo');
BEGIN;
SAVEPOINT s;
SELECT pg_temp.take('ranked', subject => 's');
ROLLBACK TO s;
SELECT pg_temp.take('ranked', id => 1);
ROLLBACK TO s;
SELECT jsonb_agg(body) FROM receive('ranked', 10);
ROLLBACK;

-- A priority that was emptied is looked at again.
SELECT pg_temp.take('ranked', 3);
CALL pg_temp.put('ranked', 8, priority => 5);
SELECT pg_temp.take('ranked', 2);
SELECT pg_temp.take('ranked');

-- A message keeps its rank through a delay or a retry.
CALL pg_temp.put('ranked', 1, priority => 1);
CALL pg_temp.put('ranked', 2, priority => 9, delay => '1 h');
CALL pg_temp.put('ranked', 3, priority => 3, delay => '1 ms');
CALL pg_temp.put('ranked', 4, priority => 4);
CALL pg_temp.put('ranked', 5, priority => 2);
CALL pg_temp.put('ranked', 6, priority => 0, delay => '1 ms');
SELECT body, nack('ranked', receipt, '0') FROM receive('ranked');
CALL pg_temp.await('count(*) = 3 FROM dbq.ranked WHERE msg_due < clock_timestamp()');
SELECT pg_temp.take('ranked');
SELECT purge('ranked');

SELECT count(enqueue('ranked', to_jsonb(n), priority => n * 7919 % 2003))
FROM generate_series(1, 2003) n;
SELECT count(*), bool_and(msg_priority = 2003 - ordinality)
FROM dequeue('ranked', 3000) WITH ORDINALITY;

SELECT drop_queue('ranked'), drop_queue('fifo');
