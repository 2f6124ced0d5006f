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

SELECT drop_queue('q');
