-- Transfer batches. The first byte picks the queue.
\ir types.psql
SELECT dbqueue.create_queue('relay', '{json,wide}', role => 'source');

-- The source has put a body's dates in ISO form. Any other is read as the target of a transfer does.
CREATE FUNCTION target(input bytea) RETURNS void LANGUAGE plpgsql SET datestyle = 'ISO, YMD' AS $$
DECLARE
	queue text := ('{packed,shown,relay}'::text[])[get_byte(input, 0) % 3 + 1];
	id CONSTANT uuid := '00000000-0000-0000-0000-000000000001';
BEGIN
	PERFORM dbqueue.accept_transfer(queue, id, NULL, 0, id, 9, substr(input, 2));
	PERFORM accepted();
	IF queue = 'relay' THEN
		PERFORM dbqueue.flush();
		PERFORM m::text FROM dbqueue.browse(queue) m;
	ELSE
		PERFORM check_messages(queue);
	END IF;
END $$;

CREATE FUNCTION counted(bytes bytea) RETURNS bytea
RETURN coalesce(int4send(length(bytes)) || bytes, int4send(-1));

CREATE FUNCTION string(value text) RETURNS bytea RETURN counted(convert_to(value, 'UTF8'));

CREATE FUNCTION header(kind bytea) RETURNS bytea
RETURN kind || int2send('0') || int8send(1) || int8send(7) || int4send(0) || int4send(0) ||
	int8send(0) || timestamptz_send('-infinity') || timestamptz_send('2999-01-01') ||
	string('a.b') || string('app') || string('a:b:c') || string('d:e:f') || string('{"h": 1}');

DO $$
DECLARE
	start CONSTANT bytea := '\x0100000001';
	field record;
	described bytea;
	value bytea;
BEGIN
	INSERT INTO seed VALUES
		('\x00' || start || 'T' || string('json') || int2send('0') || header('B') || string('[1]'));
	FOR field IN
		SELECT s.*, a.atttypid, a.atttypmod, t.typsend
		FROM sample s
		JOIN pg_attribute a ON a.attrelid = 'dbq.shown'::regclass AND a.attname = s.name
		JOIN pg_type t ON t.oid = a.atttypid
	LOOP
		PERFORM dbqueue.enqueue('shown', jsonb_build_object('n', 1, field.name, field.json));
		PERFORM dbqueue.flush();
		EXECUTE format('SELECT %s(%I) FROM dbq.shown', field.typsend, field.name) INTO value;
		PERFORM dbqueue.dequeue('shown');

		described := 'T' || string('wide') || int2send('3') ||
			string('n') || oidsend('integer'::regtype) || int4send(-1) ||
			string(field.name) || oidsend(field.atttypid) || int4send(field.atttypmod) ||
			string('unknown') || oidsend('text'::regtype) || int4send(-1);
		INSERT INTO seed
		SELECT set_byte('\x00', 0, queue) || start || described || message
		FROM generate_series(0, 2) queue, unnest(ARRAY[
			header('F') || counted(int4send(1)) || counted(value) || counted(NULL),
			header('B') || string(jsonb_build_object('n', 1, field.name, field.json, 'unknown', NULL)::text)
		]) message;
	END LOOP;
END $$;
