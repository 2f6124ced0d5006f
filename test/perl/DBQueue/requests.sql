-- The clients and the books of DBQueue::Requests.
--
-- A producer writes a request in the transaction of its call, and a job counts the requests for its message that
-- it can see. A counter in one row would make the producers of a key take turns, and so hide their races.

CREATE TABLE requests (queue text, id bigint, outcome text);
CREATE INDEX ON requests (id);

-- `ending` is what the history should say, and `has_result` whether it should have `seen` as the result.
CREATE TABLE runs (queue text, id bigint, seen bigint, ending text, has_result boolean);

CREATE SEQUENCE request_ids;

CREATE FUNCTION requests_for(id bigint) RETURNS bigint LANGUAGE plpgsql AS
$$ BEGIN RETURN (SELECT count(*) FROM public.requests r WHERE r.id = $1); END $$;

-- `how` is skip, replace or debounce; by default any. A queue's `key` may be the subject.
CREATE FUNCTION request(queue text, key text, how text = NULL) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    answer record;
BEGIN
    how := coalesce(how, (ARRAY['skip', 'skip', 'replace', 'debounce'])[1 + floor(random() * 4)]);
    SELECT * INTO answer
    FROM dbqueue.enqueue_unique(queue, key, '0', CASE how WHEN 'skip' THEN 'skip' ELSE 'replace' END,
        id => nextval('request_ids'), subject => floor(random() * 2)::text,
        delay => CASE how WHEN 'debounce' THEN interval '3 ms' END,
        max_delay => CASE how WHEN 'debounce' THEN interval '10 ms' END);
    INSERT INTO requests VALUES (queue, answer.msg_id, answer.outcome);
    RETURN answer.outcome;
END $$;

-- One producer's turn. It has only one key, so that it cannot deadlock.
CREATE PROCEDURE produce_requests(queue text, key text) LANGUAGE plpgsql AS $$
BEGIN
    IF random() < 0.3 THEN
        COMMIT;
        SET TRANSACTION ISOLATION LEVEL REPEATABLE READ;
    END IF;
    FOR i IN 1 .. 1 + floor(random() * 1.5) LOOP
        BEGIN
            PERFORM request(queue, key);
            PERFORM dbqueue.flush() WHERE random() < 0.1;
            PERFORM pg_sleep(0.001) WHERE random() < 0.3;
            IF random() < 0.1 THEN
                RAISE SQLSTATE 'UNDO1';
            END IF;
        EXCEPTION WHEN SQLSTATE 'UNDO1' THEN
        END;
    END LOOP;
    IF random() < 0.2 THEN
        ROLLBACK;
    END IF;
END $$;

CREATE FUNCTION run_jobs(queue text, count int) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    ids bigint[] := ARRAY(SELECT msg_id FROM dbqueue.dequeue(queue, count));
BEGIN
    INSERT INTO runs SELECT queue, id, requests_for(id), 'done', false FROM unnest(ids) id;
END $$;

-- For a handler. The body of a message does not name its queue.
CREATE FUNCTION handle_job(m dbqueue.message) RETURNS jsonb LANGUAGE sql AS $$
    INSERT INTO public.runs
    SELECT min(queue), m.msg_id, count(*), 'done', true FROM public.requests WHERE id = m.msg_id
    RETURNING to_jsonb(seen)
$$;

-- One consumer's turn, of a random kind.
CREATE PROCEDURE consume_requests(queue text) LANGUAGE plpgsql AS $$
DECLARE
    dice float := random();
    recent bigint := (SELECT last_value - floor(random() * 6) FROM request_ids);
    taken record;
BEGIN
    -- The pause lets producers commit after the snapshot.
    IF dice < 0.7 AND random() < 0.5 THEN
        COMMIT;
        SET TRANSACTION ISOLATION LEVEL REPEATABLE READ;
        PERFORM pg_sleep(random() * 0.005);
    END IF;

    IF dice < 0.4 THEN
        PERFORM run_jobs(queue, 1 + floor(random() * 3)::int);
    ELSIF dice < 0.7 THEN
        SELECT msg_id, receipt, NULL::bigint AS seen INTO taken FROM dbqueue.receive(queue, lease => '200 ms');
        IF FOUND THEN
            taken.seen := requests_for(taken.msg_id);
            COMMIT;
            IF random() < 0.2 THEN
                PERFORM dbqueue.release(queue, taken.receipt);
            ELSIF dbqueue.complete(queue, taken.receipt, to_jsonb(taken.seen)) THEN
                INSERT INTO runs VALUES (queue, taken.msg_id, taken.seen, 'done', true);
            END IF;
            RETURN;
        END IF;
    ELSIF dice < 0.85 THEN
        PERFORM dbqueue.reschedule(queue, recent, clock_timestamp() + '2 ms');
    ELSIF dbqueue.cancel(queue, recent) > 0 THEN
        INSERT INTO runs VALUES (queue, recent, requests_for(recent), 'cancelled', false);
    END IF;
    IF random() < 0.2 THEN
        ROLLBACK;
    END IF;
END $$;

CREATE VIEW asked AS
SELECT queue, id, count(*) AS requests, count(*) FILTER (WHERE outcome = 'enqueued') AS enqueued
FROM requests GROUP BY 1, 2;

CREATE VIEW recorded AS
SELECT queue, msg_id AS id, outcome, result, finished_at
FROM (SELECT DISTINCT queue FROM requests) q, dbqueue.history(queue, 1000000);

-- Each of these views is empty if all is well, once the queues have been drained.

CREATE VIEW not_enqueued_once AS SELECT * FROM asked WHERE enqueued <> 1;

CREATE VIEW not_run_once AS
SELECT queue, id, count(seen) AS runs FROM asked FULL JOIN runs USING (queue, id)
GROUP BY 1, 2 HAVING count(seen) <> 1 OR count(requests) <> 1;

CREATE VIEW requests_lost AS SELECT * FROM asked JOIN runs USING (queue, id) WHERE seen <> requests;

CREATE VIEW not_recorded_once AS
SELECT queue, id, count(outcome) AS times FROM runs FULL JOIN recorded USING (queue, id)
GROUP BY 1, 2
HAVING count(outcome) <> 1
    OR bool_or((outcome, result) IS DISTINCT FROM (ending, CASE WHEN has_result THEN to_jsonb(seen) END));

CREATE VIEW times_repeated AS SELECT queue, finished_at FROM recorded GROUP BY 1, 2 HAVING count(*) > 1;
