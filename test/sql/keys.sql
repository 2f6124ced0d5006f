-- Keys and limits, as far as one session can see them.
\i test/sql/helpers.psql
SET quote_all_identifiers = off;

-- Leases all that it can. With one place for each key, that is the head of each, and all that have no key.
CREATE FUNCTION pg_temp.heads(queue text, subject text = NULL) RETURNS jsonb LANGUAGE sql AS $$
	SELECT coalesce(jsonb_agg(msg_id ORDER BY msg_no), '[]') FROM dbqueue.receive(queue, 1000, '1 h', subject => subject)
$$;

-- Enqueues a message for each element, as the field k of its body. Their ids count from 1.
CREATE PROCEDURE pg_temp.put_keys(queue text, keys jsonb) LANGUAGE sql AS $$
	SELECT count(dbqueue.enqueue(queue, jsonb_build_object('k', k), id => n))
	FROM jsonb_array_elements(keys) WITH ORDINALITY e (k, n)
$$;

-- The ids that go out from a new queue with that key, whose index is made by the engine or, later, by SQL.
CREATE FUNCTION pg_temp.heads_by(key text, options jsonb, fill text, key_comes_last boolean) RETURNS jsonb
LANGUAGE plpgsql AS $$
DECLARE
	heads jsonb;
BEGIN
	PERFORM dbqueue.define('queue', 'trial', options || jsonb_build_object('key', CASE WHEN NOT key_comes_last THEN key END));
	EXECUTE fill;
	PERFORM dbqueue.flush();
	PERFORM dbqueue.set_option('queue', 'trial', 'key', key);
	heads := pg_temp.heads('trial');
	PERFORM dbqueue.drop_queue('trial', force => true);
	RETURN heads;
END $$;

-- Each path, in both layouts. Message 1 differs from one other message in each place where a key can be.
SELECT create_message_type('sale', 'shop text, till int, total numeric, card uuid, paid boolean, note jsonb, day date');
CREATE TEMP TABLE fill (statement) AS VALUES ($$
	SELECT count(dbqueue.enqueue('trial', jsonb_build_object(
			'shop', CASE n WHEN 3 THEN 'b' ELSE 'a' END, 'till', (n = 4)::int,
			'total', CASE n WHEN 5 THEN 70 WHEN 6 THEN 7.00 ELSE 7 END,
			'card', md5((n = 6)::text)::uuid, 'paid', n = 7, 'note', jsonb_build_object('by', jsonb_build_object('who', n = 8))),
		'sale', subject => CASE n WHEN 2 THEN 'b' ELSE 'a' END, id => CASE n WHEN 11 THEN 1 ELSE n END,
		headers => jsonb_build_object('tenant', n = 9, 'trace', jsonb_build_object('root', n = 10))))
	FROM generate_series(1, 11) n
$$);
SELECT layout, key, pg_temp.heads_by(key, options, statement, false), pg_temp.heads_by(key, options, statement, true)
FROM fill, unnest('{packaged,visible}'::text[]) layout,
	jsonb_build_object('layout', layout, 'message_types', '["sale"]'::jsonb) options,
	unnest('{queue, id, subject, body.shop, body.till, body.total, body.card, body.paid, body.note.by.who,
		headers.tenant, headers.trace.root, headers.missing, sender, origin}'::text[]) WITH ORDINALITY k (key, position)
WHERE (layout, key) <> ('visible', 'body.note.by.who')
ORDER BY layout, position;

-- Keys compare as text, and numbers lose their trailing fractional zeros.
SELECT label, pg_temp.heads_by('body.k', '{}', statement, false), pg_temp.heads_by('body.k', '{}', statement, true)
FROM (VALUES
	('numbers', '[7, 7.0, "7", 7.000, "07", "7.0", 70, 7.50, "7.5", 7e1, 0, 0.0, -0]'),
	('case and spaces', '["a", "A", "a ", "a", "", "", "é", "É"]'),
	('booleans', '[true, "true", false, "True"]'),
	('null', '[null, null, "null", "null"]'),
	('objects', '[{"a": 1, "b": 2}, {"b": 2, "a": 1}, {"a": 1}, [1, 2], [1, 2], [2, 1], {}, {}, []]'),
	('a megabyte', (SELECT jsonb_build_array(k || 'a', k || 'b', k || 'a', 'a' || k)::text
					FROM (SELECT string_agg(md5(n::text), '') FROM generate_series(1, 32768) n) s (k)))) c (label, keys),
	format('CALL pg_temp.put_keys(''trial'', %L)', keys) statement;

