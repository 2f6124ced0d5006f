-- Whatever PostgreSQL lets a queue's owner do to it either works or is refused.
\i test/sql/helpers.psql

CREATE ROLE regress_owner;
GRANT CREATE ON SCHEMA dbq, public TO regress_owner;
SELECT format('GRANT CREATE ON DATABASE %I TO regress_owner', current_database()) AS command \gset
:command;
SET ROLE regress_owner;
SET client_min_messages = error;
SELECT create_message_type('item', 'name text not null, price numeric(8,2)');
SELECT create_queue('q', '{item}', 'visible');
SELECT dbq.enq_q('old', 1.25, msg_id => 1);
CREATE TABLE parent (msg_no bigint);
CREATE TABLE parts (LIKE dbq.q) PARTITION BY RANGE (msg_no);
CREATE TABLE names (name text PRIMARY KEY);
INSERT INTO names VALUES ('old');
CREATE DOMAIN positive AS int CHECK (VALUE > 0);
CREATE FUNCTION nothing() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RETURN NULL; END';
SELECT format('CREATE TYPE shape AS (%s)',
	string_agg(attname || ' ' || format_type(atttypid, atttypmod), ', ' ORDER BY attnum)) AS command
FROM pg_attribute WHERE attrelid = 'dbq.q'::regclass AND attnum > 0 \gset
:command;

-- Runs the statements, then sends a message and takes both. All of it is undone again.
CREATE FUNCTION pg_temp.outcome(statements text) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
	is_accepted boolean := false;
	taken text;
BEGIN
	EXECUTE statements;
	is_accepted := true;
	PERFORM dbqueue.enqueue('q', '{"name": "new"}', id => 2), dbqueue.flush();
	SELECT string_agg(body::text, ' ') INTO taken FROM dbqueue.receive('q', 5) WHERE dbqueue.ack('q', receipt);
	ASSERT taken = '{"name": "old", "price": 1.25} {"name": "new", "price": null}', taken;
	RAISE '%', concat('works', (SELECT ', with a warning: ' || string_agg(problem, '; ')
								FROM dbqueue.health WHERE entity = 'q'));
EXCEPTION WHEN OTHERS THEN
	RETURN CASE WHEN SQLSTATE = 'P0001' THEN '' WHEN is_accepted THEN 'calls are refused: ' ELSE 'refused: ' END
		|| replace(SQLERRM, 'cannot make this change to queue "q": ', '');
END $$;

