-- The option history, and what history() and track() tell.
\i test/sql/helpers.psql

CREATE FUNCTION pg_temp.told(queue text = 'q') RETURNS SETOF text LANGUAGE sql AS $$
	SELECT concat_ws(' ', msg_id, outcome, msg_attempts, last_error, result) FROM dbqueue.history(queue)
$$;

SELECT create_queue('dead'), create_queue('q', max_attempts => 2, dead_letter => 'dead');

-- Without history a result is dropped, a finished message has no row, and nobody can wait.
CALL pg_temp.put('q', 1);
SELECT state, attempts, finished_at FROM track('q', 1);
CALL pg_temp.refused('55000', $$SELECT * FROM track('q', 1, '1 s')$$);
SELECT complete('q', receipt, '{"a": 1}') FROM receive('q');
SELECT count(*) FROM track('q', 1);
SELECT count(*) FROM history('q');

-- Each way out of the queue.
SELECT define('queue', 'q', '{"history": "1 day"}'), define('queue', 'q', '{"history": "1 day"}');
SELECT set_option('queue', 'dead', 'history', '2 h');
SELECT name, history FROM queue_options;
CALL pg_temp.put('q', 1, 9);
SELECT pg_temp.take('q', 1);
SELECT ack('q', receipt) FROM receive('q');
SELECT nack('q', receipt, '0', 'first try') FROM receive('q');
SELECT state, attempts, last_error FROM track('q', 3);
SELECT complete('q', receipt, '{"a": 1}'), complete('q', receipt, '2') FROM receive('q', id => 3);
SELECT nack('q', receipt, reason => 'hopeless', retry => false) FROM receive('q');
SELECT cancel('q', 5), (SELECT discard('q', msg_no) FROM browse('q', id => 6));
DELETE FROM dbq.q WHERE msg_id = 7;
SELECT nack('q', receipt, '0') FROM receive('q', id => 8);
SELECT count(*) FROM receive('q', id => 8, lease => '1 ms');
CALL pg_temp.await($$EXISTS (SELECT FROM dbqueue.history('q', id => 8))$$);
SELECT purge('q');
CALL pg_temp.put('q', 10, ttl => '1 ms');
CALL pg_temp.await($$EXISTS (SELECT FROM dbqueue.history('q', id => 10))$$);
SELECT pg_temp.told();
SELECT redrive('dead', id => 4), pg_temp.told('dead');

-- An id may have finished and be there again.
SELECT state, attempts, last_error, result, finished_at IS NULL FROM track('q', 4);
SELECT state, result, due FROM track('q', 3, '1 h');
SET default_transaction_isolation = 'read committed';
SELECT state FROM track('q', 4, '1 ms');
SELECT count(*) FROM track('q', 999, '1 ms');
RESET default_transaction_isolation;
SELECT purge('q');

-- History is part of the transaction, and one's own message cannot be waited for.
BEGIN;
CALL pg_temp.put('q', 20, 21);
CALL pg_temp.refused('55000', $$SELECT * FROM track('q', 20, '1 h')$$);
SELECT cancel('q', 21), flush();
CALL pg_temp.refused('55000', $$SELECT * FROM track('q', 20, '1 h')$$, true);
SAVEPOINT s;
SELECT pg_temp.take('q');
SELECT state FROM track('q', 20, '1 h');
ROLLBACK TO s;
COMMIT;
SELECT n, state, msg_no > 0 FROM generate_series(20, 21) n, track('q', n);
BEGIN ISOLATION LEVEL REPEATABLE READ;
CALL pg_temp.refused('0A000', $$SELECT * FROM track('q', 20, '1 h')$$);
COMMIT;

-- Paging skips nothing, although a batch finishes within a few microseconds.
TRUNCATE dbq.q, dbq."q$history";
CALL pg_temp.put('q', 1, 500, 'even');
CALL pg_temp.put('q', 501, 503, 'odd');
SELECT count(*) FROM dequeue('q', 502);
SELECT cancel('q', 503);
WITH RECURSIVE page (before, ids) AS (
	SELECT NULL::timestamptz, 0::numeric
	UNION ALL
	SELECT h.before, h.ids
	FROM page p, LATERAL (SELECT min(finished_at), sum(msg_id) FROM history('q', 7, p.before)) h (before, ids)
	WHERE h.before IS NOT NULL)
SELECT sum(ids) = 503 * 504 / 2 FROM page;
SELECT msg_id FROM history('q', subject => 'odd', outcome => 'done');
SELECT count(*) FROM history('q', 0);
CALL pg_temp.refused('22023', $$SELECT * FROM history('q', outcome => 'failed')$$);

