-- browse finds a subject through its index, and still in the order of msg_no.
\i test/sql/helpers.psql

SELECT create_queue('q', ordering => 'priority'), create_queue('log', role => 'source');
SELECT count(enqueue(queue, to_jsonb(n), priority => n % 3, delay => CASE WHEN n % 7 = 0 THEN interval '1 h' END,
	subject => CASE WHEN n = 4990 THEN 'one' WHEN n % 100 = 1 THEN 'rare' WHEN n % 2 = 0 THEN 'common' END))
FROM unnest('{q,log}'::text[]) queue, generate_series(1, 5000) n;

-- Leases and removals leave several entries for one message, and entries for none.
SELECT count(nack('q', receipt, delay => '0')) FROM receive('q', 10, subject => 'rare');
SELECT count(*) FROM receive('q', 5, lease => '1 h', subject => 'rare');
SELECT count(*) FROM dequeue('q', 7, subject => 'rare');

-- Each page is what plain SQL gives.
SELECT count(*), count(*) FILTER (WHERE
	ARRAY(SELECT msg_no FROM browse('q', size, after, subject)) <>
	ARRAY(SELECT msg_no FROM dbq.q WHERE msg_subject = subject AND msg_no > after ORDER BY 1 LIMIT size))
FROM unnest('{one,rare,common,none}'::text[]) subject, unnest('{1,20,5000}'::int[]) size,
	 unnest('{0,1,2501,4990}'::bigint[]) after;
SELECT body FROM browse('q', subject => 'one', id => (SELECT msg_id FROM dbq.q WHERE msg_subject = 'one'));
SELECT body FROM browse('log', subject => 'one');

-- How many index entries does a call read?
CREATE FUNCTION pg_temp.entries_read(subject text) RETURNS bigint LANGUAGE plpgsql AS $$
DECLARE
	total CONSTANT text := 'SELECT sum(pg_stat_get_xact_tuples_returned(indexrelid)) FROM pg_index '
						   'WHERE indrelid = ''dbq.q''::regclass';
	before bigint;
	after bigint;
BEGIN
	EXECUTE total INTO before;
	PERFORM FROM dbqueue.browse('q', 20, subject => subject);
	EXECUTE total INTO after;
	RETURN after - before;
END $$;
SELECT subject, pg_temp.entries_read(subject) BETWEEN 1 AND 300 FROM unnest('{one,rare,common,none}'::text[]) subject;

SELECT drop_queue('q', force => true), drop_queue('log', force => true);
