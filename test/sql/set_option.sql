-- Changing a queue's options while it holds messages.
\i test/sql/helpers.psql
-- Only then can a call wait.
SET default_transaction_isolation = 'read committed';

SELECT create_message_type('note', 'line text');
SELECT create_queue('q'), create_queue('dead'), create_queue('shown', '{note}', 'visible');

CALL pg_temp.put('q', 1, priority => 1);
CALL pg_temp.put('q', 2, 3, subject => 's', priority => 2);
CALL pg_temp.put('q', 4, subject => 's', priority => 3);
SELECT set_option('queue', 'Q', 'ordering', 'priority');
SELECT pg_temp.take('q', 1, subject => 's');
SELECT pg_temp.take('q', 1);
BEGIN;
CALL pg_temp.put('q', 5, priority => 9);
SELECT set_option('queue', 'local:q', 'ordering', 'fifo');
COMMIT;
BEGIN;
SELECT set_option('queue', 'q', 'ordering', 'priority');
SELECT pg_temp.take('q');
ROLLBACK;
SELECT pg_temp.take('q');

-- A value is what the argument would take, typed or as a literal.
SELECT set_option('queue', 'q', 'message_types', ARRAY['json', 'Note']);
SELECT message_types FROM queues WHERE name = 'q';
SELECT enqueue('q', '{"line": "a"}', 'note', id => 1);
SELECT body FROM dequeue('q');
SELECT set_option('queue', 'q', 'message_types', '{json}');
CALL pg_temp.refused('22', $$SELECT enqueue('q', '{"line": "a"}', 'note')$$);
SELECT set_option('queue', 'q', 'capacity', '10');
SELECT set_option('queue', 'q', 'capacity', NULL);

CALL pg_temp.refused('22', $$SELECT set_option('queue', 'q', 'max_attempts', 1)$$);
SELECT set_option('queue', 'q', 'dead_letter', 'dead');
SELECT set_option('queue', 'q', 'max_attempts', 1);
CALL pg_temp.put('q', 6);
SELECT nack('q', receipt) FROM receive('q');
SELECT pg_temp.take('dead');

-- A lower limit applies to leases that are already out.
SELECT set_option('queue', 'q', 'max_attempts', NULL);
CALL pg_temp.put('q', 7);
SELECT pg_sleep_until(msg_due + '1 ms') FROM receive('q', lease => '1 ms');
SELECT set_option('queue', 'q', 'max_attempts', 1);
SELECT pg_temp.take('q');
SELECT body FROM dequeue('dead', wait => '1 min');

CALL pg_temp.refused('22', $$SELECT set_option('table', 'q', 'capacity', 1)$$);
CALL pg_temp.refused('22', $$SELECT set_option(NULL, 'q', 'capacity', 1)$$);
CALL pg_temp.refused('42704', $$SELECT set_option('queue', 'missing', 'capacity', 1)$$);
CALL pg_temp.refused('22', $$SELECT set_option('queue', 'q', 'colour', 1)$$);
CALL pg_temp.refused('22', $$SELECT set_option('queue', 'q', NULL, 1)$$);
CALL pg_temp.refused('22', $$SELECT set_option('queue', 'q', 'capacity', 'many')$$);
CALL pg_temp.refused('22', $$SELECT set_option('queue', 'q', 'capacity', -1)$$);
CALL pg_temp.refused('22', $$SELECT set_option('queue', 'q', 'ordering', 'lifo')$$);
CALL pg_temp.refused('22', $$SELECT set_option('queue', 'q', 'ordering', NULL)$$);
CALL pg_temp.refused('42809', $$SELECT set_option('queue', 'q', 'layout', 'visible')$$);
CALL pg_temp.refused('42809', $$SELECT set_option('queue', 'q', 'role', 'source')$$);
CALL pg_temp.refused('22', $$SELECT set_option('queue', 'q', 'name', 'other')$$);
CALL pg_temp.refused('42704', $$SELECT set_option('queue', 'q', 'message_types', '{missing}')$$);
CALL pg_temp.refused('42809',
	$$SELECT set_option('queue', 'shown', 'message_types', '{note,json}')$$);
CALL pg_temp.refused('22', $$SELECT set_option('message_type', 'note', 'columns', 'n int')$$);

SELECT drop_queue('q'), drop_queue('dead'), drop_queue('shown'), drop_message_type('note');
