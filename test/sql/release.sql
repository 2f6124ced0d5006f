-- release gives a leased message back, and spends no attempt.
\i test/sql/helpers.psql

SELECT create_queue('dead'), create_queue('q', max_attempts => 2, dead_letter => 'dead');
CALL pg_temp.put('q', 1, 3);

-- The message is ready at once, in its old place, and the receipt is used up.
SELECT receipt FROM receive('q', lease => '1 h') \gset
SELECT release('q', :'receipt');
SELECT release('q', :'receipt'), ack('q', :'receipt'), nack('q', :'receipt'), extend_lease('q', :'receipt');
SELECT msg_id, state, holder, last_error FROM inspect('q');
SELECT ready, delayed, leased FROM queues WHERE name = 'q';

-- The last attempt comes back too, however often, and the earlier failure is still told.
SELECT msg_id, msg_attempts, nack('q', receipt, '0', 'no route') FROM receive('q');
SELECT msg_id, msg_attempts, release('q', receipt) FROM receive('q');
SELECT msg_id, msg_attempts, release('q', receipt, NULL) FROM receive('q');
SELECT msg_id, state, last_error FROM inspect('q', 1);
SELECT msg_id, msg_attempts, nack('q', receipt) FROM receive('q');
SELECT msg_id, msg_attempts FROM browse('dead');

-- A dead letter that is released still gets its one try.
SELECT create_queue('deader'), define('queue', 'dead', '{"max_attempts": 1, "dead_letter": "deader"}');
SELECT msg_id, release('dead', receipt) FROM receive('dead');
SELECT msg_id, ack('dead', receipt) FROM receive('dead');

-- With a delay it waits, and is not counted as leased.
SELECT msg_id, release('q', receipt, '1 h') FROM receive('q');
SELECT msg_id, state, holder, last_error FROM inspect('q');
SELECT ready, delayed, leased FROM queues WHERE name = 'q';
SELECT msg_id, msg_attempts, msg_due > now() + '59 min' FROM browse('q', 1);

-- A rollback leaves the lease as it was.
SELECT receipt FROM receive('q', lease => '1 h') \gset
BEGIN;
SAVEPOINT before;
SELECT release('q', :'receipt');
SELECT msg_id FROM receive('q');
ROLLBACK TO before;
SELECT release('q', :'receipt');
PREPARE TRANSACTION 'regress_release';
SELECT count(*) FROM receive('q');
ROLLBACK PREPARED 'regress_release';
SELECT msg_id, state FROM inspect('q');
BEGIN;
SELECT release('q', :'receipt');
PREPARE TRANSACTION 'regress_release';
COMMIT PREPARED 'regress_release';
SELECT msg_id, msg_attempts FROM dequeue('q', 10);

-- A lease that has run out can be released until someone else has the message.
CALL pg_temp.put('q', 4);
SELECT receipt FROM receive('q', lease => '1 ms') \gset
CALL pg_temp.await($$EXISTS (SELECT FROM inspect('q') WHERE msg_id = 4 AND state = 'ready')$$);
SELECT release('q', :'receipt');
SELECT msg_id, msg_attempts FROM dequeue('q', 10);

-- It expires at its ttl, and not at the end of the delay.
CALL pg_temp.put('q', 5, ttl => '1 h');
SELECT release('q', receipt, '2 h') FROM receive('q');
SELECT dbqueue._sweep_key(msg_due, msg_expires, msg_lease, msg_no) = dbqueue._sweep_key(NULL, msg_expires, NULL, msg_no)
FROM dbq.q WHERE msg_id = 5;

-- It stays at the head of its key, even before a lower number, and frees its place in the queue.
SELECT create_message_type('step', 'k text');
SELECT define('queue', 'keyed', '{"message_types": ["step"], "layout": "visible", "concurrency": 1}');
SELECT dbq.enq_keyed('a', msg_id => 1), dbq.enq_keyed('a', msg_id => 2), dbq.enq_keyed('b', msg_id => 3);
SELECT msg_id, release('keyed', receipt, '1 h') FROM receive('keyed', id => 2);
SELECT set_option('queue', 'keyed', 'key', 'body.k');
SELECT msg_id, release('keyed', receipt) FROM receive('keyed', 10);
SELECT key, waiting, in_flight, blocked_by FROM keys('keyed') ORDER BY key;
REINDEX TABLE dbq.keyed;
SELECT msg_id, msg_attempts, ack('keyed', receipt) FROM receive('keyed', 10);
SELECT count(*) FROM receive('keyed', 10);
SELECT discard('keyed', msg_no) FROM dbq.keyed WHERE msg_id = 2;
SELECT msg_id, receipt AS held FROM receive('keyed', 10, '1 h') \gset
SELECT :msg_id;
SELECT release('keyed', :'held', '1 h'), enqueue('keyed', '{"k": "a"}', id => 4);
SELECT count(*) FROM receive('keyed', 10);
SELECT dbq.enq_keyed('c', msg_id => 5);
SELECT receipt AS held FROM receive('keyed', 10, '1 h') \gset

CALL pg_temp.refused('22023', $$SELECT release('q', 'nonsense')$$);
CALL pg_temp.refused('22004', $$SELECT release('q', NULL)$$);
CALL pg_temp.refused('22023', $$SELECT release('q', '1:1', '-1 s')$$);

-- It needs a consumer's rights, and EXECUTE on nack.
BEGIN;
CREATE ROLE regress_releaser;
GRANT SELECT, DELETE ON dbq.keyed TO regress_releaser;
SET ROLE regress_releaser;
CALL pg_temp.refused('42501', $$SELECT release('q', '1:1')$$);
SELECT release('keyed', :'held');
RESET ROLE;
REVOKE EXECUTE ON FUNCTION nack FROM PUBLIC;
SET ROLE regress_releaser;
CALL pg_temp.refused('42501', $$SELECT release('keyed', '1:1')$$);
ROLLBACK;

SELECT drop_queue(name, force => true) FROM unnest('{q,dead,deader,keyed}'::text[]) name;
SELECT drop_message_type('step');
