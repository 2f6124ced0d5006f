-- Whose rights a capture's condition and a backfill use.
\i test/sql/helpers.psql
SET quote_all_identifiers = off;

CREATE ROLE regress_owner;
CREATE ROLE regress_writer;
CREATE TABLE sales (id int PRIMARY KEY) PARTITION BY RANGE (id);
CREATE TABLE sales_1 PARTITION OF sales DEFAULT;
INSERT INTO sales VALUES (1), (2);
CREATE FUNCTION runs_as_owner(id int) RETURNS boolean LANGUAGE plpgsql IMMUTABLE
	AS $$ BEGIN RETURN current_user = 'regress_owner' AND current_setting('search_path') !~ 'public'; END $$;
CREATE FUNCTION climbs(id int) RETURNS boolean LANGUAGE plpgsql IMMUTABLE
	AS $$ BEGIN RETURN set_config('role', 'none', false) IS NOT NULL; END $$;
REVOKE EXECUTE ON FUNCTION runs_as_owner FROM PUBLIC;
ALTER TABLE sales OWNER TO regress_owner;
GRANT ALL ON sales, sales_1 TO regress_writer;
GRANT TRIGGER ON sales_1 TO regress_owner;
SELECT create_queue('q');
GRANT INSERT ON dbq.q TO regress_owner;

-- The condition runs as the table's owner, whoever defines it or writes the row.
CALL pg_temp.refused('42501',
	$$SELECT define('capture', 'sales', '{"source_table": "sales", "queue": "q", "condition": "runs_as_owner(id)"}')$$);
GRANT EXECUTE ON FUNCTION runs_as_owner TO regress_owner;
SET ROLE regress_owner;
SELECT define('capture', 'sales', '{"source_table": "sales", "queue": "q", "condition": "runs_as_owner(id)",
	"operations": ["insert", "delete", "truncate"]}');
SET ROLE regress_writer;
INSERT INTO sales VALUES (3);
DELETE FROM sales WHERE id = 3;
CALL backfill('sales');
CALL pg_temp.refused('42501', $$SELECT resume_capture('sales')$$);
CALL pg_temp.refused('42501', $$SELECT define('capture', 'sales', '{"condition": "true"}')$$);
CALL pg_temp.refused('42501', $$CREATE OR REPLACE TRIGGER _dbq_where_sales AFTER DELETE ON sales FOR EACH ROW
	WHEN (CASE WHEN false THEN true END) EXECUTE FUNCTION _keep_condition('sales')$$);
RESET ROLE;
CALL backfill('sales');
SELECT body ->> 'op', coalesce(body -> 'new', body -> 'old') FROM dequeue('q', 100);

-- A partition's owner cannot put a condition of its own in that one's place, nor can the owner of one in between.
CREATE TABLE sales_2 PARTITION OF sales FOR VALUES FROM (10) TO (20) PARTITION BY RANGE (id);
CREATE TABLE sales_3 PARTITION OF sales_2 DEFAULT;
ALTER TABLE sales_2 OWNER TO regress_writer;
ALTER TABLE sales_3 OWNER TO regress_writer;
SET ROLE regress_writer;
CREATE TRIGGER "A" AFTER DELETE ON sales_2 FOR EACH ROW WHEN (CASE WHEN false THEN false END)
EXECUTE FUNCTION _keep_condition('sales');
CREATE TRIGGER "B" AFTER DELETE ON sales_3 FOR EACH ROW WHEN (CASE WHEN false THEN false END)
EXECUTE FUNCTION _keep_condition('sales');
INSERT INTO sales VALUES (10);
RESET ROLE;
SELECT body ->> 'op', body -> 'new' FROM dequeue('q', 100);
DROP TABLE sales_2;
SELECT resume_capture('sales');

REVOKE EXECUTE ON FUNCTION runs_as_owner FROM regress_owner;
CALL pg_temp.refused('42501', 'INSERT INTO sales VALUES (3)');
SELECT problem FROM health WHERE entity ~ '^capture';
SELECT remedy FROM health WHERE entity ~ '^capture' \gexec
SELECT count(*) FROM health WHERE entity ~ '^capture';

SELECT define('capture', 'sales', '{"condition": "climbs(id)"}');
CALL pg_temp.refused('42501', 'INSERT INTO sales VALUES (3)', quietly => true);
SELECT define('capture', 'sales', '{"condition": null}');