SELECT statement || E'\n    ' || pg_temp.outcome(statement) FROM (
	SELECT 'ALTER TABLE dbq.q ' || form FROM unnest(ARRAY[
		'ADD note text', 'ADD x int, ALTER price SET STATISTICS 10', 'ADD x int NOT NULL DEFAULT 0',
		'ADD x timestamptz DEFAULT now()', 'ADD x serial', 'ADD x int GENERATED ALWAYS AS IDENTITY',
		'ADD x numeric GENERATED ALWAYS AS (price * 2) STORED', 'ADD x positive', 'ADD x int CHECK (x > 0)',
		'ADD x int; ALTER TABLE dbq.q ALTER x TYPE text USING x::text; ALTER TABLE dbq.q RENAME x TO y',
		'ADD x int; ALTER TABLE dbq.q DROP x', 'ADD x int; ALTER TABLE dbq.q ALTER x TYPE positive',
		'DROP price', 'DROP msg_subject', 'DROP msg_error CASCADE', 'RENAME price TO cost', 'RENAME msg_id TO id',
		'ALTER price TYPE numeric(8,0)', 'ALTER price TYPE numeric(12,2)', 'ALTER price TYPE numeric',
		'ALTER price TYPE numeric(8,2) USING price * 2', 'ALTER msg_no TYPE bigint USING msg_no - 1',
		'ALTER msg_time TYPE timestamptz(0)', 'ALTER name TYPE varchar(10)', 'ALTER name TYPE text COLLATE "C"',
		'ALTER price SET DEFAULT 0', 'ALTER price DROP DEFAULT', 'ALTER msg_id ADD GENERATED ALWAYS AS IDENTITY',
		'ALTER price SET NOT NULL', 'ALTER name DROP NOT NULL', 'ALTER msg_id DROP NOT NULL',
		'ALTER name SET STORAGE PLAIN', 'ALTER name SET STORAGE EXTERNAL', 'ALTER name SET COMPRESSION pglz',
		'ALTER name SET (n_distinct = 1)',
		'ADD CHECK (price > 0)', 'ADD CHECK (price > 0) NOT VALID',
		'ADD CONSTRAINT c CHECK (price > 0) NOT VALID; ALTER TABLE dbq.q VALIDATE CONSTRAINT c',
		'ADD FOREIGN KEY (name) REFERENCES names', 'ADD FOREIGN KEY (name) REFERENCES names NOT VALID',
		'ADD UNIQUE (name)', 'ADD UNIQUE (name) DEFERRABLE', 'ADD EXCLUDE (name WITH =)', 'DROP CONSTRAINT "q$no"',
		'DISABLE TRIGGER dbqueue_watch', 'ENABLE REPLICA TRIGGER dbqueue_guard', 'ENABLE TRIGGER dbqueue_watch',
		'ENABLE ROW LEVEL SECURITY', 'ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY',
		'CLUSTER ON "q$id"', 'SET WITHOUT CLUSTER', 'SET (fillfactor = 50)', 'SET TABLESPACE pg_default',
		'SET UNLOGGED', 'SET LOGGED', 'SET ACCESS METHOD heap', 'SET SCHEMA public', 'OWNER TO regress_owner',
		'RENAME TO r; SELECT set_option(''queue'', ''r'', ''ordering'', ''priority''); ALTER TABLE dbq.r RENAME TO q',
		'INHERIT parent', 'OF shape', 'REPLICA IDENTITY FULL', 'REPLICA IDENTITY NOTHING']) form
	UNION ALL
	SELECT 'ALTER TYPE dbq_type.item ' || form FROM unnest(ARRAY[
		'ALTER ATTRIBUTE price TYPE numeric(12,2)', 'DROP ATTRIBUTE price', 'RENAME ATTRIBUTE price TO cost',
		'ADD ATTRIBUTE colour text', 'RENAME TO thing', 'SET SCHEMA public']) form
	UNION ALL
	SELECT 'CREATE TRIGGER t ' || form || ' EXECUTE FUNCTION nothing()' FROM unnest(ARRAY[
		'AFTER INSERT OR UPDATE OR DELETE ON dbq.q FOR EACH ROW', 'BEFORE INSERT ON dbq.q FOR EACH ROW',
		'AFTER DELETE ON dbq.q FOR EACH ROW', 'AFTER INSERT ON dbq.q', 'BEFORE DELETE OR TRUNCATE ON dbq.q',
		'AFTER DELETE ON dbq.q REFERENCING OLD TABLE AS gone']) form
	UNION ALL
	SELECT unnest(ARRAY[
		'CREATE RULE r AS ON INSERT TO dbq.q DO ALSO NOTIFY q',
		'CREATE RULE r AS ON INSERT TO dbq.q DO INSTEAD SELECT dbq.enq_q(NEW.name)',
		'CREATE POLICY p ON dbq.q USING (false)', 'CREATE STATISTICS s ON name, price FROM dbq.q',
		'CREATE INDEX ON dbq.q (lower(name))', 'DROP INDEX dbq."q$due"', 'ALTER INDEX dbq."q$due" RENAME TO due',
		'CREATE TABLE child () INHERITS (dbq.q)', 'ALTER TABLE parts ATTACH PARTITION dbq.q DEFAULT',
		'CREATE TABLE notes (msg_no bigint REFERENCES dbq.q)',
		'CREATE TABLE notes (msg_no bigint); ALTER TABLE notes ADD FOREIGN KEY (msg_no) REFERENCES dbq.q',
		'CREATE PUBLICATION p FOR TABLE dbq.q', 'CREATE PUBLICATION p FOR TABLE dbq.q (msg_no, name)',
		'CREATE PUBLICATION p FOR TABLE dbq.q (name)', 'CREATE PUBLICATION p FOR TABLE dbq.q WHERE (price > 1)',
		'CREATE PUBLICATION p FOR TABLE dbq.q WHERE (price > 1) WITH (publish = insert)',
		'CREATE PUBLICATION p FOR TABLE dbq.q WHERE (price > 1) WITH (publish = insert); '
			'ALTER PUBLICATION p SET (publish = ''delete'')',
		'CREATE UNIQUE INDEX ids ON dbq.q (msg_id); ALTER TABLE dbq.q REPLICA IDENTITY USING INDEX ids',
		'CREATE UNIQUE INDEX ids ON dbq.q (msg_id); ALTER TABLE dbq.q REPLICA IDENTITY USING INDEX ids; DROP INDEX dbq.ids',
		'CREATE COLLATION c FROM "C"; ALTER TABLE dbq.q ALTER name TYPE text COLLATE c; DROP COLLATION c CASCADE',
		'SELECT create_queue(''r''); ALTER TABLE dbq.r ALTER msg_subject SET NOT NULL',
		'DROP TRIGGER dbqueue_guard ON dbq.q', 'DROP TRIGGER dbqueue_watch ON dbq.q',
		'SELECT create_message_type(''t'', ''n int''), create_queue(''r'', ''{t}''); ALTER TYPE dbq_type.t RENAME TO u',
		'SELECT dbq.enq_q(''unwritten''); ALTER TABLE dbq.q ALTER price SET NOT NULL; SELECT flush()',
		'CLUSTER dbq.q USING "q$id"', 'REINDEX TABLE dbq.q', 'ANALYZE dbq.q'])
) forms (statement);

