-- enqueue_at holds a message back until a given time.
\i test/sql/helpers.psql

SELECT create_message_type('visit', 'k text');
SELECT create_queue('q'), create_queue('log', role => 'source');
SELECT define('queue', 'keyed', '{"message_types": ["visit"], "layout": "visible", "key": "body.k"}');

SELECT enqueue_at('q', '2999-01-02 03:04:05.678901+00', '1', 'json', 's', 7, 4, '{"k": 1}', '2000 years');
SELECT msg_id, msg_subject, msg_priority, msg_headers, msg_due, msg_expires = msg_time + '2000 years', body
FROM browse('q');

-- A past time means now, and the message keeps its place in commit order.
CALL pg_temp.put('q', 2);
SELECT enqueue_at('q', '0001-01-01 BC', '3', id => 3), enqueue_at('q', now(), '4', id => 4, ttl => '1 h');
SELECT count(msg_due) FROM browse('q') WHERE msg_id <> 7;
SELECT pg_temp.take('q');

SELECT enqueue_at('q', clock_timestamp() + '20 ms', '5', id => 5);
CALL pg_temp.await($$pg_temp.take('q') = '[5]'$$);

-- Until it is due, it holds up no key.
SELECT enqueue_at('keyed', '294276-01-01', '{"k": "a"}', id => 1), enqueue_at('keyed', now(), '{"k": "a"}', id => 2);
SELECT msg_id FROM dequeue('keyed', 10);

-- In a source queue the time travels with the message.
SELECT enqueue_at('log', '2999-01-01', '1', id => 1);
SELECT msg_due FROM browse('log');

BEGIN;
SAVEPOINT before;
SELECT enqueue_at('q', now(), '6', id => 6);
ROLLBACK TO before;
SELECT enqueue_at('q', now(), '8', id => 8);
PREPARE TRANSACTION 'regress_enqueue_at';
SELECT pg_temp.take('q');
COMMIT PREPARED 'regress_enqueue_at';
SELECT pg_temp.take('q');

CALL pg_temp.refused('22004', $$SELECT enqueue_at('q', NULL, '1')$$);
CALL pg_temp.refused('22023', $$SELECT enqueue_at('q', 'infinity', '1')$$);
CALL pg_temp.refused('22023', $$SELECT enqueue_at('q', '-infinity', '1')$$, true);
CALL pg_temp.refused('22023', $$SELECT enqueue_at('q', now() + '1 day', '1', ttl => '1 h')$$);
CALL pg_temp.refused('22004', $$SELECT enqueue_at('q', now(), NULL)$$, true);
CALL pg_temp.refused('22023', $$SELECT enqueue_at('q', now(), '1', headers => '[]')$$, true);

-- It needs a producer's rights, and EXECUTE on enqueue.
BEGIN;
CREATE ROLE regress_planner;
GRANT INSERT ON dbq.q TO regress_planner;
SET ROLE regress_planner;
SELECT enqueue_at('q', now(), '9', id => 9);
CALL pg_temp.refused('42501', $$SELECT enqueue_at('log', now(), '1')$$);
RESET ROLE;
REVOKE EXECUTE ON FUNCTION enqueue FROM PUBLIC;
SET ROLE regress_planner;
CALL pg_temp.refused('42501', $$SELECT enqueue_at('q', now(), '1')$$);
ROLLBACK;

SELECT drop_queue(name, force => true) FROM unnest('{q,log,keyed}'::text[]) name;
SELECT drop_message_type('visit');