-- A body without the field, or that is no object, has no key.
SELECT pg_temp.heads_by('body.k.j', '{}', $$
	SELECT count(dbqueue.enqueue('trial', body, id => n))
	FROM jsonb_array_elements('[{}, {}, 1, 1, ["k"], ["k"], {"k": 1}, {"k": 1}, null, null, {"k": {"j": 1}}, {"k": {"j": 1}}]')
		WITH ORDINALITY e (body, n) $$, key_comes_last)
FROM unnest('{f,t}'::boolean[]) key_comes_last;

-- Keys take turns, and the messages without one share a turn. Which key is first is not promised.
SELECT define('queue', 'q', '{"key": "subject"}');
CALL pg_temp.put('q', 1, 20, 'a');
CALL pg_temp.put('q', 21, 22, 'b');
CALL pg_temp.put('q', 31, 40);
CALL pg_temp.put('q', 41, 41, 'c');
CREATE TEMP TABLE taken (turn serial, id bigint);
DO $$
BEGIN
	FOR n IN 1..7 LOOP
		INSERT INTO taken (id) SELECT msg_id FROM dequeue('q');
		COMMIT;
	END LOOP;
END $$;
SELECT array_agg(id ORDER BY id) FROM taken GROUP BY turn > 4 ORDER BY turn > 4;

-- A batch goes round again where it may: a dequeue for all of a key, a lease for the key's places.
SELECT purge('q');
CALL pg_temp.put('q', 1, 9, 'a');
CALL pg_temp.put('q', 11, 19, 'b');
CALL pg_temp.put('q', 21, 21, 'c');
SELECT array_agg(msg_id ORDER BY ordinality > 3, msg_id) FROM dequeue('q', 5) WITH ORDINALITY;
SELECT pg_temp.heads('q');
SELECT pg_temp.heads('q'), pg_temp.take('q');
SELECT set_option('queue', 'q', 'key_concurrency', 3);
SELECT pg_temp.heads('q');
SELECT define('queue', 'q', '{"key_concurrency": null, "concurrency": 8}');
SELECT pg_temp.heads('q');
SELECT define('queue', 'q', '{"key_concurrency": 1, "concurrency": null}');
SELECT pg_temp.heads('q'), purge('q');

-- A transaction that dequeues takes one place for each key, and one for each message without a key.
SELECT set_option('queue', 'q', 'concurrency', 2);
CALL pg_temp.put('q', 1, 5, 'a');
SELECT pg_temp.take('q');
CALL pg_temp.put('q', 1, 5);
BEGIN;
SELECT pg_temp.take('q');
SELECT pg_temp.take('q'), pg_temp.heads('q');
COMMIT;
SELECT pg_temp.take('q');
SELECT purge('q'), define('queue', 'q', '{"concurrency": null}');

-- A filter that matches a key's second message but not its head gets nothing of that key.
SELECT define('queue', 'f', '{"key": "body.k"}');
SELECT count(enqueue('f', jsonb_build_object('k', k), subject => subject, id => id))
FROM (VALUES (1, 'x', 'other'), (2, 'x', 'mine'), (3, 'y', 'mine'), (4, 'y', 'other'), (5, 'y', 'mine')) m (id, k, subject);
SELECT pg_temp.take('f', id => 2), pg_temp.heads('f', 'none');
SELECT array_agg(msg_id) FROM dequeue('f', 10, subject => 'mine');
SELECT array_agg(msg_id ORDER BY msg_id) FROM dequeue('f', 10, subject => 'other');
SELECT pg_temp.heads('f', 'mine');

-- A delayed message holds up nothing. One that has been leased stays at the head.
CALL pg_temp.put('q', 1, 1, 'a', delay => '1 h');
CALL pg_temp.put('q', 2, 3, 'a');
SELECT msg_id, nack('q', receipt, delay => '1 h') FROM receive('q', 10);
SELECT pg_temp.take('q');
SELECT discard('q', msg_no) FROM dbq.q WHERE msg_id = 2;
SELECT pg_temp.take('q');
SELECT purge('q');