-- A type that only packaged queues take can change, since their bodies stay as they are.
SELECT create_message_type('loose', 'n numeric(4,0)'), create_queue('packed', '{loose}');
SELECT enqueue('packed', '{"n": 1}', id => 1);
ALTER TYPE dbq_type.loose ALTER ATTRIBUTE n TYPE numeric(8,0);
SELECT enqueue('packed', '{"n": 12345678}', id => 2);
SELECT pg_temp.take('packed');
CALL pg_temp.refused('0A000', 'ALTER TYPE dbq_type.loose SET SCHEMA public');

-- A type that was dropped by hand is named, and is in the way of no other.
SELECT create_message_type('gone', 'n int'), create_queue('orphan', '{gone}');
DROP TYPE dbq_type.gone;
SELECT problem FROM health WHERE entity = 'orphan';
ALTER TYPE shape DROP ATTRIBUTE price;
SELECT drop_queue('orphan');

-- An index counts as missing, and as back, in a session that knows the queue. Its remedy makes it again.
ALTER INDEX dbq."packed$due" RENAME TO due;
CALL pg_temp.refused('55000', $$SELECT enqueue('packed', '{}')$$, quietly => true);
ALTER INDEX dbq.due RENAME TO "packed$due";
SELECT enqueue('packed', '{}', id => 3, delay => '1 h');
DROP INDEX dbq."packed$due";
ALTER TABLE dbq.packed DROP CONSTRAINT "packed$no";
SELECT substring(remedy FROM 'run (.*)[.]$') FROM health WHERE entity = 'packed' \gexec
SELECT substring(remedy FROM 'run (.*)[.]$') FROM health WHERE entity = 'packed' \gexec
SELECT delayed, purge('packed') FROM queues WHERE name = 'packed';

-- What came in without the guard is named, blocks no other change, and goes with its remedy.
RESET client_min_messages;
CALL pg_temp.unguarded($$
	ALTER TABLE dbq.q ADD x int NOT NULL DEFAULT 0, ADD y public.positive, ADD CHECK (price > 0),
		ALTER msg_error SET STORAGE PLAIN, INHERIT public.parent, REPLICA IDENTITY NOTHING;
	ALTER TYPE dbq_type.item ALTER ATTRIBUTE price TYPE numeric(12,2);
	CREATE TRIGGER audit AFTER DELETE ON dbq.q FOR EACH ROW EXECUTE FUNCTION public.nothing()$$);
