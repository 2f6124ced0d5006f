-- Pollers, driven by poll().
\i test/sql/helpers.psql
SET row_security = on;

CREATE TEMP VIEW bodies AS SELECT body FROM dequeue('q', 100);
CREATE TEMP VIEW status AS SELECT state, delivered, last_error FROM services WHERE name = 'p';
CREATE TABLE jobs (id int PRIMARY KEY, state char(1) DEFAULT 'N');
INSERT INTO jobs SELECT generate_series(10, 1, -1);
SELECT create_queue('q');
SELECT create_poller('p', 'jobs', 'q', status_column => 'state', unread_value => 'N', read_value => 'R',
	order_by => '{id}', max_transaction_size => 4, max_raise_size => 2, qtm => NULL, subject => 'jobs');

BEGIN;
SELECT poll('p');
ROLLBACK;
SELECT poll('p') FROM generate_series(1, 4);
SELECT msg_subject, body FROM dequeue('q', 100);
SELECT state, count(*) FROM jobs GROUP BY 1;
SELECT name, kind, qtm, source, target, state, backlog, delivered FROM services;

SELECT set_option('poller', 'p', 'max_raise_size', 1), set_option('poller', 'p', 'order_by', ARRAY['id DESC']);
UPDATE jobs SET state = 'N' WHERE id <= 3;
SELECT pause('p');
SELECT poll('p');
SELECT resume('p');

-- It takes what the queue has room for.
SELECT set_option('queue', 'q', 'capacity', 2);
SELECT poll('p');
CALL pg_temp.refused('53400', $$SELECT poll('p')$$);
TABLE bodies;
SELECT set_option('queue', 'q', 'capacity', NULL::int);

-- A row that stays unread would be taken again.
CREATE FUNCTION keep() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RETURN OLD; END';
CREATE TRIGGER keep BEFORE UPDATE ON jobs FOR EACH ROW EXECUTE FUNCTION keep();
CALL pg_temp.refused('09000', $$SELECT poll('p')$$);
DROP FUNCTION keep CASCADE;
TABLE bodies;

-- poll() has its caller's rights, and neither bypasses policies nor works under them.
CREATE ROLE regress_node;
SET ROLE regress_node;
CALL pg_temp.refused('42501', $$SELECT poll('p')$$);
CALL pg_temp.refused('42501', $$SELECT create_poller('mine', 'jobs', 'q', 'delete')$$, true);
RESET ROLE;
GRANT INSERT ON dbq.q TO regress_node;
SET ROLE regress_node;
CALL pg_temp.refused('42501', $$SELECT poll('p')$$);
RESET ROLE;
GRANT SELECT, UPDATE ON jobs TO regress_node;
ALTER TABLE jobs ENABLE ROW LEVEL SECURITY;
SET ROLE regress_node;
CALL pg_temp.refused('42501', $$SELECT poll('p')$$);
RESET ROLE;
ALTER TABLE jobs DISABLE ROW LEVEL SECURITY;

CREATE SCHEMA lookalike;
GRANT USAGE ON SCHEMA lookalike TO regress_node;
CREATE FUNCTION lookalike.never(bpchar, bpchar) RETURNS bool RETURN false;
CREATE OPERATOR lookalike.= (leftarg = bpchar, rightarg = bpchar, function = lookalike.never);
SET ROLE regress_node;
CREATE TEMP TABLE jobs (id int);
SET search_path = lookalike, pg_catalog;
SELECT dbqueue.poll('p');
SET search_path = public, dbqueue;
DROP TABLE pg_temp.jobs;
RESET ROLE;
TABLE bodies;

