-- What one owner does to a table by hand spoils no view, and no call on another queue.
\i test/sql/helpers.psql

SELECT create_queue('sound');
SELECT create_queue('odd');

CREATE FUNCTION pg_temp.with_options(options text, OUT listed text, OUT problems bigint)
LANGUAGE plpgsql AS $$
BEGIN
	EXECUTE format('CREATE OR REPLACE TRIGGER dbqueue_guard BEFORE INSERT OR UPDATE ON dbq.odd '
				   'EXECUTE FUNCTION dbqueue._guard_queue(%L)', options);
	PERFORM count(t) FROM message_types t;
	PERFORM count(o) FROM queue_options o;
	PERFORM create_queue('passing'), drop_queue('passing');
	listed := (SELECT string_agg(name, ' ') FROM queues q WHERE q::text <> '');
	problems := (SELECT count(*) FROM health WHERE entity = 'odd');
END $$;

SELECT left(options, 60), pg_temp.with_options(options)
FROM unnest(ARRAY[
	'not JSON', '[]', '{}', E'"\\u0000"', '1e1000000', repeat('[', 5000),
	'{"message_types": "json"}', '{"message_types": null}',
	'{"message_types": ["json"], "capacity": "many"}',
	'{"message_types": ["json"], "capacity": 5.0}',
	'{"message_types": ["json"], "max_attempts": 9999999999}']) options;
SELECT problem FROM health WHERE entity = 'odd';
CALL pg_temp.refused('55000', $$SELECT enqueue('odd', '1')$$);
DROP TABLE dbq.odd;

-- An index with a queue's name and type, but other keys.
SELECT create_queue('odd');
CALL pg_temp.put('odd', 1);
DROP INDEX dbq."odd$due";
CREATE INDEX "odd$due" ON dbq.odd (int8send(msg_no + 256));
SELECT name, ready FROM queues;
DROP TABLE dbq.odd;

-- An index that sorts the other way.
SELECT create_queue('odd');
DROP INDEX dbq."odd$id";
CREATE INDEX "odd$id" ON dbq.odd (msg_id DESC, msg_no);
CALL pg_temp.refused('55000', $$SELECT enqueue('odd', '1')$$);
DROP TABLE dbq.odd;

-- One that would leave out messages once it is rebuilt, and one on another column.
SELECT create_queue('odd');
DROP INDEX dbq."odd$due";
CREATE INDEX "odd$due" ON dbq.odd (_lane_key(NULL, 0, msg_due, msg_no)) WHERE msg_expires IS NOT NULL;
CALL pg_temp.refused('55000', $$SELECT enqueue('odd', '1')$$);
DROP INDEX dbq."odd$due";
CREATE INDEX "odd$due" ON dbq.odd (_lane_key(NULL, 0, msg_due, msg_no)) WHERE msg_due IS NOT NULL;
CALL pg_temp.put('odd', 1);
ALTER TABLE dbq.odd DROP CONSTRAINT "odd$no", ADD CONSTRAINT "odd$no" PRIMARY KEY (msg_id);
CALL pg_temp.refused('55000', $$SELECT enqueue('odd', '1')$$);
DROP TABLE dbq.odd;

-- A name that create_queue would refuse.
SELECT create_queue('odd', role => 'source');
CALL pg_temp.put('odd', 1);
ALTER TABLE dbq.odd RENAME TO "a:b:c:d";
BEGIN;
SELECT create_queue('feed', role => 'source');
SELECT create_transfer('feed', 'feed', 'sound');
SELECT entity, problem FROM health WHERE entity = 'a:b:c:d';
ROLLBACK;
DROP TABLE dbq."a:b:c:d";

-- Outside its schema, a table could pass for the queue of the same name.
SELECT create_queue('odd');
CALL pg_temp.unguarded('ALTER TABLE dbq.odd SET SCHEMA public');
CREATE FUNCTION odd(int, interval, text, bigint, text) RETURNS SETOF odd LANGUAGE dbqueue AS 'dequeue';
CALL pg_temp.refused('55000', $$SELECT public.odd(1, '0', NULL, NULL, NULL)$$);

-- A function in the language of deq_ and qar_ runs only if it has the form of one.
CREATE FUNCTION odd(int, bigint, text, bigint, text) RETURNS SETOF odd LANGUAGE dbqueue AS 'dequeue';
CALL pg_temp.refused('42P13', $$SELECT public.odd(1, 1::bigint, NULL, NULL, NULL)$$);
CREATE FUNCTION odd() RETURNS SETOF odd LANGUAGE dbqueue AS 'browse';
CALL pg_temp.refused('42P13', $$SELECT public.odd()$$);
CREATE FUNCTION no_rows(int, bigint, text, bigint, text) RETURNS SETOF int LANGUAGE dbqueue AS 'browse';
CALL pg_temp.refused('42P13', $$SELECT no_rows(1, 1, NULL, NULL, NULL)$$);
DROP FUNCTION no_rows;
SET client_min_messages = warning;
DROP TABLE public.odd CASCADE;
RESET client_min_messages;

BEGIN;
CREATE VIEW no_table AS SELECT 1;
CALL pg_temp.refused('55000', $$SELECT _start_counting('no_table')$$);
ROLLBACK;

SELECT drop_queue('sound');
