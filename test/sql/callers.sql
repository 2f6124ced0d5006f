-- Messages are delivered once, whatever kind of code enqueues them.
\i test/sql/helpers.psql

SELECT create_queue('q');
CREATE TABLE orders (n int);
CREATE FUNCTION announce() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
	PERFORM dbqueue.enqueue('q', to_jsonb(NEW.n));
	PERFORM 1 / NEW.n;
	RETURN NULL;
END $$;

CREATE CONSTRAINT TRIGGER announce AFTER INSERT ON orders INITIALLY DEFERRED
FOR EACH ROW EXECUTE FUNCTION announce();
BEGIN;
INSERT INTO orders VALUES (2), (3);
CALL pg_temp.put('q', 1);
COMMIT;
INSERT INTO orders VALUES (4), (0);
SELECT pg_temp.take('q');

-- As a logical replication worker fires it.
ALTER TABLE orders ENABLE REPLICA TRIGGER announce;
SET session_replication_role = replica;
INSERT INTO orders VALUES (5);
RESET session_replication_role;
SELECT pg_temp.take('q');

CREATE PROCEDURE in_steps() LANGUAGE plpgsql AS $$
DECLARE
	message dbqueue.message;
BEGIN
	FOR n IN 1..4 LOOP
		PERFORM enqueue('q', to_jsonb(n));
		IF n = 2 THEN ROLLBACK; ELSE COMMIT AND CHAIN; END IF;
	END LOOP;
	FOR message IN SELECT * FROM dequeue('q', 10) LOOP
		PERFORM enqueue('q', to_jsonb(message.body::int * 10));
		COMMIT;
	END LOOP;
END $$;
CALL in_steps();
SELECT pg_temp.take('q');

-- A held cursor runs to its end during the commit.
BEGIN;
DECLARE held CURSOR WITH HOLD FOR SELECT enqueue('q', to_jsonb(n)) FROM generate_series(1, 3) n;
COMMIT;
CLOSE held;

-- A statement that reads only some of the result has taken all of it.
SELECT body FROM dequeue('q', 2) LIMIT 1;
SELECT count(*) FROM (SELECT enqueue_batch('q', '{4,5}') LIMIT 1) first;
SELECT pg_temp.take('q');

TRUNCATE orders;
INSERT INTO orders SELECT generate_series(1, 1000);
ANALYZE orders;
SET parallel_setup_cost = 0;
SET parallel_tuple_cost = 0;
SET min_parallel_table_scan_size = 0;
EXPLAIN (COSTS OFF) SELECT count(n) FROM orders;
SELECT count(enqueue('q', to_jsonb(n))) FROM orders;
SELECT count(*), count(DISTINCT body) FROM orders JOIN dequeue('q', 2000) ON body::int = n;

-- A function that wrongly claims to be parallel safe gets an error, and loses nothing unnoticed.
CREATE FUNCTION mislabelled(n int) RETURNS bigint PARALLEL SAFE LANGUAGE plpgsql
AS $$ BEGIN RETURN dbqueue.enqueue('q', to_jsonb(n)); END $$;
CALL pg_temp.refused('25000', $$SELECT count(mislabelled(n)) FROM orders$$, quietly => true);
SELECT pg_temp.take('q');

DROP TABLE orders;
DROP ROUTINE announce, in_steps, mislabelled;
SELECT drop_queue('q');
