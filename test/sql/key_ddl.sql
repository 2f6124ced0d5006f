-- DDL on the trigger, the indexes and the column that a queue has for its key and its limits.
\i test/sql/helpers.psql
SET quote_all_identifiers = off;

CREATE VIEW pg_temp.problems AS SELECT problem, remedy FROM health WHERE entity IN ('q', 'v');
CREATE PROCEDURE pg_temp.mend() LANGUAGE plpgsql AS $$
BEGIN
	EXECUTE (SELECT substring(remedy FROM '[Rr]un (.*)[.]$') FROM pg_temp.problems);
END $$;
CREATE FUNCTION idle() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RETURN NULL; END';

SELECT define('queue', 'q', '{"key": "subject", "concurrency": 5}');
CALL pg_temp.put('q', 1, 9, 'a');

-- Without an index the queue stops, and the remedy brings it back.
DROP INDEX dbq."q$key";
CALL pg_temp.refused('55000', $$SELECT keys('q')$$);
TABLE pg_temp.problems;
CREATE INDEX "q$key" ON dbq.q (dbqueue._key_entry(msg_sender, '', msg_due, msg_attempts, msg_lease, msg_no));
CALL pg_temp.refused('55000', $$SELECT dequeue('q')$$, quietly => true);
CALL pg_temp.mend();
ALTER INDEX dbq."q$leased" RENAME TO other;
TABLE pg_temp.problems;
ALTER INDEX dbq.other RENAME TO "q$leased";
DROP INDEX dbq."q$leased";
CALL pg_temp.mend();
REINDEX TABLE dbq.q;
SELECT pg_temp.take('q', 1);

-- A head that was deleted while the trigger was away frees its key once that is back.
SELECT msg_no FROM receive('q', lease => '1 day');
ALTER TABLE dbq.q DISABLE TRIGGER dbqueue_release;
TABLE pg_temp.problems;
DELETE FROM dbq.q WHERE msg_lease IS NOT NULL;
ALTER TABLE dbq.q ENABLE TRIGGER dbqueue_release;
SELECT msg_no FROM receive('q', lease => '1 day');
TABLE pg_temp.problems;
CALL pg_temp.mend();
DROP TRIGGER dbqueue_release ON dbq.q;
DELETE FROM dbq.q WHERE msg_lease IS NOT NULL;
CALL pg_temp.mend();
SELECT msg_no FROM receive('q', lease => '1 day');
ALTER TRIGGER dbqueue_release ON dbq.q RENAME TO other;
CALL pg_temp.refused('55000', $$SELECT dequeue('q')$$);
ALTER TRIGGER other ON dbq.q RENAME TO dbqueue_release;

-- A trigger that would pass for it, and not do its work, is refused.
CALL pg_temp.refused('0A000', 'ALTER TABLE dbq.q ENABLE REPLICA TRIGGER dbqueue_release');
CALL pg_temp.refused('0A000',
	'CREATE OR REPLACE TRIGGER dbqueue_release AFTER DELETE ON dbq.q EXECUTE FUNCTION idle()');
SELECT format('CALL pg_temp.refused(''0A000'', %L, true)',
			  format('CREATE OR REPLACE TRIGGER dbqueue_release %s EXECUTE FUNCTION _release_row()', t))
FROM unnest(ARRAY['BEFORE DELETE ON dbq.q FOR EACH ROW', 'AFTER DELETE ON dbq.q', 'AFTER INSERT ON dbq.q FOR EACH ROW',
				  'AFTER DELETE ON dbq.q FOR EACH ROW WHEN (OLD.msg_due IS NULL)',
				  'AFTER DELETE ON dbq.q FOR EACH ROW WHEN (OLD.msg_expires IS NOT NULL)']) t \gexec
DELETE FROM dbq.q WHERE msg_lease IS NOT NULL;
SELECT pg_temp.take('q');
CALL pg_temp.refused('0A000', 'ALTER TABLE dbq.q RENAME msg_subject TO topic');
TABLE pg_temp.problems;
SELECT drop_queue('q');

-- Made by hand on a queue without limits, they do no harm, and give way to the real ones.
SELECT define('queue', 'q');
CREATE INDEX "q$key" ON dbq.q (dbqueue._key_entry(msg_sender, '', msg_due, msg_attempts, msg_lease, msg_no));
CREATE INDEX "q$leased" ON dbq.q (msg_due);
CREATE TRIGGER dbqueue_release AFTER DELETE ON dbq.q FOR EACH ROW EXECUTE FUNCTION _release_row();
CALL pg_temp.put('q', 1, 4, 'a');
DELETE FROM dbq.q WHERE msg_no = 1;
SELECT pg_temp.take('q', 1);
SELECT define('queue', 'q', '{"key": "subject", "concurrency": 5}');
SELECT msg_no FROM receive('q', 5);
TABLE pg_temp.problems;
SELECT drop_queue('q', force => true);

-- The key's column in a visible queue, and its field in a packaged one.
SELECT create_message_type('sale', 'shop varchar(9), n int');
SELECT define('queue', 'v', '{"message_types": ["sale"], "layout": "visible", "key": "body.shop"}');
SELECT count(dbq.enq_v('north', n)) FROM generate_series(1, 2) n;
CALL pg_temp.refused('0A000', 'ALTER TABLE dbq.v RENAME shop TO store');
CALL pg_temp.refused('0A000', 'ALTER TABLE dbq.v DROP shop CASCADE', true);
CALL pg_temp.refused('0A000', 'ALTER TABLE dbq.v ALTER shop TYPE text', true);
CALL pg_temp.refused('0A000', 'ALTER TABLE dbq.v ALTER shop TYPE varchar(9) USING upper(shop)', true);
ALTER TABLE dbq.v ALTER shop TYPE varchar COLLATE "C";
SELECT msg_no FROM receive('v', 5);
SELECT key, waiting, in_flight, blocked_by FROM keys('v');
SELECT drop_queue('v', force => true);
SELECT define('queue', 'q', '{"message_types": ["sale"], "key": "body.shop"}');
CALL pg_temp.refused('0A000', 'ALTER TYPE dbq_type.sale RENAME ATTRIBUTE shop TO store');
CALL pg_temp.refused('0A000', 'ALTER TYPE dbq_type.sale DROP ATTRIBUTE shop', true);
ALTER TYPE dbq_type.sale RENAME ATTRIBUTE n TO amount;
TABLE pg_temp.problems;

SELECT drop_queue('q'), drop_message_type('sale');
DROP FUNCTION idle;
