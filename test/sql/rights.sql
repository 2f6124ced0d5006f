-- Rights are those on the queue's table and on the schema dbq.
\i test/sql/helpers.psql

CREATE ROLE regress_owner;
CREATE ROLE regress_user;

SET ROLE regress_owner;
CALL pg_temp.refused('42501', $$SELECT create_queue('q')$$);
CALL pg_temp.refused('42501', $$SELECT create_message_type('note', 'line text')$$);
RESET ROLE;
GRANT CREATE ON SCHEMA dbq TO regress_owner;
SET ROLE regress_owner;
SELECT create_message_type('note', 'line text');
SELECT create_queue('q', '{note}', 'visible'), create_queue('log', '{note}', role => 'source');
SELECT add_message_column('note', 'n int');
SELECT DISTINCT relowner::regrole FROM pg_class
WHERE relnamespace IN ('dbq'::regnamespace, 'dbq_type'::regnamespace);

-- The sender is the login, whatever the role.
GRANT INSERT ON dbq.q TO regress_user;
SET ROLE regress_user;
SELECT dbq.enq_q('a', msg_id => 1), enqueue('q', '{"line": "b"}', id => 2);
SELECT count(*) FROM enqueue_batch('q', '{"{}"}');
CALL pg_temp.refused('42501', $$SELECT browse('q')$$);
CALL pg_temp.refused('42501', $$SELECT dbq.qar_q()$$);

RESET ROLE;
REVOKE INSERT ON dbq.q FROM regress_user;
GRANT SELECT ON dbq.q TO regress_user;
SET ROLE regress_user;
SELECT line, msg_sender = session_user FROM dbq.qar_q();
SELECT count(*) FROM inspect('q');
CALL pg_temp.refused('42501', $$SELECT enqueue('q', '{}')$$);
CALL pg_temp.refused('42501', $$SELECT dbq.enq_q()$$);
CALL pg_temp.refused('42501', $$SELECT dequeue('q')$$);
CALL pg_temp.refused('42501', $$SELECT receive('q')$$);
CALL pg_temp.refused('42501', $$SELECT discard('q', 1)$$);
CALL pg_temp.refused('42501', $$SELECT purge('q')$$);

RESET ROLE;
REVOKE SELECT ON dbq.q FROM regress_user;
GRANT DELETE ON dbq.q TO regress_user;
SET ROLE regress_user;
CALL pg_temp.refused('42501', $$SELECT dbq.deq_q()$$);

RESET ROLE;
GRANT SELECT ON dbq.q TO regress_user;
SET ROLE regress_user;
SELECT line FROM dbq.deq_q();
SELECT extend_lease('q', receipt, '1 h'), ack('q', receipt) FROM receive('q');
SELECT purge('q');

-- No grant lets anyone but the owner alter a queue or attach a service.
RESET ROLE;
GRANT ALL ON dbq.q, dbq.log TO regress_user;
GRANT CREATE ON SCHEMA dbq TO regress_user;
SET ROLE regress_user;
CALL pg_temp.refused('42501', $$SELECT set_option('queue', 'q', 'capacity', 1)$$);
CALL pg_temp.refused('42501', $$SELECT drop_queue('q', force => true)$$);
CALL pg_temp.refused('42501', $$SELECT add_message_column('note', 'extra int')$$);
CALL pg_temp.refused('42501', $$SELECT drop_message_type('note', force => true)$$);
CALL pg_temp.refused('42501', $$SELECT create_transfer('t', 'log', 'q')$$);

-- Messages move only to queues that the mover may enqueue to.
SELECT create_queue('mine');
SET ROLE regress_owner;
CALL pg_temp.refused('42501', $$SELECT create_transfer('t', 'log', 'mine')$$);
CALL pg_temp.refused('42501', $$SELECT create_publisher('p', 'log', 'tcp://127.0.0.1:1')$$);
CALL pg_temp.refused('42501', $$SELECT create_qtm('night')$$);
CALL pg_temp.refused('42501', $$SELECT create_queue('work', dead_letter => 'mine')$$);
SELECT create_queue('dead');
SELECT create_queue('work', dead_letter => 'dead');
GRANT SELECT, DELETE ON dbq.work TO regress_user;
CALL pg_temp.put('work', 1);
SET ROLE regress_user;
SELECT nack('work', receipt, retry => false) FROM receive('work');
CALL pg_temp.refused('42501', $$SELECT redrive('dead')$$);
RESET ROLE;
GRANT SELECT, DELETE ON dbq.dead TO regress_user;
SET ROLE regress_user;
CALL pg_temp.refused('42501', $$SELECT redrive('dead')$$);
SELECT redrive('dead', to_queue => 'mine');
SELECT pg_temp.take('mine');

-- Only the owner of its source steers a service.
RESET ROLE;
SELECT create_qtm('idle'), stop_qtm('idle');
SET ROLE regress_owner;
SELECT create_transfer('t', 'log', 'q', 'idle');
SET ROLE regress_user;
CALL pg_temp.refused('42501', $$SELECT pause('t')$$);
CALL pg_temp.refused('42501', $$SELECT resume('t')$$, quietly => true);
CALL pg_temp.refused('42501', $$SELECT drop_service('t', force => true)$$, quietly => true);
CALL pg_temp.refused('42501', $$SELECT set_option('transfer', 't', 'target', 'mine')$$, true);
CALL pg_temp.refused('42501', $$SELECT set_option('qtm', 'idle', 'instances', 2)$$);
CALL pg_temp.refused('42501', $$SELECT start_qtm('idle')$$);
RESET ROLE;
SELECT drop_qtm('idle', force => true);
SET ROLE regress_user;

-- A right that was checked at enqueue is not needed again at commit.
BEGIN;
CALL pg_temp.put('mine', 2);
SET LOCAL ROLE regress_owner;
COMMIT;
SELECT pg_temp.take('mine');

-- Another role's visible queue does not keep a type's owner from adding a column, and stays that role's.
SELECT create_queue('borrowed', '{note}', 'visible');
SET ROLE regress_owner;
SELECT add_message_column('note', 'extra int');
SET ROLE regress_user;
SELECT dbq.enq_borrowed(extra => 1, msg_id => 1);
SELECT extra FROM dbq.deq_borrowed();
SELECT proowner::regrole FROM pg_proc WHERE proname = 'enq_borrowed';

RESET ROLE;
SELECT count(drop_queue(name, force => true)) FROM queues;
SELECT drop_message_type('note');
DROP OWNED BY regress_owner, regress_user;
DROP ROLE regress_owner, regress_user;