-- A lease that has run out is extended only into a free place.
SELECT define('queue', 'narrow', '{"concurrency": 1}');
CALL pg_temp.put('narrow', 1, 2);
SELECT receipt AS late FROM receive('narrow', lease => '1 ms') \gset
CALL pg_temp.await($$(SELECT bool_and(msg_due < clock_timestamp()) FROM dbq.narrow)$$);
SELECT receipt AS running FROM receive('narrow', lease => '1 h', id => 2) \gset
SELECT extend_lease('narrow', :'late', '1 h');
SELECT extend_lease('narrow', :'running', '2 h');
SELECT ack('narrow', :'running');
SELECT extend_lease('narrow', :'late', '1 h');

-- A rate counts what is rolled back.
SELECT define('queue', 'slow', '{"rate": "1/24 h"}'), define('queue', 'paced', '{"key": "subject", "key_rate": "1/24 h"}');
CALL pg_temp.put('slow', 1, 3);
CALL pg_temp.put('paced', 1, 3, 'a');
BEGIN;
SELECT pg_temp.take('slow'), pg_temp.take('paced');
ROLLBACK;
CALL pg_temp.put('paced', 4, 5, 'b');
CALL pg_temp.put('paced', 6, 7);
SELECT pg_temp.take('slow'), pg_temp.heads('paced');

-- The indexes that SQL builds serve as the engine's own do. Key a is on a lease, b in backoff, c waits,
-- d has been given back, and e has only a delayed message before its second.
SELECT set_option('queue', 'q', 'concurrency', 3);
CALL pg_temp.put('q', 1, 2, 'a');
CALL pg_temp.put('q', 3, 4, 'b');
CALL pg_temp.put('q', 5, 6, 'c');
CALL pg_temp.put('q', 7, 8, 'd');
CALL pg_temp.put('q', 9, 9, 'e', delay => '1 h');
CALL pg_temp.put('q', 10, 10, 'e');
SELECT receipt AS held FROM receive('q', lease => '1 h', subject => 'a') \gset
SELECT nack('q', receipt, delay => '1 h') FROM receive('q', subject => 'b');
SELECT nack('q', receipt, delay => '0') FROM receive('q', subject => 'd');
CREATE FUNCTION pg_temp.on_offer(OUT by_key jsonb, OUT places int) LANGUAGE plpgsql AS $$
BEGIN
	FOR subject IN ascii('a')..ascii('e') LOOP
		BEGIN
			by_key := coalesce(by_key, '[]') || pg_temp.take('q', subject => chr(subject));
			RAISE no_data_found;
		EXCEPTION WHEN no_data_found THEN
		END;
	END LOOP;
	places := jsonb_array_length(pg_temp.heads('q'));
	RAISE no_data_found;
EXCEPTION WHEN no_data_found THEN
END $$;
SELECT pg_temp.on_offer();
REINDEX TABLE dbq.q;
SELECT pg_temp.on_offer();
REINDEX TABLE CONCURRENTLY dbq.q;
SELECT pg_temp.on_offer();
VACUUM FULL dbq.q;
SELECT pg_temp.on_offer();
BEGIN;
TRUNCATE dbq.q;
SELECT pg_temp.on_offer();
ROLLBACK;
SELECT pg_temp.on_offer();
SELECT ack('q', :'held');
SELECT pg_temp.on_offer();
TRUNCATE dbq.q;
CALL pg_temp.put('q', 11, 12, 'b');
SELECT pg_temp.on_offer();

-- What is refused, and the forms that are accepted.
CREATE FUNCTION pg_temp.outcome(queue text, option text, value text) RETURNS text LANGUAGE plpgsql AS $$
BEGIN
	PERFORM dbqueue.set_option('queue', queue, option, value);
	RETURN (SELECT to_jsonb(o) ->> option FROM dbqueue.queue_options o WHERE name = queue);
EXCEPTION WHEN invalid_parameter_value THEN
	RETURN 'refused';
END $$;
CALL pg_temp.refused('22023', $$SELECT set_option('queue', 'q', 'key', 'customer'::text)$$);
SELECT left(key, 20), pg_temp.outcome('q', 'key', key)
FROM unnest(ARRAY['', 'body', 'body.', 'body..a', 'body.a.', 'headers', 'header.a', 'subject.a', 'queue.a', 'Subject',
	' id', 'msg_id', 'priority', 'body.' || repeat('k', 1020), 'body.it''s "odd" %s', 'headers.É', NULL]) key;
