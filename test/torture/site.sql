-- What each server has besides the ledger of DBQueue::Load.

CREATE TABLE captured (id bigint, subject text);
CREATE TABLE polled (id bigint PRIMARY KEY, subject text, is_read boolean NOT NULL DEFAULT false);

-- Two queues are fed through tables. A poller does not keep commit order, so its rows have no txn.
ALTER FUNCTION produce RENAME TO produce_directly;
CREATE FUNCTION produce(queue text, txn bigint, count int, subject text, priority int,
                        delay interval) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    IF queue = 'north_changes' THEN
        WITH made AS (
            INSERT INTO captured SELECT nextval('ids'), subject FROM generate_series(1, count)
            RETURNING id)
        INSERT INTO sent SELECT id, queue, txn, subject FROM made;
    ELSIF queue = 'south_rows' THEN
        WITH made AS (
            INSERT INTO polled SELECT nextval('ids'), subject FROM generate_series(1, count)
            RETURNING id)
        INSERT INTO sent SELECT id, queue, NULL, subject FROM made;
    ELSE
        PERFORM produce_directly(queue, txn, count, subject, priority, delay);
    END IF;
END $$;

-- If a failed call were not undone, its dead letter would show as a repeat.
CREATE FUNCTION handle(m dbqueue.message) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO public.consumed VALUES (m.msg_id, 'tasks', m.msg_no, m.msg_subject, m.body);
    IF m.msg_id % 97 = 0 THEN
        RAISE 'this task always fails';
    END IF;
END $$;

-- A dead letter counts as consumed from the queue in which it died.
CREATE TABLE buried (queue text);
CREATE FUNCTION bury() RETURNS void LANGUAGE sql AS $$
    WITH letters AS (
        INSERT INTO consumed
        SELECT msg_id, substring(msg_headers #>> '{dead_letter,queue}' FROM '[^:]*$'), NULL,
               msg_subject, body
        FROM dbqueue.dequeue('dead', 100000)
        RETURNING queue)
    INSERT INTO buried SELECT queue FROM letters
$$;

-- What is still under way here, in one snapshot; NULL if nothing is.
CREATE FUNCTION leftovers() RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    counts text;
BEGIN
    SELECT string_agg(format(' UNION ALL SELECT %L, count(*) FROM dbq.%1$I', relname), '')
    INTO counts FROM pg_class WHERE relnamespace = 'dbq'::regnamespace AND relkind = 'r'
        AND relname !~ '[$]history' AND relname <> 'seconds';  -- its cron never stops
    EXECUTE $q$SELECT string_agg(n || ' in ' || place, ', ')
               FROM (SELECT 'polled', count(*) FROM polled WHERE NOT is_read$q$
            || counts || ') c (place, n) WHERE n > 0' INTO counts;
    RETURN counts;
END $$;

-- Clients sleep until the same beat of the clock, so that a light load still collides.
CREATE FUNCTION await_beat(seconds numeric) RETURNS void LANGUAGE sql AS
$$ SELECT pg_sleep(seconds - extract(epoch FROM clock_timestamp()) % seconds) $$;
