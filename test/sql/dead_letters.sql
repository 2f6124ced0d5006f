-- Dead letters and redrive.
\i test/sql/helpers.psql
-- Only then can a call wait.
SET default_transaction_isolation = 'read committed';

SELECT create_message_type('job', 'n int not null');
SELECT create_queue('dead');
SELECT create_queue('jobs', '{job}', 'visible', max_attempts => 2, dead_letter => 'dead');
SELECT create_queue('q', max_attempts => 1, dead_letter => 'local:DEAD');

SELECT dbq.enq_jobs(1, 'print', 1, 5, '{"trace": "x"}');
SELECT nack('jobs', receipt, '0', 'first failure') FROM receive('jobs');
SELECT count(*) FROM dbq.dead;
SELECT nack('jobs', receipt, '0', 'second failure') FROM receive('jobs', wait => '1 min');
SELECT dbq.enq_jobs(2, msg_id => 2);
SELECT nack('jobs', receipt, reason => 'hopeless', retry => false) FROM receive('jobs');
SELECT count(*) FROM dbq.jobs;

-- Spent leases and expired messages move with no consumer's help.
CALL pg_temp.put('q', 3);
SELECT receipt AS late FROM receive('q', lease => '1 ms') \gset
CALL pg_temp.await('NOT EXISTS (SELECT FROM dbq.q)');
SELECT ack('q', :'late'), nack('q', :'late');
CALL pg_temp.put('q', 4, ttl => '1 ms');
CALL pg_temp.await('NOT EXISTS (SELECT FROM dbq.q)');
SELECT msg_id, msg_type, msg_subject, msg_priority, msg_due, msg_expires,
	msg_headers #- '{dead_letter,at}' #- '{dead_letter,holder}',
	(msg_headers #>> '{dead_letter,at}')::timestamptz >= msg_time, body
FROM browse('dead');
SELECT entity, severity, problem, remedy FROM health WHERE entity = 'dead';

BEGIN;
SELECT redrive('dead');
ROLLBACK;
SELECT redrive('dead', subject => 'print');
SELECT redrive('dead', id => 4);
SELECT redrive('dead', 0);
SELECT redrive('dead', 1);
SELECT msg_id, msg_subject, msg_priority, msg_attempts, msg_headers, n FROM dbq.deq_jobs(10);
SELECT msg_id, msg_attempts, msg_expires FROM dequeue('q', 10);

SELECT create_queue('other');
CALL pg_temp.refused('22', $$SELECT redrive('dead', to_queue => 'jobs')$$);
CALL pg_temp.refused('42704', $$SELECT redrive('dead', to_queue => 'missing')$$);
CALL pg_temp.refused('22', $$SELECT redrive('dead', to_queue => 'dead')$$);
CALL pg_temp.refused('22', $$SELECT redrive('dead', -1)$$);
SELECT redrive('dead', to_queue => 'other');
SELECT pg_temp.take('other');

-- A message that is no dead letter has nowhere to go back to.
CALL pg_temp.put('dead', 5);
CALL pg_temp.refused('22', $$SELECT redrive('dead')$$);
SELECT pg_temp.take('dead');

-- Giving up needs somewhere to put the message.
CALL pg_temp.put('other', 6);
CALL pg_temp.refused('55000',
	$$SELECT nack('other', receipt, retry => false) FROM receive('other')$$);
SELECT pg_temp.take('other');

SELECT create_queue('log', role => 'source');
CALL pg_temp.refused('22', $$SELECT create_queue('bad', max_attempts => 1)$$);
CALL pg_temp.refused('22',
	$$SELECT create_queue('bad', max_attempts => 0, dead_letter => 'dead')$$);
CALL pg_temp.refused('42704', $$SELECT create_queue('bad', dead_letter => 'missing')$$);
CALL pg_temp.refused('42809', $$SELECT create_queue('bad', dead_letter => 'jobs')$$);
CALL pg_temp.refused('42809', $$SELECT create_queue('bad', dead_letter => 'log')$$);
CALL pg_temp.refused('22', $$SELECT create_queue('bad', dead_letter => 'bad')$$);
CALL pg_temp.refused('22', $$SELECT set_option('queue', 'dead', 'dead_letter', 'q'::text)$$);
SELECT set_option('queue', 'other', 'dead_letter', 'q'::text);
CALL pg_temp.refused('22', $$SELECT set_option('queue', 'dead', 'dead_letter', 'other'::text)$$);
CALL pg_temp.refused('22', $$SELECT set_option('queue', 'q', 'dead_letter', NULL::text)$$);
CALL pg_temp.refused('2BP01', $$SELECT drop_queue('dead')$$);

-- With force, the queues that used it go on without one.
SELECT drop_queue('dead', force => true);
CALL pg_temp.put('q', 7);
SELECT nack('q', receipt, '0') FROM receive('q');
SELECT body FROM dequeue('q', wait => '1 min');

SELECT count(drop_queue(name, force => true)) FROM queues;
SELECT drop_message_type('job');
