-- The options in a queue's guard trigger, which its owner can replace by hand. The first byte picks
-- the queue.
SELECT dbqueue.create_message_type('item', 'n integer not null, name text');
SELECT dbqueue.create_queue('dead', '{json,item}');
SELECT dbqueue.create_queue('q0', '{item,json}', capacity => 1000000000,
	max_attempts => 1, dead_letter => 'dead');
SELECT dbqueue.define('queue', 'q0',
	'{"key": "body.n", "key_concurrency": 2, "key_rate": "5/10 s", "rate": "200/s", "backoff": ["1 s", "1 h"]}');
SELECT dbqueue.create_queue('q1', '{item}', layout => 'visible', ordering => 'priority');
SELECT dbqueue.create_queue('q2', '{item}', role => 'source');

-- The queue may refuse any call, but the views of all queues must go on working.
CREATE FUNCTION target(input bytea) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
	queue text := 'q' || get_byte(input, 0) % 3;
	options text := as_text(substr(input, 2));
BEGIN
	PERFORM dbqueue.enqueue(queue, '{"n": 1}', 'item'), dbqueue.flush();
	EXECUTE format('CREATE OR REPLACE TRIGGER dbqueue_guard BEFORE INSERT OR UPDATE ON dbq.%I '
				   'FOR EACH STATEMENT EXECUTE FUNCTION dbqueue._guard_queue(%L)', queue, options);
	IF dbqueue._queue_options(('dbq.' || queue)::regclass) IS NULL THEN
		RETURN;
	END IF;

	PERFORM accepted();
	PERFORM v::text FROM dbqueue.queues v;
	PERFORM v::text FROM dbqueue.queue_options v;
	PERFORM v::text FROM dbqueue.message_types v;
	FOR step IN 1..3 LOOP
		BEGIN
			CASE step
				WHEN 1 THEN PERFORM dbqueue.enqueue(queue, '{"n": 2}', 'item'), dbqueue.flush();
				WHEN 2 THEN PERFORM dbqueue.nack(queue, receipt) FROM dbqueue.receive(queue);
				WHEN 3 THEN PERFORM m::text FROM dbqueue.dequeue(queue, 5) m;
			END CASE;
		EXCEPTION WHEN OTHERS THEN
			ASSERT SQLSTATE !~ '^(XX|53[^4]|58)', SQLERRM;
		END;
	END LOOP;
END $$;

SELECT add_seeds(queue || dbqueue._queue_options(('dbq.q' || source)::regclass)::text)
FROM generate_series(0, 2) queue, generate_series(0, 2) source;
