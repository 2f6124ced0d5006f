-- Leases: receive, ack, nack, extend_lease, inspect and discard.
\i test/sql/helpers.psql
-- Only then can a call wait.
SET default_transaction_isolation = 'read committed';

SELECT create_queue('q');
CALL pg_temp.put('q', 1, 4);

SELECT receipt AS first, msg_attempts, msg_due - clock_timestamp() BETWEEN '0' AND '30 s' AS in_time
FROM receive('q') \gset
\echo :msg_attempts :in_time
SELECT extend_lease('q', :'first', '1 h');
SELECT msg_due > now() + '50 min' FROM browse('q', id => 1);
SELECT msg_id, state, holder IS NOT NULL, last_error FROM inspect('q');
SELECT count(*) FROM inspect('q', 2);

-- A leased message is shown, but handed to nobody else.
SELECT jsonb_agg(body) FROM browse('q');
SELECT pg_temp.take('q', id => 1);
SELECT count(*) FROM receive('q', id => 1);

-- Each call belongs to its transaction.
BEGIN;
SELECT ack('q', :'first');
SELECT receipt AS undone FROM receive('q') \gset
ROLLBACK;
SELECT ack('q', :'undone');
SELECT msg_id, msg_attempts FROM browse('q');
SELECT ack('q', :'first');
SELECT ack('q', :'first'), nack('q', :'first'), extend_lease('q', :'first', '1 h');

SELECT array_agg(receipt) AS receipts FROM receive('q', 2, '1 h') \gset
SELECT ack('q', :'undone');
SELECT ack_batch('q', :'receipts'::text[] || :'receipts'::text[] || :'first'::text);
SELECT ack_batch('q', '{}'), ack_batch('q', NULL);
SELECT ack('q', receipt) FROM receive('q');

-- When a lease runs out, the first holder can do nothing to the second.
CALL pg_temp.put('q', 5, subject => 's');
SELECT receipt AS late FROM receive('q', lease => '1 ms') \gset
SELECT receipt AS current, msg_attempts FROM receive('q', 1, '1 h', '1 min', 's', 5, 'json') \gset
\echo :msg_attempts
SELECT ack('q', :'late'), nack('q', :'late'), extend_lease('q', :'late', '1 s');
SELECT msg_attempts, msg_due > now() + '50 min' FROM browse('q');

-- A nack ends the lease, and its receipt.
SELECT nack('q', :'current', '1 h', 'printer is offline');
SELECT ack('q', :'current');
SELECT msg_id, state, holder, last_error FROM inspect('q');
SELECT pg_temp.take('q');
SELECT discard('q', msg_no), discard('q', msg_no) FROM browse('q');

-- A late ack counts while nobody else has had the message.
CALL pg_temp.put('q', 6);
SELECT receipt FROM receive('q', lease => '1 ms') \gset
CALL pg_temp.await('msg_due < clock_timestamp() FROM dbq.q');
SELECT ack('q', :'receipt');

-- With no delay, a nack backs off further as attempts mount, up to a cap.
CALL pg_temp.put('q', 7);
CREATE FUNCTION pg_temp.backoff_after(attempts int) RETURNS interval LANGUAGE plpgsql AS $$
DECLARE
	started timestamptz;
	due timestamptz;
BEGIN
	FOR attempt IN 2..attempts LOOP
		PERFORM nack('q', receipt, '0') FROM receive('q', wait => '1 min');
	END LOOP;
	started = clock_timestamp();
	PERFORM nack('q', receipt) FROM receive('q', wait => '1 min');
	SELECT msg_due INTO STRICT due FROM dbq.q WHERE msg_attempts = attempts;
	RAISE SQLSTATE 'UNDO0';
EXCEPTION WHEN SQLSTATE 'UNDO0' THEN
	RETURN due - started;
END $$;
SELECT first > '100 ms', tenth > first, hundredth BETWEEN first AND '1 day'
FROM pg_temp.backoff_after(1) first, pg_temp.backoff_after(10) tenth,
	pg_temp.backoff_after(100) hundredth;

-- A receipt is good for one queue only.
SELECT create_queue('other');
CALL pg_temp.put('other', 1, 7);
SELECT count(*) FROM receive('other', 7, '1 h');
SELECT receipt FROM receive('q', lease => '1 h') \gset
SELECT ack('other', :'receipt');
SELECT discard('q', msg_no) FROM browse('q');
SELECT ack('q', :'receipt'), discard('q', -1);

CALL pg_temp.refused('22', $$SELECT ack('q', 'nonsense')$$);
CALL pg_temp.refused('22', $$SELECT ack('q', '')$$);
CALL pg_temp.refused('22', $$SELECT ack('q', NULL)$$);
CALL pg_temp.refused('22', $$SELECT ack_batch('q', '{nonsense}')$$);
CALL pg_temp.refused('22', $$SELECT ack_batch('q', ARRAY[NULL])$$);
CALL pg_temp.refused('22', $$SELECT nack('q', repeat('9', 1000))$$);
CALL pg_temp.refused('22', $$SELECT extend_lease('q', 'nonsense', '1 s')$$);
CALL pg_temp.refused('22', format('SELECT ack(%L, %L)', 'q', :'receipt' || 'x'), quietly => true);
CALL pg_temp.refused('22', format('SELECT nack(%L, %L, %L)', 'q', :'receipt', '-1 s'));
CALL pg_temp.refused('22', format('SELECT extend_lease(%L, %L, %L)', 'q', :'receipt', '-1 s'));
CALL pg_temp.refused('22', $$SELECT receive('q', -1)$$);
CALL pg_temp.refused('22', $$SELECT receive('q', lease => '0')$$);
CALL pg_temp.refused('22', $$SELECT receive('q', lease => NULL)$$);
CALL pg_temp.refused('22', $$SELECT inspect('q', -1)$$);
CALL pg_temp.refused('22', $$SELECT discard('q', NULL)$$);

SELECT drop_queue('q'), drop_queue('other', force => true);
