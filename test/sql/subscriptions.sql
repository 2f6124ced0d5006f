-- Subscriptions, as far as one session can see them.
\i test/sql/helpers.psql

SET default_transaction_isolation = 'read committed';
CREATE FUNCTION pg_temp.consumed(subscription text, max_messages int = 100) RETURNS jsonb LANGUAGE sql AS $$
	SELECT coalesce(jsonb_agg(body), '[]') FROM dbqueue.consume(subscription, max_messages)
$$;
CREATE FUNCTION pg_temp.peeked(subscription text, after text = NULL) RETURNS jsonb LANGUAGE sql AS $$
	SELECT coalesce(jsonb_agg(body), '[]') FROM dbqueue.peek(subscription, after => after)
$$;

SELECT create_queue('log', role => 'source'), create_queue('plain');
CALL pg_temp.put('log', 1, 3, 'a.x');
SELECT create_subscription('all', 'log', retention => '1 h'), create_subscription('late', 'log', 'newest'),
	   create_subscription('bees', 'log', subject => 'b.*');
CALL pg_temp.put('log', 4, 5, 'b.x', delay => '1 h');
CALL pg_temp.put('log', 6, 6, 'a.x', ttl => '1 ms');

-- Both ways of reading give the whole header.
SELECT count(*) FROM peek('all', 5) p JOIN browse('log') b ON to_jsonb(p) - 'receipt' = to_jsonb(b);
BEGIN;
SELECT count(*) FROM consume('all', 5) c JOIN browse('log') b ON to_jsonb(c) = to_jsonb(b);
ROLLBACK;
SELECT create_subscription('bees', 'log', subject => 'b.*', if_not_exists => true);

-- Each has its own cursor. Delays and expiry are ignored, and a rollback undoes a move.
SELECT pg_temp.consumed('all', 2), pg_temp.consumed('late'), pg_temp.consumed('bees'), pg_temp.consumed('bees');
BEGIN;
SELECT pg_temp.consumed('all', 1);
SAVEPOINT s;
SELECT pg_temp.consumed('all', 2), pg_temp.consumed('all', 0);
ROLLBACK TO s;
SELECT pg_temp.consumed('all', 1);
ROLLBACK;
SELECT name, kind, source, target, backlog, delivered FROM services ORDER BY name;

-- peek leaves the cursor, and a receipt moves it up to its message, but never back.
SELECT (array_agg(receipt))[1] AS third, (array_agg(receipt))[2] AS fourth FROM peek('all') \gset
SELECT pg_temp.peeked('all'), pg_temp.peeked('all', :'fourth');
SELECT confirm('all', :'fourth'), confirm('all', :'fourth'), confirm('all', :'third'), pg_temp.peeked('all', :'third');
SELECT backlog, delivered FROM services WHERE name = 'all';
BEGIN READ ONLY;
SELECT pg_temp.peeked('all');
CALL pg_temp.refused('25006', $$SELECT dbqueue.consume('all')$$, true);
COMMIT;

-- A receipt of another subscription, an altered one, and one from before a rewind move nothing.
SELECT receipt FROM peek('all', 1) \gset
SELECT rewind('late', 0), rewind('bees', 0);
SELECT confirm('late', :'receipt'), confirm('all', '9' || :'receipt'), confirm('all', '6:6:6');
SELECT set_option('subscription', 'all', 'retention', '2 h'), pg_temp.peeked('all', :'receipt');
SELECT rewind('all', 4);
SELECT confirm('all', :'receipt'), pg_temp.peeked('all', :'receipt');
CALL pg_temp.refused('22023', $$SELECT confirm('all', '1:2')$$);
CALL pg_temp.refused('22023', $$SELECT peek('all', after => 'x')$$, true);

-- rewind_to goes to the first message of that time, and never forward.
SELECT pg_temp.consumed('all', 2);
SELECT rewind_to('all', (SELECT msg_time FROM dbq.log WHERE msg_id = 2)), pg_temp.consumed('all', 1);
SELECT rewind_to('all', (SELECT msg_time FROM dbq.log WHERE msg_id = 3));
SELECT rewind_to('all', (SELECT msg_time FROM dbq.log WHERE msg_id = 5)), rewind_to('all', 'infinity');
SELECT pg_temp.peeked('all');
SELECT rewind_to('all', '-infinity'), pg_temp.consumed('all');
CALL pg_temp.refused('22004', $$SELECT rewind_to('all', NULL)$$);

-- A paused one has nothing to read. One that is made again goes on where it was, with new receipts.
CALL pg_temp.put('log', 7, 8);
SELECT receipt FROM peek('all', 1) \gset
SELECT pause('all'), pg_temp.peeked('all'), pg_temp.consumed('all'), resume('all');
BEGIN;
SELECT drop_service('all', force => true), to_regclass('dbq."all$cursor"');
SELECT create_subscription('all', 'log', 'newest');
COMMIT;
SELECT confirm('all', :'receipt'), pg_temp.consumed('all');

