-- A dead_letter header takes a message nowhere that its sender could not have sent it.
\i test/sql/helpers.psql

CREATE ROLE regress_producer;
SELECT create_queue('dead');
SELECT create_queue('payments', dead_letter => 'dead');
SELECT create_queue('mail', dead_letter => 'dead');
SELECT create_queue('log', role => 'source');
GRANT INSERT ON dbq.dead, dbq.mail, dbq.log TO regress_producer;

SET ROLE regress_producer;
SELECT enqueue('dead', '1', id => 1, headers => '{"dead_letter": {"queue": "payments", "unverified": false}}');
SELECT count(*) FROM enqueue_batch('dead', '{2,3}', headers => '{"dead_letter": {"queue": "payments"}, "x": 1}');
SELECT enqueue('dead', '4', id => 4, headers => '{"dead_letter": {"queue": "local:payments"}}');
SELECT enqueue('dead', '5', id => 5, headers => '{"dead_letter": {"queue": 5}}');
SELECT enqueue('dead', '6', id => 6, headers => '{"dead_letter": {"queue": "mail"}}');
SELECT enqueue('log', '7', id => 7, headers => '{"dead_letter": {"queue": "payments"}}');
RESET ROLE;
SELECT create_transfer('t', 'log', 'dead');
CALL pg_temp.await('EXISTS (SELECT FROM dbq.dead WHERE msg_id = 7)');
SELECT body, msg_headers FROM browse('dead');

-- Nor does a letter whose queue is gone keep the others from going back.
SELECT create_queue('gone', dead_letter => 'dead');
CALL pg_temp.put('gone', 8);
CALL pg_temp.put('payments', 9);
SELECT nack('gone', receipt, retry => false) FROM receive('gone');
SELECT nack('payments', receipt, retry => false) FROM receive('payments');
SELECT drop_queue('gone');

SELECT redrive('dead');
SELECT pg_temp.take('payments'), pg_temp.take('mail');
SELECT redrive('dead', to_queue => 'mail');

SELECT count(drop_queue(name, force => true)) FROM queues;
DROP ROLE regress_producer;