SELECT problem, remedy FROM health WHERE entity = 'q';
SELECT dbq.enq_q('still', 2, msg_id => 2), set_option('queue', 'q', 'capacity', 10);
SELECT substring(remedy FROM '^Run (.*)[.]$') FROM health WHERE entity = 'q' ORDER BY problem \gexec
SELECT count(*) FROM health WHERE entity = 'q';
SELECT name, price FROM dbq.deq_q(5);

-- A copy by pg_repack would lose messages, so the queue refuses its calls. Other old triggers stop nothing.
CALL pg_temp.unguarded($$
	CREATE TRIGGER repack_trigger AFTER INSERT ON dbq.q FOR EACH ROW EXECUTE FUNCTION public.nothing();
	ALTER TABLE dbq.q ENABLE ALWAYS TRIGGER repack_trigger$$);
CALL pg_temp.refused('55000', $$SELECT dbq.enq_q('lost')$$);
CALL pg_temp.unguarded('ALTER TRIGGER repack_trigger ON dbq.q RENAME TO audit');
SELECT dbq.enq_q('kept', msg_id => 3);
DROP TRIGGER audit ON dbq.q;

-- A view that uses a queue's function does not keep its type from growing.
CREATE VIEW sender AS SELECT dbq.enq_q('from a view', msg_id => 4);
SELECT add_message_column('item', 'size int');
TABLE sender;
SELECT dbq.enq_q('large', size => 9, msg_id => 5);
SELECT name, size FROM dbq.deq_q(5);
CALL pg_temp.refused('42701', $$SELECT add_message_column('item', 'x int')$$);
DROP VIEW sender;
SELECT drop_queue('q');

-- An owner who imitates a restore cannot pass for another sender in a queue that is in use.
CREATE FUNCTION pg_temp.forge(queue text, sender text) RETURNS text RETURN format(
	'INSERT INTO dbq.%I VALUES (9, 9, ''json'', NULL, 0, now(), %L, NULL, NULL, NULL, NULL, 0, ''1'')', queue, sender);
CALL pg_temp.refused('42501', format('CALL pg_temp.unguarded(%L)', pg_temp.forge('packed', 'pg_monitor')));
CALL pg_temp.unguarded(pg_temp.forge('packed', 'regress_owner'));
SELECT create_queue('fresh');
CALL pg_temp.unguarded(pg_temp.forge('fresh', 'pg_monitor'));

-- Captured and polled tables.
SELECT create_queue('changes');
CREATE TABLE sales (id int) PARTITION BY RANGE (id);
CREATE TABLE sales_1 PARTITION OF sales DEFAULT;
CREATE TABLE heir () INHERITS (parent);
SELECT create_capture('sales', 'sales', 'changes'), create_capture('parent', 'parent', 'changes');
ALTER TABLE sales_1 DISABLE TRIGGER _dbq_capture_sales;
SELECT entity, problem, remedy FROM health WHERE entity ~ '^capture';
CREATE TABLE inbox (id int, is_gone boolean);
INSERT INTO inbox VALUES (1);
SELECT create_poller('inbox', 'inbox', 'changes', 'delete', qtm => NULL);
CREATE RULE keep AS ON DELETE TO inbox DO INSTEAD UPDATE inbox SET is_gone = true WHERE id = OLD.id RETURNING *;
CALL pg_temp.refused('0A000', $$SELECT poll('inbox')$$);
DROP RULE keep ON inbox;
SELECT poll('inbox');

RESET ROLE;
CALL pg_temp.refused('0A000', 'ALTER SCHEMA dbq RENAME TO queues');
CALL pg_temp.refused('0A000', 'ALTER SCHEMA dbqueue RENAME TO queues');
BEGIN;
ALTER EVENT TRIGGER dbqueue_ddl_guard DISABLE;
SELECT problem, remedy FROM health WHERE entity = 'dbqueue';
ROLLBACK;

SET client_min_messages = warning;
SELECT count(drop_queue(name, force => true)) FROM queues;
DROP OWNED BY regress_owner;
DROP ROLE regress_owner;
