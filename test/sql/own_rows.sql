-- Rows that the caller's own transaction has locked, or its own statement has deleted.
\i test/sql/helpers.psql

SELECT create_queue('q');
CALL pg_temp.put('q', 1, 4);

BEGIN;
SELECT msg_id FROM dbq.q ORDER BY msg_no FOR UPDATE;
SELECT pg_temp.take('q', 1);
SELECT body FROM receive('q');
ROLLBACK;

SET statement_timeout = '20 s';
WITH gone AS (DELETE FROM dbq.q WHERE msg_id = 3 RETURNING msg_no)
SELECT discard('q', msg_no) FROM gone;
SELECT pg_temp.take('q');

-- The room that a purge or a DELETE makes is the transaction's own at once, and no more than that.
SELECT set_option('queue', 'q', 'capacity', 3);
CALL pg_temp.put('q', 1, 3);
BEGIN;
SELECT body FROM receive('q');
CALL pg_temp.refused('53400', $$SELECT enqueue('q', '4')$$, quietly => true);
SAVEPOINT s;
DELETE FROM dbq.q WHERE msg_id = 2;
CALL pg_temp.put('q', 4);
CALL pg_temp.refused('53400', $$SELECT enqueue('q', '5')$$, quietly => true);
ROLLBACK TO s;
CALL pg_temp.refused('53400', $$SELECT enqueue('q', '4')$$, quietly => true);
SELECT purge('q');
CALL pg_temp.put('q', 5, 7);
CALL pg_temp.refused('53400', $$SELECT enqueue('q', '8')$$, quietly => true);
COMMIT;
CALL pg_temp.refused('53400', $$SELECT enqueue('q', '8')$$, quietly => true);
SELECT pg_temp.take('q');

SELECT drop_queue('q');
