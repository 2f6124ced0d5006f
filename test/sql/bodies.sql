-- A body is checked against its type in the statement that enqueues it.
\i test/sql/helpers.psql

SELECT create_message_type('item',
	'name varchar(5) not null, count smallint, price numeric(4,2), tags int[], extra jsonb');
SELECT create_queue('packed', '{item,json}'), create_queue('shown', '{item}', 'visible');

SELECT enqueue(queue, body, 'item', id => 1)
FROM unnest('{packed,shown}'::text[]) queue, unnest(ARRAY[
	'{"name": "a"}',
	'{"name": "b", "count": 2, "price": 1.5, "tags": [1, null], "extra": {"k": [true]}}',
	'{"name": "c", "count": null, "extra": "text"}']::jsonb[]) body;
SELECT body FROM browse('packed');
SELECT body FROM browse('shown');
SELECT (jsonb_populate_record(NULL::dbq_type.item, body)).* FROM dequeue('packed', 10);
SELECT name, count, price, tags, extra FROM dbq.deq_shown(10);

CALL pg_temp.refused('22', $$SELECT enqueue('packed', '{"name": "a", "colour": 1}', 'item')$$);
CALL pg_temp.refused('22', $$SELECT enqueue('shown', '{"name": "a", "colour": 1}')$$);
CALL pg_temp.refused('22', $$SELECT enqueue('packed', '{"count": 1}', 'item')$$);
CALL pg_temp.refused('22', $$SELECT enqueue('shown', '{"name": null}')$$);
CALL pg_temp.refused('22', $$SELECT enqueue('packed', '{"name": "too long"}', 'item')$$);
CALL pg_temp.refused('22', $$SELECT enqueue('shown', '{"name": "a", "count": 40000}')$$);
CALL pg_temp.refused('22', $$SELECT enqueue('packed', '{"name": "a", "count": "many"}', 'item')$$);
CALL pg_temp.refused('22', $$SELECT enqueue('shown', '{"name": "a", "price": 100}')$$);
CALL pg_temp.refused('22', $$SELECT enqueue('packed', '{"name": "a", "tags": [1, "x"]}', 'item')$$);
CALL pg_temp.refused('22',
	$$SELECT enqueue('packed', '{"name": "a", "tags": [[1], [2, 3]]}', 'item')$$, true);
CALL pg_temp.refused('22', $$SELECT enqueue('shown', '{"name": "a", "msg_sender": "someone"}')$$);
CALL pg_temp.refused('22', $$SELECT enqueue('shown', '[]')$$);
CALL pg_temp.refused('22', $$SELECT enqueue('packed', '7', 'item')$$);
CALL pg_temp.refused('22', $$SELECT enqueue('packed', NULL, 'json')$$);

-- The type may be left out only if there is no choice.
CALL pg_temp.refused('22', $$SELECT enqueue('packed', '1')$$);
CALL pg_temp.refused('22', $$SELECT enqueue('shown', '1', 'json')$$);
CALL pg_temp.refused('42704', $$SELECT enqueue('packed', '1', 'missing')$$);

-- One bad body fails the whole batch.
CALL pg_temp.refused('22',
	$$SELECT enqueue_batch('shown', ARRAY['{"name": "a"}', '{}']::jsonb[])$$);
CALL pg_temp.refused('22',
	$$SELECT enqueue_batch('shown', ARRAY['{"name": "a"}', NULL]::jsonb[])$$);
SELECT pg_temp.take('shown');

SELECT count(*) FROM enqueue_batch('packed', ARRAY['null', '1.50', '"é"', '[]', '{}']::jsonb[],
	'JSON');
SELECT pg_temp.take('packed');

SHOW dbqueue.max_message_size;
SET dbqueue.max_message_size = '64kB';
CALL pg_temp.refused('54000', $$SELECT enqueue('packed', to_jsonb(repeat('x', 70000)), 'json')$$);
CALL pg_temp.refused('54000',
	$$SELECT enqueue('packed', '1', 'json',
		headers => jsonb_build_object('k', repeat('x', 70000)))$$);
CALL pg_temp.refused('54000',
	$$SELECT enqueue('packed', '1', 'json', subject => repeat('x', 70000))$$);
CALL pg_temp.refused('54000', $$SELECT dbq.enq_shown('a', extra => to_jsonb(repeat('x', 70000)))$$);
SELECT enqueue('packed', to_jsonb(repeat('x', 60000)), 'json', id => 1);
RESET dbqueue.max_message_size;
SELECT length(body #>> '{}') FROM dequeue('packed', 10);

SELECT drop_queue('packed'), drop_queue('shown'), drop_message_type('item');
