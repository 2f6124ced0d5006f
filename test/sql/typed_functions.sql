-- The enq_, deq_ and qar_ functions of a visible queue.
\i test/sql/helpers.psql

SELECT create_message_type('takeorder',
	'name text not null, invoice int, product text, price numeric(8,2)');
SELECT create_queue('manufacture', '{takeorder}', 'visible');
SELECT proname, proargnames FROM pg_proc WHERE pronamespace = 'dbq'::regnamespace ORDER BY 1;

SELECT dbq.enq_manufacture('Jones', 1234, 'radio', 39.954, msg_subject => 'rush') IS NOT NULL;
SELECT dbq.enq_manufacture('Smith', price => 5, msg_id => 2);
SELECT dbq.enq_manufacture('Brown', 1, 'fan', 1, 'later', 3, 9, '{"k": 1}', '1 h', '2 h');
SELECT enqueue('manufacture', '{"name": "Green"}', id => 4);
SELECT msg_no, msg_type, msg_subject, msg_priority, msg_headers, msg_due - msg_time,
	msg_expires - msg_time, name, invoice, product, price
FROM dbq.qar_manufacture();
SELECT name FROM dbq.qar_manufacture(subject => 'rush');
SELECT name FROM dbq.qar_manufacture(1, after => 1);
SELECT name FROM dbq.qar_manufacture(id => 4, message_type => 'takeorder');
SELECT pg_typeof(m), m.name FROM dbq.deq_manufacture(id => 2) m;
SELECT body FROM dequeue('manufacture');
SELECT name FROM dbq.deq_manufacture(max_messages => 10, wait => '5 s');

CALL pg_temp.refused('22', $$SELECT dbq.enq_manufacture(invoice => 1)$$);
CALL pg_temp.refused('22', $$SELECT dbq.enq_manufacture('a', price => 1000000)$$);
CALL pg_temp.refused('22', $$SELECT dbq.enq_manufacture('a', msg_delay => '-1 s')$$);
CALL pg_temp.refused('22', $$SELECT dbq.deq_manufacture(-1)$$);

-- Fields may be named like keywords, arguments or anything else.
SELECT create_message_type('odd', $$"select" int, "A ""b"" %s" int, body int, subject int,
	wait int$$);
SELECT create_queue('odd', '{odd}', 'visible');
SELECT dbq.enq_odd(1, "A ""b"" %s" => 2, body => 3, subject => 4, wait => 5, msg_id => 1);
SELECT body FROM browse('odd');
SELECT "select", body, subject, wait FROM dbq.deq_odd();

SELECT create_queue('incoming', '{takeorder}', 'visible', 'source'),
	create_queue('packed', '{takeorder}');
SELECT dbq.enq_incoming('Jones', msg_id => 1);
SELECT name FROM dbq.qar_incoming();
CALL pg_temp.refused('42809', $$SELECT dbq.deq_incoming()$$);
SELECT count(*) FROM pg_proc WHERE proname LIKE '___\_packed';

-- The widest type.
SELECT string_agg(format('c%s int', n), ', ') AS columns, string_agg(n::text, ', ') AS numbers
FROM generate_series(1, 90) n \gset
SELECT create_message_type('wide', :'columns');
SELECT create_queue('wide', '{wide}', 'visible');
SELECT dbq.enq_wide(:numbers, 'subject', 7);
SELECT count(*), bool_and(key = 'c' || value) FROM browse('wide'), jsonb_each_text(body);
SELECT msg_subject, c1, c90 FROM dbq.deq_wide();
CALL pg_temp.refused('54000', $$SELECT add_message_column('wide', 'c91 int')$$);
CALL pg_temp.refused('54000', format('SELECT create_message_type(%L, %L)', 'wider',
	:'columns' || ', c91 int'));

SELECT count(drop_queue(name, force => true)) FROM queues;
SELECT drop_message_type('takeorder'), drop_message_type('odd'), drop_message_type('wide');