-- A visible queue's history has bodies, and large values stay whole.
SELECT create_message_type('item', 'n integer, note text');
SELECT define('queue', 'v', '{"layout": "visible", "message_types": ["item"], "key": "body.n", "history": "1 h"}');
CREATE TEMP TABLE large AS SELECT string_agg(md5(n::text), '') AS note FROM generate_series(1, 3000) n;
SELECT count(enqueue('v', jsonb_build_object('n', n, 'note', note))) FROM large, generate_series(1, 2) n;
SELECT n FROM dbq.deq_v();
SELECT complete('v', receipt, to_jsonb(note)) FROM large, receive('v');
VACUUM dbq.v;
SELECT body -> 'n', body ->> 'note' = note, result = to_jsonb(note) FROM large, history('v');
CALL pg_temp.refused('54000', $$SELECT complete('v', '1:1', to_jsonb(repeat('x', 70000000)))$$, true);

-- Reading needs SELECT on the queue, and the table itself is its owner's alone.
CREATE ROLE regress_reader;
CREATE ROLE regress_heir;
ALTER DEFAULT PRIVILEGES IN SCHEMA dbq GRANT SELECT ON TABLES TO regress_reader;
SELECT define('queue', 'secret', '{"history": "1 h"}');
ALTER DEFAULT PRIVILEGES IN SCHEMA dbq REVOKE SELECT ON TABLES FROM regress_reader;
SET ROLE regress_reader;
SELECT count(*) FROM history('secret');
CALL pg_temp.refused('42501', $$TABLE dbq."secret$history"$$, true);
CALL pg_temp.refused('42501', $$SELECT * FROM history('q')$$, true);
CALL pg_temp.refused('42501', $$SELECT * FROM track('q', 1)$$, true);
RESET ROLE;

-- It follows the queue to another owner and another name.
GRANT CREATE ON SCHEMA dbq TO regress_heir;
ALTER TABLE dbq.secret OWNER TO regress_heir;
ALTER TABLE dbq.secret RENAME TO moved;
SELECT relowner::regrole FROM pg_class WHERE oid = 'dbq."secret$history"'::regclass;
SELECT define('queue', 'secret', '{"history": "1 h"}');
CALL pg_temp.put('moved', 1);
SELECT pg_temp.take('moved');
SELECT (SELECT count(*) FROM history('moved')), (SELECT count(*) FROM history('secret'));

-- An index of the owner's is kept up, and its code runs as the owner.
SET ROLE regress_heir;
CREATE FUNCTION dbq.who(bigint) RETURNS text IMMUTABLE LANGUAGE plpgsql AS $$
BEGIN
	RAISE NOTICE 'indexed as %', current_user;
	RETURN '';
END $$;
CREATE INDEX ON dbq."secret$history" (dbq.who(msg_id));
RESET ROLE;
CALL pg_temp.put('moved', 2);
SELECT pg_temp.take('moved');

-- What would spoil it is refused.
CALL pg_temp.refused('0A000', $$ALTER TABLE dbq."q$history" DROP COLUMN result$$);
CALL pg_temp.refused('0A000', $$ALTER TABLE dbq."q$history" ALTER body SET NOT NULL$$, true);
CALL pg_temp.refused('0A000', $$ALTER TABLE dbq."q$history" ADD CHECK (msg_id > 0)$$, true);
CALL pg_temp.refused('0A000', $$ALTER TABLE dbq."q$history" SET UNLOGGED$$, true);
CALL pg_temp.refused('0A000', $$CREATE TRIGGER t AFTER INSERT ON dbq."q$history" FOR EACH ROW
	EXECUTE FUNCTION suppress_redundant_updates_trigger()$$);

-- Without its table or an index, no message leaves unrecorded, and health says what to do.
SELECT purge('dead');
CALL pg_temp.put('q', 30);
DROP INDEX dbq."q$tracked";
CALL pg_temp.refused('55000', $$SELECT pg_temp.take('q')$$);
SELECT problem, remedy FROM health WHERE entity = 'q';
SELECT dbqueue._equip_for_history('dbq.q');
SELECT state FROM track('q', 30);
DROP TABLE dbq."q$history";
CALL pg_temp.refused('55000', $$SELECT pg_temp.take('q')$$);
SELECT problem, remedy FROM health WHERE entity = 'q';
SELECT dbqueue._equip_for_history('dbq.q');
SELECT count(*) FROM health WHERE entity = 'q';
SELECT pg_temp.take('q'), pg_temp.told();

-- A shorter time applies to what is there, and none drops the table.
SELECT set_option('queue', 'q', 'history', '1 ms');
CALL pg_temp.await($$NOT EXISTS (SELECT FROM dbqueue.history('q'))$$);
SELECT set_option('queue', 'q', 'history', NULL), to_regclass('dbq."q$history"');
CALL pg_temp.refused('22023', $$SELECT set_option('queue', 'q', 'history', '-1 h')$$);
CALL pg_temp.refused('42809', $$SELECT define('queue', 'log', '{"role": "source", "history": "1 h"}')$$);

SELECT drop_queue('v'), drop_message_type('item');
SELECT count(drop_queue(name, force => true)) FROM unnest('{q,dead,moved,secret}'::text[]) name;
SELECT count(*) FROM pg_class WHERE relnamespace = 'dbq'::regnamespace;
DROP OWNED BY regress_heir;
DROP ROLE regress_reader, regress_heir;
