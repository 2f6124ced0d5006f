-- Names and addresses.
\i test/sql/helpers.psql

-- ASCII letters fold; others do not.
SELECT create_queue('Store-1.EU'), create_queue('Été'), create_queue('été'), create_queue('注文');
SELECT create_queue('select'), create_queue('1'), create_queue('.'), create_queue('हिन्दी');
SELECT name, address FROM queues ORDER BY name COLLATE "C";
SELECT enqueue(name, to_jsonb(name), id => 1) FROM queues;
SELECT body FROM dbq."store-1.eu";
SELECT name, pg_temp.take(name) FROM queues ORDER BY name COLLATE "C";
CALL pg_temp.refused('42710', $$SELECT create_queue('STORE-1.eu')$$);

-- Leading parts of an address may be left out.
CALL pg_temp.put('local:select', 1);
CALL pg_temp.put('DEFAULT:Local:SELECT', 2);
SELECT pg_temp.take('default:local:select');
CALL pg_temp.refused('42704', $$SELECT enqueue('boston:select', '1')$$);
CALL pg_temp.refused('42704', $$SELECT dequeue('other:local:select')$$);
CALL pg_temp.refused('22', $$SELECT enqueue('a:b:c:select', '1')$$);
CALL pg_temp.refused('22', $$SELECT enqueue(':select', '1')$$);
CALL pg_temp.refused('22', $$SELECT enqueue('local:', '1')$$);
SELECT count(drop_queue(name)) FROM queues;
SELECT create_queue('default:local:addressed');
SELECT name FROM queues;
SELECT drop_queue('local:addressed');

CALL pg_temp.refused('22', $$SELECT create_queue('')$$);
CALL pg_temp.refused('22', $$SELECT create_queue(NULL)$$);
CALL pg_temp.refused('22', $$SELECT create_queue(repeat('x', 49))$$);
CALL pg_temp.refused('22', $$SELECT create_queue(repeat('é', 25))$$);
CALL pg_temp.refused('22', $$SELECT create_queue(repeat('x', 1000000))$$);
CALL pg_temp.refused('22', $$SELECT create_queue('two words')$$);
CALL pg_temp.refused('22', $$SELECT create_queue('a"b')$$);
CALL pg_temp.refused('22', $$SELECT create_queue('a$no')$$);
CALL pg_temp.refused('22', $$SELECT create_queue('a€')$$);
CALL pg_temp.refused('22', $$SELECT create_queue(E'a\u00A0b')$$);
CALL pg_temp.refused('22', $$SELECT create_message_type('a;b', 'n int')$$);
CALL pg_temp.refused('22', $$SELECT create_qtm('a b')$$);

-- Generated objects do not collide, even for the longest names.
SELECT create_message_type(repeat('t', 47) || n, 'n int not null') FROM generate_series(1, 2) n;
SELECT create_queue(repeat('q', 47) || n, ARRAY[repeat('t', 47) || n], 'visible',
	ordering => 'priority')
FROM generate_series(1, 2) n;
SELECT dbq.enq_qqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqq1(1, msg_id => 1);
SELECT dbq.enq_qqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqq2(2, msg_id => 2);
SELECT pg_temp.take(repeat('q', 47) || n) FROM generate_series(1, 2) n;

-- Nor do names that look like what PostgreSQL or the extension would generate.
SELECT create_message_type('t', 'n int'), create_message_type('_t', 'n int');
SELECT count(create_queue(name, '{t}', 'visible'))
FROM unnest('{a,_a,a_pkey,a_msg_no_idx,enq_a,t,order,x-y.z}'::text[]) name;
SELECT dbq.enq_a(1, msg_id => 1), dbq.enq_enq_a(2, msg_id => 2), dbq."enq_x-y.z"(3, msg_id => 3);
SELECT n FROM dbq."deq_x-y.z"();
SELECT count(drop_queue(name, force => true)) FROM queues;
SELECT count(drop_message_type(name)) FROM message_types WHERE name <> 'json';
SELECT count(*) FROM pg_depend WHERE refclassid = 'pg_namespace'::regclass
	AND refobjid IN ('dbq'::regnamespace, 'dbq_type'::regnamespace)
	AND classid <> 'pg_rewrite'::regclass;
