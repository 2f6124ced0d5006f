-- What a dead letter says of its last attempt, and sending chosen ones back.
\i test/sql/helpers.psql

SELECT create_message_type('task', 'k int');
SELECT define('queue', 'dead', '{"key": "id"}'), create_queue('other', '{task}');
SELECT define('queue', 'q',
	'{"message_types": ["task"], "layout": "visible", "key": "body.k", "max_attempts": 2, "dead_letter": "dead"}');
SELECT count(dbq.enq_q(n, msg_id => n)) FROM generate_series(1, 6) n;

CREATE PROCEDURE pg_temp.await_letter(id int) LANGUAGE plpgsql AS $$
BEGIN
	CALL pg_temp.await(format('NOT EXISTS (SELECT FROM dequeue(%L, id => %s)) AND EXISTS (SELECT FROM dbq.dead WHERE msg_id = %2$s)',
		'q', id));
END $$;

SELECT nack('q', receipt, '0', 'first') FROM receive('q', 6);
SELECT nack('q', receipt, reason => 'second') FROM receive('q', id => 1);
SELECT nack('q', receipt) FROM receive('q', id => 2);
SELECT nack('q', receipt, reason => 'hopeless', retry => false) FROM receive('q', id => 3);
SELECT msg_id FROM receive('q', lease => '1 ms', id => 4);
CALL pg_temp.await_letter(4);

-- These two are waiting when max_attempts is lowered, and the next has had no attempt.
SELECT set_option('queue', 'q', 'max_attempts', 1);
CALL pg_temp.await_letter(5);
CALL pg_temp.await_letter(6);
SELECT dbq.enq_q(7, msg_id => 7, msg_delay => '1 h', msg_ttl => '1 ms');
CALL pg_temp.await_letter(7);

SELECT msg_id, note ->> 'reason', note ->> 'last_error', note ->> 'holder' = format('%s (pid %s), %s', session_user, pg_backend_pid(),
	current_setting('application_name'))
FROM dbq.dead, LATERAL (SELECT msg_headers -> 'dead_letter') h (note) ORDER BY msg_id;

CREATE FUNCTION pg_temp.numbers(VARIADIC ids int[]) RETURNS bigint[] LANGUAGE sql AS $$
	SELECT array_agg(msg_no ORDER BY place) FROM unnest(ids) WITH ORDINALITY i (id, place) JOIN dbq.dead ON msg_id = id
$$;

-- Only those named go, once each and in their order, and start afresh.
SELECT redrive_messages('dead', pg_temp.numbers(4, 1, 4) || '{0, -1, 9223372036854775807}');
SELECT msg_id, msg_attempts, msg_headers, body FROM dequeue('q', 10) ORDER BY msg_no;
SELECT redrive_messages('dead', '{}'), redrive_messages('dead', NULL);

-- One under a lease stays, and one in backoff goes.
SELECT receipt FROM receive('dead', lease => '1 h', id => 2) \gset
SELECT redrive_messages('dead', pg_temp.numbers(2));
SELECT nack('dead', :'receipt', '1 h');
SELECT redrive_messages('dead', pg_temp.numbers(2), 'other');
SELECT msg_id, msg_due FROM dequeue('other');

-- A rollback undoes it, and a letter that another transaction has is passed over.
BEGIN;
SAVEPOINT before;
SELECT redrive_messages('dead', pg_temp.numbers(5));
ROLLBACK TO before;
SELECT redrive_messages('dead', n), redrive_messages('dead', n)
FROM (SELECT array_agg(msg_no) FROM dbq.dead WHERE msg_id = 3) chosen (n);
ROLLBACK;
BEGIN;
SELECT redrive_messages('dead', array_agg(msg_no)) FROM dbq.dead WHERE msg_id = 3;
PREPARE TRANSACTION 'regress_redrive';
SELECT redrive_messages('dead', pg_temp.numbers(3, 5));
COMMIT PREPARED 'regress_redrive';
SELECT msg_id FROM dequeue('q', 10) ORDER BY msg_id;

CALL pg_temp.put('dead', 8);
CALL pg_temp.refused('22023', $$SELECT redrive_messages('dead', pg_temp.numbers(8))$$);
CALL pg_temp.refused('22004', $$SELECT redrive_messages('dead', ARRAY[1, NULL])$$);
CALL pg_temp.refused('22023', $$SELECT redrive_messages('dead', '{1}', 'dead')$$);
CALL pg_temp.refused('42704', $$SELECT redrive_messages('dead', '{}', 'missing')$$);

-- It needs the rights of redrive, and EXECUTE on that. A forged letter is not believed.
BEGIN;
CREATE ROLE regress_redriver;
GRANT SELECT, INSERT, DELETE ON dbq.dead TO regress_redriver;
SET ROLE regress_redriver;
CALL pg_temp.refused('42501', $$SELECT redrive_messages('dead', pg_temp.numbers(6))$$);
SELECT enqueue('dead', '9', id => 9, headers => '{"dead_letter": {"queue": "q", "holder": "me"}}'), flush();
RESET ROLE;
GRANT INSERT ON dbq.q TO regress_redriver;
SET ROLE regress_redriver;
SELECT redrive_messages('dead', pg_temp.numbers(6, 9));
RESET ROLE;
REVOKE EXECUTE ON FUNCTION redrive FROM PUBLIC;
SET ROLE regress_redriver;
CALL pg_temp.refused('42501', $$SELECT redrive_messages('dead', pg_temp.numbers(7))$$);
ROLLBACK;

SELECT drop_queue(name, force => true) FROM unnest('{q,other,dead}'::text[]) name;
SELECT drop_message_type('task');
