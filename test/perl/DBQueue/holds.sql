-- The clients and the books of DBQueue::Holds. A message's key is in its header "account".
--
-- The books understate each hold: it begins after the call that took the message has returned, and ends
-- before the call that lets it go is made. So holds that overlap here did overlap, however slow the machine.

CREATE TABLE offers (queue text, id bigint, committed timestamptz);
CREATE INDEX ON offers (id);

-- `how` is dequeue, receive or extend. `outcome` is done, undone if the call was rolled back, or NULL.
CREATE TABLE holds (queue text, key text, id bigint, msg_no bigint, how text, call bigint, position bigint,
                    asked timestamptz, began timestamptz, ended timestamptz, outcome text, receipt text);
CREATE INDEX ON holds (call);

-- What each queue was told, apart from the extension's own record of it.
CREATE TABLE limits (queue text, key_concurrency int, concurrency int, key_rate int, rate int, period interval);

CREATE SEQUENCE offer_ids;
CREATE SEQUENCE calls;

CREATE PROCEDURE define_limited(queue text, has_key boolean, key_concurrency int = 1, concurrency int = NULL,
                                key_rate int = NULL, rate int = NULL, period interval = NULL)
LANGUAGE sql AS $$
    SELECT dbqueue.define('queue', queue, jsonb_build_object(
        'key', CASE WHEN has_key THEN 'headers.account' END, 'key_concurrency', key_concurrency,
        'concurrency', concurrency, 'key_rate', key_rate || '/' || period, 'rate', rate || '/' || period));
    INSERT INTO limits VALUES (queue, CASE WHEN has_key THEN key_concurrency END, concurrency, key_rate, rate, period);
$$;

-- About one message in ten has no key, and with `keys` 0 none has.
CREATE PROCEDURE offer(queue text, count int, keys int) LANGUAGE plpgsql AS $$
DECLARE
    ids bigint[] := ARRAY(SELECT nextval('offer_ids') FROM generate_series(1, count));
BEGIN
    PERFORM dbqueue.enqueue(queue, '0', id => n, headers => jsonb_build_object(
        'account', CASE WHEN keys > 0 AND random() > 0.1 THEN floor(random() * keys) END))
    FROM unnest(ids) n;
    INSERT INTO offers SELECT queue, unnest(ids);
    COMMIT;
    UPDATE offers SET committed = clock_timestamp() WHERE id = ANY (ids);
    COMMIT;
END $$;

-- Dequeues, or receives if there is a lease, and works for a while. Returns the number of the call.
CREATE FUNCTION hold(queue text, count int, lease interval, work interval, wait interval = '0') RETURNS bigint
LANGUAGE plpgsql AS $$
DECLARE
    this_call bigint := nextval('calls');
    asked timestamptz := clock_timestamp();
    returned timestamptz;
    taken holds[];
BEGIN
    IF lease IS NULL THEN
        taken := ARRAY(
            SELECT (queue, msg_headers ->> 'account', msg_id, msg_no, 'dequeue', this_call, ordinality,
                    asked, NULL, NULL, 'done', NULL)::holds
            FROM dbqueue.dequeue(queue, count, wait) WITH ORDINALITY);
    ELSE
        taken := ARRAY(
            SELECT (queue, msg_headers ->> 'account', msg_id, msg_no, 'receive', this_call, ordinality,
                    asked, NULL, asked + lease, NULL, receipt)::holds
            FROM dbqueue.receive(queue, count, lease, wait) WITH ORDINALITY);
    END IF;
    returned := clock_timestamp();
    PERFORM pg_sleep_for(work) WHERE taken <> '{}';
    INSERT INTO holds
    SELECT t.queue, key, id, msg_no, how, call, position, t.asked, returned, coalesce(ended, clock_timestamp()),
           outcome, receipt
    FROM unnest(taken) t;
    RETURN this_call;
END $$;

-- One consumer's turn, of a random kind. Short leases often run out before they are settled.
CREATE PROCEDURE race(queue text, long_lease interval = '1 min', wait interval = '0') LANGUAGE plpgsql AS $$
DECLARE
    short_lease constant interval := '4 ms';
    lease interval := (ARRAY[NULL, NULL, long_lease, long_lease, short_lease])[1 + floor(random() * 5)];
    count int := (ARRAY[1, 1, 2, 7])[1 + floor(random() * 4)];
    this_call bigint := hold(queue, count, lease, random() * interval '3 ms', wait);
    taken holds[] := ARRAY(SELECT h FROM holds h WHERE call = this_call);
    held holds;
    moment timestamptz := clock_timestamp();