-- The QTM passes what a filter leaves out, and trims what all have passed.
SELECT pg_temp.consumed('late'), pg_temp.peeked('bees');
SELECT confirm('bees', max(receipt)) FROM peek('bees');
CALL pg_temp.await($$NOT EXISTS (SELECT FROM dbq.log)$$);

-- Large values arrive whole.
CREATE TEMP TABLE large AS SELECT to_jsonb(string_agg(md5(n::text), '')) AS body FROM generate_series(1, 3000) n;
SELECT enqueue('log', body, id => 0) FROM large;
SELECT p.body = l.body FROM large l, peek('all') p;
SELECT c.body = l.body FROM large l, unnest('{all,late}'::text[]) s, consume(s) c;
CALL pg_temp.await($$NOT EXISTS (SELECT FROM dbq.log)$$);

-- A visible queue, with a filter by type.
SELECT create_message_type('item', 'n integer');
SELECT create_queue('items', '{item}', 'visible', 'source');
SELECT define('subscription', 'typed', '{"queue": "items", "message_types": ["item"]}');
SELECT define('subscription', 'typed', '{"queue": "items", "message_types": ["item"]}');
SELECT dbq.enq_items(7);
SELECT pg_temp.peeked('typed'), pg_temp.consumed('typed');
SELECT name, options FROM service_options WHERE name = 'typed';

-- Reading needs SELECT on the queue. Moving, also back, needs USAGE on that subscription's sequence.
CREATE ROLE regress_team;
SELECT set_option('subscription', 'all', 'retention', '1 h');
CALL pg_temp.put('log', 9);
SET ROLE regress_team;
CALL pg_temp.refused('42501', $$SELECT peek('all')$$, true);
RESET ROLE;
GRANT SELECT ON dbq.log TO regress_team;
SET ROLE regress_team;
SELECT pg_temp.peeked('all');
CALL pg_temp.refused('42501', $$SELECT consume('all')$$);
CALL pg_temp.refused('42501', $$SELECT confirm('all', receipt) FROM peek('all')$$, true);
CALL pg_temp.refused('42501', $$SELECT rewind('all', 0)$$, true);
RESET ROLE;
GRANT USAGE ON SEQUENCE dbq."all$cursor" TO regress_team;
SET ROLE regress_team;
SELECT pg_temp.consumed('all'), rewind_to('all', '-infinity'), pg_temp.consumed('all');
CALL pg_temp.refused('42501', $$SELECT consume('late')$$, true);
CALL pg_temp.refused('42501', $$SELECT pause('all')$$, true);
RESET ROLE;

-- health names one that is abandoned, and one that has lost its sequence.
DROP SEQUENCE dbq."late$cursor";
CALL pg_temp.refused('55000', $$SELECT consume('late')$$);
SELECT problem FROM health WHERE entity = 'subscription late';
CREATE SEQUENCE dbq."late$cursor" OWNED BY dbq.log.msg_no;
SELECT enqueue('log', '0', id => 99);
BEGIN;
SET LOCAL dbqueue.health_max_age = '1 s';
SELECT pg_sleep_until(msg_time + '2 s') FROM dbq.log WHERE msg_id = 99;
SELECT remedy FROM health WHERE entity = 'subscription late';
SELECT count(*) FROM consume('late', 1);
SELECT problem ~ format('the open transaction of pid %s .* holds it$', pg_backend_pid()), replace(remedy, pg_backend_pid()::text, 'N')
FROM health WHERE entity = 'subscription late';
ROLLBACK;
CALL pg_temp.refused('55000', $$SELECT skip('late')$$);

-- A replay that lacks its start says so, and so does a start that a bookmark overrides.
SELECT create_queue('short', role => 'source'), create_subscription('brief', 'short', retention => '1 h');
SELECT drop_service('brief'), create_subscription('brief', 'short', 'newest', retention => '1 h');
SELECT count(enqueue('short', '1')) FROM generate_series(1, 3);
SELECT count(*) FROM consume('brief');
SELECT rewind('brief', 0);
SELECT count(*) FROM consume('brief');
DELETE FROM dbq.short WHERE msg_no < 3;
SELECT rewind('brief', 0);
SELECT drop_queue('short', force => true);

-- Bad definitions and calls.
SELECT create_transfer('move', 'log', 'plain');
CALL pg_temp.refused('42809', $$SELECT create_subscription('s', 'plain')$$);
CALL pg_temp.refused('22023', $$SELECT create_subscription('s', 'log', 'latest')$$);
CALL pg_temp.refused('22023', $$SELECT set_option('subscription', 'all', 'start', 'oldest')$$, true);
CALL pg_temp.refused('42704', $$SELECT consume('none')$$);
CALL pg_temp.refused('42809', $$SELECT consume('move')$$);
BEGIN ISOLATION LEVEL REPEATABLE READ;
CALL pg_temp.refused('0A000', $$SELECT peek('all')$$);
COMMIT;

DROP TABLE dbq.log;
CALL pg_temp.refused('42704', $$SELECT consume('all')$$, true);
SELECT drop_queue('plain', force => true), drop_queue('items', force => true), drop_message_type('item');
SELECT count(*) FROM pg_class WHERE relnamespace = 'dbq'::regnamespace;
DROP ROLE regress_team;
