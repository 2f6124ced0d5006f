-- What the auditor has besides the ledger, in which it joins the books of one round.

CREATE TABLE buried (queue text);

-- What the programs on the sockets printed. Torture::Program says what `place` is.
CREATE TABLE printed (program text, place bigint, message jsonb);

-- Brings every entry to the ledger's form.
CREATE PROCEDURE prepare_books() LANGUAGE sql AS $$
    INSERT INTO consumed
    SELECT (message -> 'msg_id')::bigint, program, place, message ->> 'msg_subject', message -> 'body'
    FROM printed WHERE program IN ('billing', 'shipping');

    -- A job may be run again under a new lease.
    INSERT INTO consumed
    SELECT DISTINCT (message -> 'msg_id')::bigint, 'jobs', place, message ->> 'msg_subject',
           message -> 'body'
    FROM printed WHERE program = 'workers';

    -- Captures and pollers send a row.
    UPDATE consumed SET body = body -> 'new' WHERE body ? 'new';
    UPDATE consumed SET id = (body -> 'id')::bigint, subject = body ->> 'subject', body = body -> 'id'
    WHERE body ? 'id';

    -- Dead letters and redriven ones have lost their places.
    UPDATE consumed SET msg_no = NULL WHERE queue IN ('tasks', 'mail');
$$;

CREATE VIEW leases_shared AS
SELECT place, message -> 'msg_attempts' AS attempt FROM printed WHERE program = 'workers'
GROUP BY 1, 2 HAVING count(*) > 1;

-- A subscriber may miss or repeat frames, but frame n is always the n-th message of a listener.
CREATE VIEW frames_misplaced AS
SELECT place, message -> 'msg_no' AS msg_no, message -> 'body' AS body FROM printed
WHERE program = 'subscriber' AND place >= (SELECT min(place) FROM printed WHERE program = 'billing')
EXCEPT SELECT place, message -> 'msg_no', message -> 'body' FROM printed WHERE program = 'billing';

CREATE VIEW totals (what, count) AS
SELECT 'messages', count(*) FROM sent
UNION ALL SELECT 'messages into ' || queue, count(*) FROM sent GROUP BY queue
UNION ALL SELECT 'deliveries', count(*) FROM consumed
UNION ALL SELECT 'deliveries checked for commit order', count(returned) FROM delivered
UNION ALL SELECT 'prepared transactions', count(*) FROM numberings WHERE how = 'prepare'
UNION ALL SELECT 'frames', count(*) FROM printed WHERE program = 'subscriber'
UNION ALL SELECT 'dead letters of ' || name, count(queue)
          FROM unnest('{mail,tasks}'::text[]) name LEFT JOIN buried ON queue = name GROUP BY name;
