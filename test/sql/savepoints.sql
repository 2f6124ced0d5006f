-- Enqueue and dequeue follow savepoints and PL/pgSQL blocks.
\i test/sql/helpers.psql

SELECT create_queue('q');

BEGIN;
CALL pg_temp.put('q', 1);
SAVEPOINT a;
CALL pg_temp.put('q', 2);
SAVEPOINT b;
CALL pg_temp.put('q', 3);
RELEASE b;
ROLLBACK TO a;
CALL pg_temp.put('q', 4);
SAVEPOINT c;
CALL pg_temp.put('q', 5);
RELEASE c;
SAVEPOINT d;
CALL pg_temp.put('q', 6);
SELECT 1 / 0;
ROLLBACK TO d;
SAVEPOINT left_open;
CALL pg_temp.put('q', 7);
COMMIT;
SELECT pg_temp.take('q');

-- Undoing a flush keeps the messages that were enqueued before the savepoint.
BEGIN;
CALL pg_temp.put('q', 1);
SAVEPOINT a;
CALL pg_temp.put('q', 2);
SELECT flush();
SELECT pg_temp.take('q');
ROLLBACK TO a;
CALL pg_temp.put('q', 3);
COMMIT;
SELECT pg_temp.take('q');

-- The same once the messages have spilled to disk.
SET work_mem = '64kB';
BEGIN;
CALL pg_temp.put('q', 1, 2000);
SAVEPOINT a;
CALL pg_temp.put('q', -2000, -1);
ROLLBACK TO a;
CALL pg_temp.put('q', 2001, 4000);
SAVEPOINT b;
SELECT flush();
CALL pg_temp.put('q', -2000, -1);
ROLLBACK TO b;
CALL pg_temp.put('q', 4001, 5000);
COMMIT;
RESET work_mem;

-- What an undone savepoint took is found again, however often it was passed over.
BEGIN;
SELECT count(*) FROM dequeue('q', 1000);
SAVEPOINT a;
SELECT count(*) FROM dequeue('q', 1000);
SAVEPOINT b;
SELECT count(*) FROM dequeue('q', 5000);
SELECT pg_temp.take('q');
RELEASE b;
SELECT pg_temp.take('q');
ROLLBACK TO a;
SELECT pg_temp.take('q', 1);
ROLLBACK;
SELECT count(*), bool_and(msg_id = ordinality) FROM dequeue('q', 9000) WITH ORDINALITY;

DO $$
BEGIN
	FOR n IN 1..200 LOOP
		BEGIN
			CALL pg_temp.put('q', n);
			PERFORM 1 / (n % 2);
		EXCEPTION WHEN division_by_zero THEN
		END;
	END LOOP;
END $$;
SELECT count(*), bool_and(msg_id = 2 * ordinality - 1) FROM browse('q', 200) WITH ORDINALITY;
DO $$
BEGIN
	FOR n IN 1..198 LOOP
		BEGIN
			PERFORM dequeue('q');
			PERFORM 1 / (n % 2);
		EXCEPTION WHEN division_by_zero THEN
		END;
	END LOOP;
END $$;
SELECT pg_temp.take('q');

-- No subtransaction is opened for a row.
CALL pg_temp.put('q', 1, 100);
SELECT count(DISTINCT xmin::text) FROM dbq.q;
SELECT count(*) FROM receive('q', 100, '1 h');
SELECT count(DISTINCT xmin::text) FROM dbq.q;

SELECT drop_queue('q', force => true);