-- Reading a constant runs the checks of the domains in it. They never get an administrator's rights.
CREATE FUNCTION is_read_by(role text) RETURNS boolean LANGUAGE plpgsql IMMUTABLE AS $$
BEGIN
	RETURN role = current_user AND (role <> 'regress_owner' OR set_config('application_name', 'changed', false) <> '');
END $$;
CREATE DOMAIN reader AS text CHECK (is_read_by(VALUE));
SET application_name = 'kept';
SELECT define('capture', 'sales', $${"condition": "id = cardinality('{regress_owner}'::reader[])"}$$);
SELECT set_option('capture', 'sales', 'skip_unchanged', true);
SELECT set_option('capture', 'sales', 'condition', $$id > cardinality('{regress_owner}'::public.reader[])$$);
SHOW application_name;
RESET application_name;
SELECT pg_get_triggerdef(oid) ~ 'old.id >' FROM pg_trigger WHERE tgname = '_dbq_where_sales';

-- Nor does a stranger borrow the owner's.
SET ROLE regress_writer;
CALL pg_temp.refused('23514',
	$$SELECT define('capture', 'sales', '{"condition": "id = cardinality(''{regress_owner}''::reader[])"}')$$);
RESET ROLE;

-- The owner must see the operators of a column's type, or others would be taken for them.
CREATE SCHEMA hidden;
CREATE TYPE hidden.mood AS ENUM ('calm');
ALTER TABLE sales ADD moods hidden.mood[];
CALL pg_temp.refused('42501', $$SELECT define('capture', 'sales', '{"condition": "moods IS NULL"}')$$);
ALTER TABLE sales DROP moods;
DROP TYPE hidden.mood;
DROP SCHEMA hidden;

-- An administrator's own rights still reach the partitions.
REVOKE TRIGGER ON sales_1 FROM regress_owner;
SELECT define('capture', 'sales', '{"condition": "id > 0"}');
SELECT define('capture', 'sales', '{"condition": null}');
DROP DOMAIN reader;
DROP FUNCTION is_read_by;

-- Policies that apply to the caller stop a backfill before it has sent anything.
ALTER TABLE sales ENABLE ROW LEVEL SECURITY;
CREATE POLICY first_only ON sales USING (id = 1);
SET ROLE regress_owner;
CALL backfill('sales');
ALTER TABLE sales FORCE ROW LEVEL SECURITY;
CALL backfill('sales');
ALTER TABLE sales DISABLE ROW LEVEL SECURITY;
REVOKE SELECT ON sales FROM regress_owner;
CALL backfill('sales');
RESET ROLE;
SELECT count(*) FROM dequeue('q', 100);

-- Each right that the owner lacks on the queue has a row, whose remedy mends it.
REVOKE INSERT ON dbq.q FROM regress_owner;
CALL backfill('sales');
CALL pg_temp.unguarded('ALTER TABLE dbq.q ENABLE ROW LEVEL SECURITY');
SELECT problem FROM health WHERE entity ~ '^capture';
SELECT remedy FROM health WHERE entity ~ '^capture' \gexec
SELECT count(*) FROM health WHERE entity ~ '^capture';

-- A role whose sessions fire no ordinary trigger matters if it can write the table.
ALTER ROLE regress_writer SET session_replication_role = replica;
SELECT problem FROM health WHERE entity ~ '^capture';
REVOKE ALL ON sales, sales_1 FROM regress_writer;
SELECT count(*) FROM health WHERE entity ~ '^capture';
GRANT INSERT ON sales_1 TO regress_writer;
SELECT remedy FROM health WHERE entity ~ '^capture' \gexec
SET ROLE regress_writer;
SELECT count(*) FROM health WHERE entity ~ '^capture';
RESET ROLE;

-- A foreign partition can change at its own server.
CREATE FOREIGN DATA WRAPPER nothing;
CREATE SERVER nowhere FOREIGN DATA WRAPPER nothing;
CREATE TABLE spread (id int) PARTITION BY LIST (id);
CREATE FOREIGN TABLE far PARTITION OF spread DEFAULT SERVER nowhere;
SELECT create_capture('spread', 'spread', 'q', '{delete,truncate}');
SELECT problem FROM health WHERE entity ~ '^capture';
SELECT remedy FROM health WHERE entity ~ '^capture' \gexec
SELECT count(*) FROM health WHERE entity ~ '^capture';

SELECT drop_queue('q', force => true);
DROP TABLE sales, spread;
DROP FOREIGN TABLE far;
DROP SERVER nowhere;
DROP FOREIGN DATA WRAPPER nothing;
DROP FUNCTION runs_as_owner, climbs;
DROP ROLE regress_owner, regress_writer;
