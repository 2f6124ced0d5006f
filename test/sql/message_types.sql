-- Defining and dropping message types.
\i test/sql/helpers.psql

SELECT create_message_type('TakeOrder',
	'name text not null, "Unit Price" numeric(8,2), tags text[]');
SELECT attname, format_type(atttypid, atttypmod) FROM pg_attribute
WHERE attrelid = 'dbq_type.takeorder'::regclass ORDER BY attnum;
SELECT name, columns, queues FROM message_types ORDER BY name;
CALL pg_temp.refused('42710', $$SELECT create_message_type('takeorder', 'n int')$$);
CALL pg_temp.refused('42710', $$SELECT create_message_type('json', 'n int')$$);
SELECT create_message_type('takeorder', 'n int', if_not_exists => true);

-- The list holds columns of built-in types, and nothing else.
CALL pg_temp.refused('22', $$SELECT create_message_type('bad', NULL)$$);
CALL pg_temp.refused('22', $$SELECT create_message_type('bad', '')$$);
CALL pg_temp.refused('22', $$SELECT create_message_type('bad', 'n')$$);
CALL pg_temp.refused('22', $$SELECT create_message_type('bad', 'n int, n text')$$);
CALL pg_temp.refused('22', $$SELECT create_message_type('bad', 'msg_extra int')$$);
CALL pg_temp.refused('22', $$SELECT create_message_type('bad', 'xmin int')$$);
CALL pg_temp.refused('22', $$SELECT create_message_type('bad', 'n int default 1')$$);
CALL pg_temp.refused('22', $$SELECT create_message_type('bad', 'n int, primary key (n)')$$);
CALL pg_temp.refused('22',
	$$SELECT create_message_type('bad', 'n int); CREATE TABLE extra (n int')$$);
CALL pg_temp.refused('22', $$SELECT create_message_type('bad', 'n int) --')$$);
CALL pg_temp.refused('22', $$SELECT create_message_type('bad', 'r record')$$);
CALL pg_temp.refused('22', $$SELECT create_message_type('bad', 'r regclass')$$);
CALL pg_temp.refused('42704', $$SELECT create_message_type('bad', 'n no_such_type')$$);
CREATE DOMAIN public.positive AS int CHECK (VALUE > 0);
CALL pg_temp.refused('22', $$SELECT create_message_type('bad', 'n public.positive')$$);
CALL pg_temp.refused('22', $$SELECT create_message_type('bad', 'n public.positive[]')$$);
DROP DOMAIN positive;

CALL pg_temp.refused('22', $$SELECT add_message_column('takeorder', 'n int not null')$$);
CALL pg_temp.refused('22', $$SELECT add_message_column('takeorder', 'a int, b int')$$);
CALL pg_temp.refused('22', $$SELECT add_message_column('takeorder', 'msg_n int')$$);
CALL pg_temp.refused('42710', $$SELECT add_message_column('takeorder', 'name text')$$);
SELECT add_message_column('takeorder', 'name text', if_not_exists => true);
CALL pg_temp.refused('42704', $$SELECT add_message_column('missing', 'n int')$$);
CALL pg_temp.refused('42809', $$SELECT add_message_column('json', 'n int')$$);

SELECT create_queue('orders', '{takeorder}');
CALL pg_temp.refused('2BP01', $$SELECT drop_message_type('takeorder')$$);
SELECT drop_queue('orders');
SELECT drop_message_type('TAKEORDER');
CALL pg_temp.refused('42704', $$SELECT drop_message_type('takeorder')$$);
SELECT drop_message_type('takeorder', if_exists => true);
CALL pg_temp.refused('42809', $$SELECT drop_message_type('json')$$);

-- With force, the queues that need the type go too.
SELECT create_message_type('note', 'n int');
SELECT create_queue('notes', '{note}', 'visible');
SELECT drop_message_type('note', force => true);
SELECT count(*) FROM queues;
SELECT name FROM message_types;