BEGIN
    IF random() < 0.2 THEN
        ROLLBACK;
        INSERT INTO holds
        SELECT t.queue, key, id, msg_no, how, call, position, asked, began, least(ended, moment), 'undone'
        FROM unnest(taken) t;
        RETURN;
    END IF;
    COMMIT;

    FOR held IN SELECT * FROM unnest(taken) WHERE how = 'receive' LOOP
        PERFORM pg_sleep(random() * 0.003);
        IF random() < 0.3 THEN
            moment := clock_timestamp();
            IF dbqueue.extend_lease(queue, held.receipt, long_lease) THEN
                UPDATE holds SET ended = least(ended, moment) WHERE call = this_call AND id = held.id;
                INSERT INTO holds VALUES (queue, held.key, held.id, held.msg_no, 'extend', this_call, held.position,
                                          moment, clock_timestamp(), moment + long_lease);
            END IF;
            COMMIT;
            PERFORM pg_sleep(random() * 0.003);
        END IF;

        UPDATE holds SET ended = least(ended, clock_timestamp()) WHERE call = this_call AND id = held.id;
        IF random() < 0.3 THEN
            PERFORM dbqueue.nack(queue, held.receipt, delay => floor(random() * 2) * short_lease);
        ELSIF dbqueue.ack(queue, held.receipt) THEN
            UPDATE holds SET outcome = 'done' WHERE call = this_call AND id = held.id AND how = 'receive';
        END IF;
        COMMIT;
    END LOOP;
END $$;

-- A transaction that dequeues takes one place for each key. Anything else takes one for each message.
CREATE VIEW place_changes AS
SELECT queue, key, at, change
FROM (SELECT queue, key, min(began) AS began, min(ended) AS ended FROM holds
      GROUP BY queue, key, call, how, CASE WHEN how <> 'dequeue' OR key IS NULL THEN id END) p,
     LATERAL (VALUES (began, 1), (ended, -1)) c (at, change)
WHERE began < ended;

CREATE VIEW places_in_use AS
SELECT queue, key, at,
       sum(change) OVER (PARTITION BY queue ORDER BY at) AS of_queue,
       CASE WHEN key IS NOT NULL THEN sum(change) OVER (PARTITION BY queue, key ORDER BY at) END AS of_key
FROM place_changes;

CREATE VIEW hand_outs AS SELECT * FROM holds WHERE how <> 'extend';

-- A dequeue goes on past a key's head. If it is rolled back, only its first of the key says anything about order.
CREATE VIEW ordered_hand_outs AS
SELECT * FROM (
    SELECT h.*, rank() OVER (PARTITION BY call, key ORDER BY position) AS rank_in_call
    FROM hand_outs h JOIN limits USING (queue) WHERE key_concurrency = 1 AND key IS NOT NULL) h
WHERE rank_in_call = 1 OR outcome IS DISTINCT FROM 'undone';

-- Each of these views is empty if all is well, once the queues have been drained.

CREATE VIEW limits_passed AS
SELECT * FROM places_in_use JOIN limits USING (queue) WHERE of_key > key_concurrency OR of_queue > concurrency;

-- A message first went out while a lower one, which had committed before it was asked for, was not yet done.
CREATE VIEW keys_out_of_order AS
SELECT queue, key, later.msg_no, earlier.msg_no AS passed
FROM (SELECT DISTINCT ON (queue, id) * FROM ordered_hand_outs ORDER BY queue, id, asked) later
JOIN ordered_hand_outs earlier USING (queue, key)
JOIN (SELECT id, committed FROM offers) o ON o.id = earlier.id
WHERE earlier.outcome = 'done' AND earlier.msg_no < later.msg_no AND o.committed < later.asked
  AND (earlier.asked > later.began OR (earlier.call = later.call AND earlier.position > later.position));

-- Another message went out between a message's lease and its last hand-out.
CREATE VIEW heads_passed AS
SELECT queue, key, head.msg_no, other.msg_no AS passed_by
FROM (SELECT queue, key, msg_no,
             min(began) FILTER (WHERE how = 'receive' AND outcome IS DISTINCT FROM 'undone') AS leased,
             max(asked) FILTER (WHERE outcome = 'done') AS last_asked
      FROM ordered_hand_outs GROUP BY 1, 2, 3) head
JOIN ordered_hand_outs other USING (queue, key)
WHERE other.msg_no <> head.msg_no AND other.asked > leased AND other.began < last_asked;

-- Counts the hand-outs whose calls lay wholly within one period.
CREATE VIEW rates_passed AS
SELECT l.queue, first.key, first.asked, c.*
FROM limits l JOIN hand_outs first USING (queue), LATERAL (
    SELECT count(*) AS of_queue, count(*) FILTER (WHERE h.key = first.key) AS of_key FROM hand_outs h
    WHERE h.queue = l.queue AND h.asked >= first.asked AND h.began < first.asked + l.period) c
WHERE l.period IS NOT NULL AND (of_queue > l.rate OR of_key > l.key_rate);

CREATE VIEW not_done_once AS
SELECT queue, id, count(h.id) AS times
FROM offers FULL JOIN (SELECT * FROM holds WHERE outcome = 'done') h USING (queue, id)
GROUP BY 1, 2 HAVING count(h.id) <> 1 OR count(offers.id) <> 1;
