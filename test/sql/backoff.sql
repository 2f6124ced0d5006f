-- The option backoff.
\i test/sql/helpers.psql

SELECT define('queue', 'q', '{"backoff": ["0", "1 h", "10 h"]}');
SELECT define('queue', 'q', '{"backoff": "{0 s, 60 min, 10:00}"}');
SELECT backoff FROM queue_options WHERE name = 'q';

-- Fails each message once, with the queue's backoff or with no delay.
CREATE PROCEDURE pg_temp.fail(delay interval = NULL) LANGUAGE sql AS $$
	SELECT count(dbqueue.nack('q', receipt, delay)) FROM dbqueue.receive('q', 200)
$$;

-- Starts with new messages, has them fail after that many earlier failures, and judges their waits.
CREATE FUNCTION pg_temp.waits(earlier int, wait interval, OUT attempts int, OUT are_within boolean, OUT are_spread boolean)
LANGUAGE plpgsql AS $$
DECLARE
	began timestamptz;
BEGIN
	DELETE FROM dbq.q;
	CALL pg_temp.put('q', 1, 200);
	PERFORM dbqueue.flush();
	FOR i IN 1 .. earlier LOOP
		CALL pg_temp.fail('0');
	END LOOP;
	began := clock_timestamp();
	CALL pg_temp.fail();
	SELECT min(msg_attempts), min(msg_due) >= began + wait AND max(msg_due) <= clock_timestamp() + wait * 1.1,
		max(msg_due) - min(msg_due) >= wait * 0.05
	INTO attempts, are_within, are_spread FROM dbq.q;
END $$;

SELECT attempts, are_within FROM pg_temp.waits(0, '0');
SELECT * FROM pg_temp.waits(1, '1 h');
SELECT * FROM pg_temp.waits(2, '10 h');
SELECT * FROM pg_temp.waits(4, '10 h');

SELECT set_option('queue', 'q', 'backoff', ARRAY['800000 h']::interval[]), set_option('queue', 'q', 'key', 'id');
SELECT * FROM pg_temp.waits(0, '800000 h');

-- Without it, the waits are the built-in ones again.
SELECT set_option('queue', 'q', 'backoff', NULL);
SELECT backoff FROM queue_options WHERE name = 'q';
SELECT attempts FROM pg_temp.waits(0, '1 s');
SELECT max(msg_due) <= clock_timestamp() + '1 s' FROM dbq.q;

CALL pg_temp.refused('22023', $$SELECT define('queue', 'q', '{"backoff": []}')$$);
DO $$
DECLARE
	bad jsonb;
BEGIN
	FOR bad IN SELECT jsonb_array_elements('["1 s", 5, {}, ["soon"], ["-1 s"], ["1 s", null], [["1 s"]], ["101 years"],
		["infinity"], ["1 day -1 h"], [true]]') UNION ALL SELECT to_jsonb(array_fill('1 s'::text, '{101}'))
	LOOP
		CALL pg_temp.refused('22023', format('SELECT define(%L, %L, %L)', 'queue', 'q', jsonb_build_object('backoff', bad)), true);
	END LOOP;
END $$;

-- A bare number would be seconds, which a history's writer has hardly meant. Released options still take one.
CALL pg_temp.refused('22023', $$SELECT define('queue', 'q', '{"backoff": ["1 s", 5]}')$$);
CALL pg_temp.refused('22023', $$SELECT set_option('queue', 'q', 'backoff', '{1 s, 0.5}')$$, true);
CALL pg_temp.refused('22023', $$SELECT define('queue', 'new', '{"history": 30}')$$);
CALL pg_temp.refused('22023', $$SELECT set_option('queue', 'q', 'history', ' 7')$$, true);
SELECT define('queue', 'q', '{"backoff": [0, "00:00:05"]}');
SELECT _checked_options('poller', 'p', '{"polling_interval": 5}');

CALL pg_temp.refused('42809', $$SELECT define('queue', 'log', '{"role": "source", "backoff": ["1 s"]}')$$);

SELECT drop_queue('q', force => true);
