-- Row-level security on a queue is never bypassed.
\i test/sql/helpers.psql
SET row_security = on;

CREATE ROLE regress_owner;
CREATE ROLE regress_user;
GRANT CREATE ON SCHEMA dbq TO regress_owner;
SET ROLE regress_owner;
SELECT create_message_type('note', 'n int');
SELECT create_queue('q', '{note}', 'visible');
SELECT dbq.enq_q(n, msg_id => n) FROM generate_series(1, 3) n;
GRANT ALL ON dbq.q TO regress_user;
ALTER TABLE dbq.q ENABLE ROW LEVEL SECURITY;
CREATE POLICY only_first ON dbq.q USING (n = 1);

SET ROLE regress_user;
SELECT n FROM dbq.q;
CALL pg_temp.refused('42501', $$SELECT browse('q')$$);
CALL pg_temp.refused('42501', $$SELECT dbq.qar_q()$$, quietly => true);
CALL pg_temp.refused('42501', $$SELECT inspect('q')$$, quietly => true);
CALL pg_temp.refused('42501', $$SELECT dequeue('q')$$, quietly => true);
CALL pg_temp.refused('42501', $$SELECT dbq.deq_q()$$, quietly => true);
CALL pg_temp.refused('42501', $$SELECT receive('q')$$, quietly => true);
CALL pg_temp.refused('42501', $$SELECT discard('q', 2)$$, quietly => true);
CALL pg_temp.refused('42501', $$SELECT purge('q')$$, quietly => true);
CALL pg_temp.refused('42501', $$SELECT enqueue('q', '{"n": 4}')$$, quietly => true);
CALL pg_temp.refused('42501', $$SELECT dbq.enq_q(4)$$, quietly => true);

-- The owner is exempt, as in any table, unless it is forced.
SET ROLE regress_owner;
SELECT n FROM dbq.deq_q();
ALTER TABLE dbq.q FORCE ROW LEVEL SECURITY;
CALL pg_temp.refused('42501', $$SELECT dequeue('q')$$, quietly => true);
CALL pg_temp.refused('2BP01', $$SELECT drop_queue('q')$$, quietly => true);

RESET ROLE;
SELECT pg_temp.take('q');
SELECT drop_queue('q'), drop_message_type('note');
DROP OWNED BY regress_owner, regress_user;
DROP ROLE regress_owner, regress_user;