CALL pg_temp.refused('22023', $$SELECT define('queue', 'q', '{"rate": "fast"}')$$);
CALL pg_temp.refused('22023', $$SELECT define('queue', 'q', '{"key_rate": 5}')$$);
SELECT rate, pg_temp.outcome('q', 'rate', rate), pg_temp.outcome('q', 'key_rate', rate)
FROM unnest(ARRAY['', '5', '5/', '/s', '0/s', '-1/s', '1.5/s', '2147483648/s', '5/10', '5/0 s', '5/-1 s', '5/0.9 ms',
	'5/25 h', '5/month', '5/s/s', '5/parsec', '5/infinity',
	'5/s', '5/min', '5/h', '5/day', '5/1 ms', '5 / 10 s', '5/60 s', '5/00:02:00', '2147483647/s', NULL]) rate;
CALL pg_temp.refused('22023', $$SELECT set_option('queue', 'q', 'rate', '5/1 s' || repeat(' ', 200) || '1 h')$$);
CALL pg_temp.refused('22023', $$SELECT define('queue', 'q', '{"concurrency": 0}')$$);
CALL pg_temp.refused('22023', $$SELECT define('queue', 'q', '{"key_concurrency": "many"}')$$);
SELECT value, pg_temp.outcome('q', 'concurrency', value), pg_temp.outcome('q', 'key_concurrency', value)
FROM unnest(ARRAY['0', '-1', '1.5', '', '2147483648', '2147483647', NULL, '1']) value;

-- A field must be one of a type's, and in a visible queue a column of a simple type.
SELECT define('queue', 'packed', '{"message_types": ["sale"], "key": "body.shop"}');
SELECT define('queue', 'seen', '{"message_types": ["sale"], "layout": "visible"}');
CALL pg_temp.refused('22023', $$SELECT define('queue', 'packed', '{"key": "body.Shop"}')$$);
CALL pg_temp.refused('22023', $$SELECT define('queue', 'packed', '{"key": "body.shop.name"}')$$);
CALL pg_temp.refused('22023', $$SELECT define('queue', 'seen', '{"key": "body.day"}')$$);
CALL pg_temp.refused('22023', $$SELECT define('queue', 'seen', '{"key": "body.note.by"}')$$);
CALL pg_temp.refused('22023', $$SELECT define('queue', 'new', '{"message_types": ["sale"], "key": "body.k"}')$$);
SELECT define('queue', 'packed', '{"message_types": ["sale", "json"], "key": "body.anything"}');

-- The generated functions obey the key too.
SELECT define('queue', 'seen', '{"key": "body.shop"}');
SELECT count(enqueue('seen', jsonb_build_object('shop', n % 2 || '', 'till', n), 'sale', id => n)) FROM generate_series(1, 4) n;
SELECT msg_id FROM receive('seen', lease => '1 h', id => 1);
SELECT array_agg(till) FROM dbq.deq_seen(10);

-- A source queue has no consumers to limit, and priority would undo a key's order.
SELECT define('queue', 'log', '{"role": "source"}');
CALL pg_temp.refused('42809', $$SELECT define('queue', 'log', '{"key": "subject"}')$$);
CALL pg_temp.refused('42809', $$SELECT define('queue', 'log', '{"key_concurrency": null}')$$);
CALL pg_temp.refused('42809', $$SELECT define('queue', 'log', '{"concurrency": 1}')$$);
CALL pg_temp.refused('42809', $$SELECT define('queue', 'log', '{"key_rate": "1/s"}')$$);
CALL pg_temp.refused('42809', $$SELECT define('queue', 'new', '{"role": "source", "rate": "1/s"}')$$);
SELECT define('queue', 'ranked', '{"ordering": "priority", "concurrency": 2}');
CALL pg_temp.refused('0A000', $$SELECT define('queue', 'ranked', '{"key": "subject"}')$$);
CALL pg_temp.refused('0A000', $$SELECT define('queue', 'f', '{"ordering": "priority"}')$$);
CALL pg_temp.put('ranked', 1, 2);
CALL pg_temp.put('ranked', 3, 4, priority => 5);
SELECT pg_temp.heads('ranked');

SELECT count(drop_queue(name, force => true)) FROM unnest('{q, f, narrow, slow, paced, packed, seen, log, ranked}'::text[]) name;
SELECT drop_message_type('sale');
