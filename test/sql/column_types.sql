-- Every built-in type works as a field, from a plain literal and through JSON.
\i test/sql/helpers.psql
-- The samples are written for these.
SET standard_conforming_strings = on;
SET array_nulls = on;
SET extra_float_digits = 1;
SET bytea_output = hex;

CREATE TEMP TABLE sample (type text, literal text);
INSERT INTO sample VALUES
	('smallint', '7'), ('integer', '-2147483648'), ('bigint', '9223372036854775807'),
	('real', '1.1'), ('real', $$'NaN'$$), ('double precision', '0.30000000000000004'),
	('double precision', $$'-Infinity'$$), ('numeric', '1.500'), ('numeric(4,1)', '2'),
	('money', '12.34'), ('boolean', 'true'), ('oid', '42'), ('text', $$'é"\'$$), ('text', $$''$$),
	('varchar(3)', $$'abc'$$), ('char(3)', $$'a'$$), ('"char"', $$'x'$$), ('name', $$'n'$$),
	('bytea', $$'\x00ff'$$), ('bit(3)', $$B'101'$$), ('varbit', $$'10'$$), ('date', $$'infinity'$$),
	('date', $$'0044-03-15 BC'$$), ('time(0)', $$'12:00:00.6'$$), ('timetz', $$'12:00+05:30'$$),
	('timestamp', $$'2020-01-02 03:04:05.678901'$$), ('timestamptz', $$'2020-01-02 03:04+09'$$),
	('interval', $$'-1 month 2 days -3 s'$$), ('uuid', $$'a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11'$$),
	('json', $$'{"a": [1]}'$$), ('json', $$'"text"'$$), ('jsonb', $$'[1, "a"]'$$),
	('jsonb', $$'"1"'$$), ('jsonpath', $$'$.a'$$), ('inet', $$'192.0.2.1/24'$$),
	('cidr', $$'192.0.2.0/24'$$), ('macaddr', $$'08:00:2b:01:02:03'$$),
	('macaddr8', $$'08:00:2b:01:02:03:04:05'$$), ('point', $$'(1,2)'$$), ('line', $$'{1,2,3}'$$),
	('lseg', $$'[(0,0),(1,1)]'$$), ('box', $$'(1,1),(0,0)'$$), ('path', $$'[(0,0),(1,1)]'$$),
	('polygon', $$'((0,0),(1,1),(1,0))'$$), ('circle', $$'<(0,0),1>'$$), ('tsvector', $$'a:1 b'$$),
	('tsquery', $$'a & b'$$), ('pg_lsn', $$'1/2'$$), ('tid', $$'(1,2)'$$), ('xid', $$'5'$$),
	('xid8', $$'5'$$), ('cid', $$'5'$$), ('pg_snapshot', $$'1:3:2'$$),
	('txid_snapshot', $$'1:3:2'$$),
	('refcursor', $$'c'$$), ('int2vector', $$'1 2'$$), ('oidvector', $$'1 2'$$),
	('int4range', $$'[1,3)'$$), ('int8range', $$'empty'$$), ('numrange', $$'(1.5,)'$$),
	('daterange', $$'[2020-01-02,2020-03-04)'$$), ('tsrange', $$'[2020-01-02,)'$$),
	('tstzrange', $$'[2020-01-02 00:00+09,)'$$), ('int4multirange', $$'{[1,2),[4,5)}'$$),
	('datemultirange', $$'{[2020-01-02,)}'$$), ('smallint[]', 'ARRAY[1, 2]'),
	('smallint[]', $$'{1,NULL}'$$), ('integer[]', $$'{{1,2},{3,4}}'$$), ('text[]', $$'{}'$$),
	('text[]', $$'{"a,b","NULL",NULL}'$$), ('varchar(2)[]', $$ARRAY['ab']$$),
	('real[]', 'ARRAY[1.5]'), ('numeric(3,1)[]', $$'{1.25}'$$), ('jsonb[]', $$'{"{\"a\": 1}",2}'$$),
	('box[]', $$'{(1,1),(0,0);(2,2),(1,1)}'$$), ('bytea[]', $$'{"\\x00"}'$$),
	('int2vector[]', $$'{"1 2",3,"",NULL}'$$), ('oidvector[]', $$'{{"1 2"},{"3 4"}}'$$);

CREATE FUNCTION pg_temp.plain_json(value anyelement) RETURNS text LANGUAGE sql
SET datestyle = 'ISO' SET intervalstyle = 'postgres' AS 'SELECT to_jsonb(value)::text';

-- Lists the paths by which the value does not arrive as it would in a table's column.
CREATE FUNCTION pg_temp.faults(type text, literal text) RETURNS SETOF text LANGUAGE plpgsql AS $$
DECLARE
	wanted text;
	got text;
	path text;
BEGIN
	EXECUTE format('CREATE TEMP TABLE reference (v %s)', type);
	EXECUTE format('INSERT INTO reference VALUES (%s) RETURNING v::text', literal) INTO wanted;
	PERFORM create_message_type('one', 'v ' || type);
	PERFORM create_queue('shown', '{one}', 'visible'), create_queue('packed', '{one}');
	EXECUTE format('SELECT dbq.enq_shown(%s, msg_subject => %L)', literal, 'literal');
	PERFORM flush();
	RETURN QUERY SELECT format('the body is %s', body) FROM browse('shown'), reference r
		WHERE body::text <> pg_temp.plain_json(r);
	PERFORM enqueue('shown', body, subject => 'visible'), enqueue('packed', body)
	FROM browse('shown');
	PERFORM flush();
	PERFORM enqueue('shown', body, subject => 'packaged') FROM dequeue('packed');
	PERFORM flush();
	FOREACH path IN ARRAY '{literal,visible,packaged}'::text[] LOOP
		EXECUTE 'SELECT v::text FROM dbq.deq_shown(subject => $1)' INTO got USING path;
		IF got IS DISTINCT FROM wanted THEN
			RETURN NEXT format('%s gives %L', path, got);
		END IF;
	END LOOP;
	RAISE SQLSTATE 'UNDO0';
EXCEPTION
	WHEN SQLSTATE 'UNDO0' THEN RETURN;
	WHEN OTHERS THEN RETURN NEXT SQLERRM;
END $$;
SELECT count(*) FROM sample;
SELECT * FROM sample, pg_temp.faults(type, literal);

-- A body means the same to a reader with other settings.
SELECT create_message_type('moment', 'day date, span interval, ratio float8, days daterange');
SELECT create_queue('shown', '{moment}', 'visible'), create_queue('packed', '{moment}');
SET datestyle = 'SQL, DMY';
SET intervalstyle = 'sql_standard';
SET extra_float_digits = -5;
SELECT dbq.enq_shown('02/01/2020', '-1 day -2 h', 0.30000000000000004, '[02/01/2020,)',
	msg_id => 1);
SELECT enqueue('packed', body, id => 1) FROM dequeue('shown');
SET datestyle = 'ISO, MDY';
SET intervalstyle = 'postgres';
SET extra_float_digits = 1;
SELECT (jsonb_populate_record(NULL::dbq_type.moment, body)).* FROM dequeue('packed');

-- So does a packaged body, whose times are stored as the sender's session read them.
SELECT add_message_column('moment', 'at timestamptz[]');
SET datestyle = 'ISO, DMY';
SET timezone = 'Asia/Tokyo';
SELECT enqueue('packed', '{"day": "02/01/03", "days": "[31/01/2020,)", "ratio": 1.50, "span": null,
	"at": ["2020-01-01 09:00", null]}', id => 1);
SET datestyle = 'ISO, MDY';
SET timezone = 'UTC';
SELECT body, (jsonb_populate_record(NULL::dbq_type.moment, body)).* FROM dequeue('packed');

-- A typed call refuses a value that a body could not carry.
SELECT create_message_type('document', 'main jsonb not null, raw json, raws json[]');
SELECT create_queue('documents', '{document}', 'visible');
CALL pg_temp.refused('22004', $$SELECT dbq.enq_documents('null')$$);
CALL pg_temp.refused('22P05', $$SELECT dbq.enq_documents('1', '"\u0000"')$$);
CALL pg_temp.refused('22003', $$SELECT dbq.enq_documents('1', raws => '{1e999999}')$$);

SELECT drop_queue('documents'), drop_message_type('document');
SELECT drop_queue('shown'), drop_queue('packed'), drop_message_type('moment');