CALL pg_temp.refused('42704', $$SELECT poll('nobody')$$);
CALL pg_temp.refused('42710', $$SELECT create_poller('p', 'jobs', 'q', 'delete')$$);
CALL pg_temp.refused('42809', $$SELECT create_poller('x', 'dbq.q', 'q', 'delete')$$);
CALL pg_temp.refused('22', $$SELECT create_poller('x', 'jobs', 'q')$$);
CALL pg_temp.refused('22P02', $$SELECT create_poller('x', 'jobs', 'q', 'logical_delete', 'id', '1', 'two')$$, true);
CALL pg_temp.refused('22', $$SELECT set_option('poller', 'p', 'strategy', 'guess'::text)$$);
CALL pg_temp.refused('22', $$SELECT set_option('poller', 'p', 'read_value', 'N'::text)$$);
CALL pg_temp.refused('42703', $$SELECT set_option('poller', 'p', 'order_by', ARRAY['id; SELECT 1'])$$);
CALL pg_temp.refused('22', $$SELECT set_option('poller', 'p', 'polling_interval', interval '0')$$);
CALL pg_temp.refused('22', $$SELECT set_option('poller', 'p', 'max_transaction_size', 0)$$);
CALL pg_temp.refused('54000', $$SELECT set_option('poller', 'p', 'max_transaction_size', 100001)$$);
CALL pg_temp.refused('2BP01', $$SELECT drop_queue('q')$$);
SELECT drop_service('p');

-- Partitions repeat each other's ctids. An array is cut short to fit a message.
CREATE TABLE parts (n int, "Note" text) PARTITION BY LIST (n);
CREATE TABLE parts_1 PARTITION OF parts FOR VALUES IN (1);
CREATE TABLE parts_2 PARTITION OF parts DEFAULT;
INSERT INTO parts SELECT n, repeat('x', CASE n WHEN 2 THEN 2000 ELSE 400 END) FROM generate_series(1, 5) n;
SELECT create_poller('p', 'parts', 'q', 'delete', order_by => '{n}', max_transaction_size => 3,
	max_raise_size => 3, qtm => NULL);
SET dbqueue.max_message_size = 1024;
SELECT poll('p');
RESET dbqueue.max_message_size;
SELECT jsonb_path_query_array(body, '$.n') FROM bodies;
SELECT n FROM parts ORDER BY n;
SELECT drop_service('p');

-- A row that does not fit is named and stays unread, and the others go on.
SELECT create_message_type('sale', 'id int, item varchar(5) not null');
SELECT create_queue('sales', '{sale}', 'visible');
CREATE TABLE sales (id int PRIMARY KEY, item text, sent timestamptz);
INSERT INTO sales VALUES (1, NULL), (2, 'too long'), (3, 'lamp');
SELECT create_poller('p', 'sales', 'sales', status_column => 'sent', read_value => 'now',
	order_by => '{id}', max_transaction_size => 1, qtm => NULL);
CALL pg_temp.refused('22', $$SELECT set_option('poller', 'p', 'max_raise_size', 2)$$);
SELECT poll('p');
TABLE status;
SELECT severity, problem FROM health WHERE entity = 'poller p';
SET ROLE regress_node;
SELECT state, last_error FROM services;
RESET ROLE;
UPDATE sales SET item = 'fixed' WHERE sent IS NULL;
SELECT poll('p'), poll('p');
TABLE status;
SELECT id, item FROM dbq.sales ORDER BY msg_no;

-- Reading a status value runs the checks of the domains in it. They never get an administrator's rights.
CREATE DOMAIN reader AS text CHECK (VALUE = current_user);
CREATE TABLE marked (id int PRIMARY KEY, readers reader[]);
SELECT create_queue('marks');
ALTER TABLE dbq.marks OWNER TO regress_node;
GRANT SELECT, UPDATE ON marked TO regress_node;
SELECT create_poller('marks', 'marked', 'marks', status_column => 'readers', read_value => '{regress_node}', qtm => NULL);

-- poll() has its caller's rights, so the owner need not reach the table.
CREATE SCHEMA closed;
ALTER TABLE marked SET SCHEMA closed;
SELECT create_poller('closed', 'closed.marked', 'marks', strategy => 'logical_delete', status_column => 'readers', read_value => '{}', qtm => NULL);
SELECT poll('closed');
SELECT drop_queue('marks', force => true);
DROP TABLE closed.marked;
DROP SCHEMA closed;
DROP DOMAIN reader;

SELECT drop_queue('q'), drop_queue('sales', force => true), drop_message_type('sale');
DROP TABLE jobs, parts, sales;
DROP OPERATOR lookalike.= (bpchar, bpchar);
DROP FUNCTION lookalike.never;
DROP SCHEMA lookalike;
DROP ROLE regress_node;
