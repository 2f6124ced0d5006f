-- cancel and reschedule act on the messages with one id that are not in flight.
\i test/sql/helpers.psql

SELECT create_queue('dead'), create_queue('q', max_attempts => 2, dead_letter => 'dead', capacity => 4);

-- Every message with the id, ready or delayed, but not one that is leased.
CALL pg_temp.put('q', 1);
SELECT receipt FROM receive('q', lease => '1 h') \gset
CALL pg_temp.put('q', 1, 2);
CALL pg_temp.put('q', 1, delay => '1 h');
SELECT reschedule('q', 1, now() + '2 h'), reschedule('q', 9, now()), cancel('q', 9);
SELECT state, due > now() + '100 min' FROM track('q', 1);
SELECT cancel('q', 1), ack('q', :'receipt'), pg_temp.take('q');

-- A past time means now.
CALL pg_temp.put('q', 3, delay => '1 h');
SELECT reschedule('q', 3, '2000-01-01'), pg_temp.take('q');

-- A lease that has run out does not come back to life, and its receipt is void.
CALL pg_temp.put('q', 4);
SELECT receipt FROM receive('q', lease => '1 ms') \gset
SELECT pg_sleep_until(msg_due + '1 ms') FROM dbq.q;
SELECT reschedule('q', 4, now() + '1 h'), ack('q', :'receipt');
SELECT state, attempts, last_error FROM track('q', 4);
SELECT cancel('q', 4);

-- The transaction's own messages, which keep their numbers from the commit and give back their places.
BEGIN;
CALL pg_temp.put('q', 5, 8);
SELECT msg_no, state FROM track('q', 5);
SAVEPOINT s;
SELECT cancel('q', 5), cancel('q', 5), reschedule('q', 6, now() + '1 h');
-- A rollback would bring the message back, so its place is not free yet.
CALL pg_temp.refused('53400', $$CALL pg_temp.put('q', 9)$$, true);
ROLLBACK TO s;
RELEASE s;
CALL pg_temp.refused('53400', $$CALL pg_temp.put('q', 9)$$, true);
SELECT cancel('q', 7), reschedule('q', 8, now() + '1 h'), cancel('q', 9);
CALL pg_temp.put('q', 10);
SELECT count(*) FROM dbq.q;
COMMIT;
SELECT msg_id, state FROM inspect('q');
SELECT purge('q');

-- Also when they have spilled to a file, and when all are cancelled.
SELECT create_queue('many');
BEGIN;
SET LOCAL work_mem = '64kB';
CALL pg_temp.put('many', 1, 3000);
SELECT sum(cancel('many', n)) FROM generate_series(2, 2999) n;
SELECT reschedule('many', 1, now());
COMMIT;
BEGIN;
CALL pg_temp.put('many', 4);
SELECT cancel('many', 4);
COMMIT;
SELECT pg_temp.take('many');

-- A message is not put off until after it has expired.
CALL pg_temp.put('q', 11, ttl => '1 h');
CALL pg_temp.refused('22023', $$SELECT reschedule('q', 11, now() + '2 h')$$, true);
SELECT reschedule('q', 11, now() + '1 min'), cancel('q', 11);

-- A head that has been leased stays the head, and a cancelled head frees its key.
SELECT define('queue', 'keyed', '{"key": "subject"}');
CALL pg_temp.put('keyed', 1, 4, 'k');
SELECT reschedule('keyed', 1, now() + '1 h');
SELECT msg_id, release('keyed', receipt) FROM receive('keyed', 9);
SELECT reschedule('keyed', 2, now() + '1 h'), pg_temp.take('keyed');
SELECT reschedule('keyed', 1, now()), pg_temp.take('keyed');
SELECT cancel('keyed', 2), pg_temp.take('keyed');

-- A dead letter that is rescheduled still gets its one try, also before it has been written.
SELECT create_queue('deader'), define('queue', 'dead', '{"max_attempts": 1, "dead_letter": "deader"}');
CALL pg_temp.put('q', 20, 21);
SELECT nack('q', receipt, retry => false) FROM receive('q');
BEGIN;
SELECT nack('q', receipt, retry => false) FROM receive('q');
SELECT reschedule('dead', 20, now() + '1 h'), reschedule('dead', 21, now() + '1 h');
COMMIT;
SELECT msg_id, state FROM inspect('dead');

-- Bad arguments and rights.
SELECT create_queue('log', role => 'source');
CALL pg_temp.refused('42809', $$SELECT cancel('log', 1)$$, true);
CALL pg_temp.refused('42809', $$SELECT * FROM track('log', 1)$$);
CALL pg_temp.refused('22004', $$SELECT cancel('q', NULL)$$);
CALL pg_temp.refused('22004', $$SELECT reschedule('q', 1, NULL)$$);
CALL pg_temp.refused('22023', $$SELECT reschedule('q', 1, 'infinity')$$);
CREATE ROLE regress_canceller;
GRANT SELECT, INSERT ON dbq.q TO regress_canceller;
CALL pg_temp.put('q', 12);
SET ROLE regress_canceller;
CALL pg_temp.refused('42501', $$SELECT cancel('q', 12)$$, true);
CALL pg_temp.refused('42501', $$SELECT reschedule('q', 12, now())$$, true);
RESET ROLE;
GRANT DELETE ON dbq.q TO regress_canceller;
SET ROLE regress_canceller;
SELECT reschedule('q', 12, now()), cancel('q', 12);
RESET ROLE;

SELECT count(drop_queue(name, force => true)) FROM unnest('{q,dead,deader,many,keyed,log}'::text[]) name;
DROP ROLE regress_canceller;
