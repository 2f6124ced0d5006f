-- What callers get wrong, or write in another way: it is understood, or they are told.
\i test/sql/helpers.psql

-- 3.0 is an integer, and is stored as one, so that every reader takes it.
SELECT create_message_type('line', 'qty int, small smallint, big bigint[], vector int2vector, price numeric, cash money');
SELECT create_queue('q', '{line}'), create_queue('v', '{line}', layout => 'visible');
SELECT count(enqueue(queue, body::jsonb)) FROM unnest('{q,v}'::text[]) queue, (VALUES
	('{"qty": 3.0, "small": -2.000, "price": 5.0, "cash": 1.50}'),
	('{"big": [[9007199254740993.0, null], [1.20e2, 100]], "vector": [1.0, 20]}'),
	('{"qty": 100, "price": 1.0}')) given (body);
SELECT body, (jsonb_populate_record(NULL::dbq_type.line, body - 'vector')).qty FROM dequeue('q', 10);
SELECT qty, small, big, vector, price, cash::numeric FROM dbq.deq_v(10);
CALL pg_temp.refused('22P02', $$SELECT enqueue('q', '{"qty": 3.5}')$$);
CALL pg_temp.refused('22P02', $$SELECT enqueue('v', '{"qty": 3.05}')$$, true);
CALL pg_temp.refused('22P02', $$SELECT enqueue('q', '{"big": [1.0, 2.001]}')$$, true);
CALL pg_temp.refused('22P02', $$SELECT enqueue('q', '{"qty": "1.000.000"}')$$, true);
CALL pg_temp.refused('22P02', $$SELECT enqueue('q', '{"qty": "25.000"}')$$, true);
CALL pg_temp.refused('22003', $$SELECT enqueue('q', '{"small": 40000.0}')$$, true);
SELECT define('queue', 'q', '{"capacity": 30.0}');
SELECT define('queue', 'q', '{"capacity": 30}'), define('queue', 'q', '{"capacity": 3.00e1}');
CALL pg_temp.refused('22', $$SELECT define('queue', 'q', '{"capacity": 30.5}')$$, true);
SELECT drop_message_type('line', force => true);

-- An id is not a msg_no: cancel takes the one, and discard the other. Only the id outlasts a redrive.
SELECT create_queue('dead'), create_queue('q', dead_letter => 'dead');
BEGIN;
SELECT enqueue('q', '"rolled back"');
ROLLBACK;
SELECT enqueue('q', '"first"') AS id \gset
SELECT enqueue('q', '"second"');
SELECT msg_no, msg_id, body FROM browse('q');
SELECT cancel('q', :id);
SELECT msg_no, msg_id, body, nack('q', receipt, retry => false) FROM receive('q');
SELECT redrive('dead');
SELECT msg_no, msg_id, body FROM dequeue('q');

-- A message that expires before it is due: one warning for each statement.
SELECT count(enqueue('q', '1', delay => '1 h', ttl => '30 min')) FROM generate_series(1, 3);
SELECT count(*) FROM enqueue_batch('q', '{1,2}', delay => '1 h', ttl => '1 h');
SELECT count(enqueue('q', '1', delay => '1 h', ttl => '61 min'));

-- A poller that could never find a row, or never mark one.
CREATE DOMAIN short AS text CHECK (length(VALUE) < 4);
CREATE TABLE outbox (letter char(1), word short, amount numeric(2,0), filled text NOT NULL,
	listed text CONSTRAINT known CHECK (listed IN ('new', 'done')));
CREATE PROCEDURE pg_temp.poller(status text, unread text, read text) LANGUAGE sql AS $$
	SELECT dbqueue.create_poller('p', 'public.outbox', 'q', status_column => status, unread_value => unread,
								 read_value => read, qtm => NULL)
$$;
CALL pg_temp.refused('22023', $$CALL pg_temp.poller('letter', 'N', 'SENT')$$);
CALL pg_temp.refused('22023', $$CALL pg_temp.poller('letter', 'NEW', 'S')$$);
CALL pg_temp.refused('22023', $$CALL pg_temp.poller('letter', 'N', 'N ')$$);
CALL pg_temp.refused('22023', $$CALL pg_temp.poller('word', 'new', 'sent')$$, true);
CALL pg_temp.refused('22023', $$CALL pg_temp.poller('amount', '0.5', '2')$$);
CALL pg_temp.refused('22023', $$CALL pg_temp.poller('amount', '1', '01')$$);
CALL pg_temp.refused('22023', $$CALL pg_temp.poller('filled', NULL, 'sent')$$);
CALL pg_temp.refused('22023', $$CALL pg_temp.poller('listed', 'new', 'sent')$$);
CALL pg_temp.poller('listed', NULL, 'done');
CALL pg_temp.refused('22023', $$SELECT set_option('poller', 'p', 'read_value', 'sent')$$, true);
SELECT drop_service('p');

-- An error has the context of the caller's functions, and none of the extension's.
CREATE FUNCTION pg_temp.context_of(statement text) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
	context text;
BEGIN
	EXECUTE statement;
	RETURN 'no error';
EXCEPTION WHEN OTHERS THEN
	GET STACKED DIAGNOSTICS context = pg_exception_context;
	RETURN concat_ws(' ', SQLSTATE, regexp_count(context, E'\n') + 1, 'lines',
					 CASE WHEN context LIKE '%context_of%' THEN 'with the caller' END);
END $$;
SELECT pg_temp.context_of('SELECT ' || call), call FROM unnest(ARRAY[
	$$create_queue('r', capacity => 0)$$, $$create_queue('a b')$$, $$create_queue('q')$$,
	$$define('queue', 'r', '{"capacity": "many"}')$$, $$create_message_type('t', 'a nothing')$$,
	$$create_transfer('t', 'q', 'none')$$, $$set_option('queue', 'q', 'colour', 1)$$, $$drop_queue('dead')$$,
	$$pause('none')$$, $$rewind('none', 1)$$, $$create_cron('c', 'q', '61 * * * *')$$]) call;

-- A fencing number counts microseconds from the year 2000.
SELECT create_token_group('g');
SELECT timestamptz '2000-01-01 00:00+00' + acquire_token('g', 'me') / 1e6 * interval '1 s' - now()
	BETWEEN '-1 min' AND '1 h';
SELECT release_token('g');

SELECT drop_token_group('g'), drop_queue('q', force => true), drop_queue('dead');
DROP TABLE outbox;
DROP DOMAIN short;
