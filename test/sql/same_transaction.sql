-- A queue is dropped, altered or emptied in the transaction that uses it.
\i test/sql/helpers.psql

BEGIN;
SELECT create_queue('q');
CALL pg_temp.put('q', 1);
COMMIT;
BEGIN;
CALL pg_temp.put('q', 2);
SAVEPOINT s;
SELECT drop_queue('q', force => true);
ROLLBACK TO s;
COMMIT;
SELECT pg_temp.take('q');

-- Uncommitted messages count as messages that would be lost, and do not pass to a namesake.
BEGIN;
CALL pg_temp.put('q', 3);
CALL pg_temp.refused('2BP01', $$SELECT drop_queue('q')$$);
SELECT drop_queue('q', force => true);
SELECT create_queue('q');
CALL pg_temp.put('q', 4);
COMMIT;
SELECT pg_temp.take('q');
BEGIN;
CALL pg_temp.put('q', 5);
DROP TABLE dbq.q;
COMMIT;
BEGIN;
SELECT create_queue('q');
CALL pg_temp.put('q', 6);
SELECT flush();
ROLLBACK;

-- A purge removes the transaction's own messages too.
SELECT create_queue('q');
CALL pg_temp.put('q', 1);
BEGIN;
CALL pg_temp.put('q', 2);
SELECT purge('q');
CALL pg_temp.put('q', 3);
COMMIT;
SELECT pg_temp.take('q');

-- Removals that are rolled back hide nothing, even after scans have passed over them.
CALL pg_temp.put('q', 1, 500, subject => 's');
BEGIN;
DELETE FROM dbq.q;
SELECT pg_temp.take('q'), pg_temp.take('q', subject => 's');
ROLLBACK;
BEGIN;
SELECT purge('q');
SELECT pg_temp.take('q'), pg_temp.take('q', subject => 's');
ROLLBACK;
BEGIN;
TRUNCATE dbq.q;
CALL pg_temp.put('q', 0);
SELECT flush();
SELECT pg_temp.take('q'), pg_temp.take('q', subject => 's');
ROLLBACK;
BEGIN;
SELECT count(*) FROM dequeue('q', 500);
SELECT pg_temp.take('q');
TRUNCATE dbq.q;
SELECT pg_temp.take('q');
ROLLBACK;
SELECT pg_temp.take('q', 1), pg_temp.take('q', 1, subject => 's');

-- Rewriting the table keeps its messages, committed or not.
VACUUM FULL dbq.q;
BEGIN;
CALL pg_temp.put('q', 501);
CLUSTER dbq.q USING "q$no";
ALTER TABLE dbq.q ADD COLUMN remark text;
COMMIT;
SELECT count(*), bool_and(msg_id = ordinality + 2) FROM dequeue('q', 1000) WITH ORDINALITY;

-- A change by hand that would garble a message fails the transaction.
SELECT create_message_type('note', 'n int');
SELECT create_queue('shown', '{note}', 'visible');
BEGIN;
SELECT dbq.enq_shown(1, msg_id => 1);
CALL pg_temp.unguarded('ALTER TABLE dbq.shown ALTER n TYPE text');
COMMIT;
SELECT count(*) FROM dbq.shown;
BEGIN;
CALL pg_temp.unguarded('ALTER TABLE dbq.q DROP COLUMN body');
CALL pg_temp.refused('55000', $$SELECT enqueue('q', '1')$$);
ROLLBACK;
BEGIN;
DROP INDEX dbq."q$due";
CALL pg_temp.refused('55000', $$SELECT dequeue('q')$$);
ROLLBACK;

-- Rows loaded behind the engine's back are found, and numbering goes on above them.
CALL pg_temp.put('q', 1, 300);
CREATE TEMP TABLE saved AS TABLE dbq.q;
UPDATE saved SET msg_no = msg_no + 1e17::bigint WHERE msg_id = 300;
SELECT count(*) FROM dequeue('q', 300);
SELECT pg_temp.take('q');
SET session_replication_role = replica;
INSERT INTO dbq.q TABLE saved;
RESET session_replication_role;
SELECT count(*) FROM dequeue('q', 1000);
UPDATE saved SET msg_no = msg_no * 2 WHERE msg_id = 300;
ALTER TABLE dbq.q DISABLE TRIGGER ALL;
CALL pg_temp.refused('55000', $$SELECT enqueue('q', '1')$$);
INSERT INTO dbq.q TABLE saved;
ALTER TABLE dbq.q ENABLE TRIGGER ALL;
CALL pg_temp.put('q', 301);
SELECT count(*), bool_and(msg_id = ordinality) FROM dequeue('q', 1000) WITH ORDINALITY;

SELECT drop_queue('q'), drop_queue('shown'), drop_message_type('note');
