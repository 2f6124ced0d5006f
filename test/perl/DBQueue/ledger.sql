-- The books of DBQueue::Load. Each entry is made in the transaction or savepoint that does the
-- work, so it lasts exactly if the work does.

CREATE TABLE routes (first_queue text, last_queue text, is_direct boolean);
CREATE TABLE sent (id bigint, queue text, txn bigint, subject text);
-- Without a txn above, or a msg_no here, a message's order is not checked.
CREATE TABLE consumed (id bigint, queue text, msg_no bigint, subject text, body jsonb);
CREATE TABLE leases (id bigint, queue text, msg_no bigint, subject text, body jsonb, receipt text);

-- A transaction's messages got their numbers after its first tick here, and before its return.
CREATE TABLE numberings (txn bigint, tick bigint, how text);
CREATE TABLE returns (txn bigint, tick bigint);

CREATE SEQUENCE ids;
CREATE SEQUENCE ticks;

CREATE FUNCTION produce(queue text, txn bigint, count int, subject text, priority int,
                        delay interval) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    id bigint;
BEGIN
    FOR i IN 1..count LOOP
        id := nextval('ids');
        PERFORM dbqueue.enqueue(queue, to_jsonb(id), subject => subject, id => id,
                                priority => priority, delay => delay);
        INSERT INTO sent VALUES (id, queue, txn, subject);
    END LOOP;
END $$;

CREATE FUNCTION about_to_number(txn bigint, how text) RETURNS void LANGUAGE sql AS
$$ INSERT INTO numberings VALUES (txn, nextval('ticks'), how) $$;

CREATE FUNCTION returned(txn bigint) RETURNS void LANGUAGE sql AS
$$ INSERT INTO returns VALUES (txn, nextval('ticks')) $$;

-- Consumers share an advisory lock, so that one who gets it exclusively knows that it is alone.
CREATE FUNCTION joins(queue text) RETURNS boolean LANGUAGE sql AS
$$ SELECT pg_try_advisory_xact_lock_shared(hashtext(queue)) $$;

CREATE FUNCTION is_alone(queue text) RETURNS boolean LANGUAGE sql AS
$$ SELECT pg_try_advisory_xact_lock(hashtext(queue)) $$;

CREATE FUNCTION take(queue text, count int, subject text) RETURNS bigint[] LANGUAGE sql AS $$
    WITH taken AS (
        INSERT INTO consumed
        SELECT msg_id, $1, msg_no, msg_subject, body FROM dbqueue.dequeue($1, $2, subject => $3)
        RETURNING msg_no)
    SELECT coalesce(array_agg(msg_no), '{}') FROM taken
$$;

CREATE FUNCTION consume(queue text, count int, subject text) RETURNS void LANGUAGE sql AS
$$ SELECT take(queue, count, subject) WHERE joins(queue) $$;

-- A consumer that is alone must pass over nothing that a plain SELECT showed just before.
CREATE FUNCTION consume_checked(queue text, count int, subject text) RETURNS void
LANGUAGE plpgsql AS $$
DECLARE
    in_line bigint[];
    fallen_due bigint[];
    taken bigint[];
    owed bigint[];
BEGIN
    -- An older snapshot also shows what others have taken since.
    IF current_setting('transaction_isolation') <> 'read committed' OR NOT is_alone(queue) THEN
        PERFORM consume(queue, count, subject);
        RETURN;
    END IF;
    EXECUTE format('SELECT array_agg(msg_no ORDER BY msg_priority DESC, msg_no)
                               FILTER (WHERE msg_due IS NULL),
                           array_agg(msg_no) FILTER (WHERE msg_due < clock_timestamp())
                    FROM dbq.%I WHERE $1 IS NULL OR msg_subject = $1', queue)
        INTO in_line, fallen_due USING subject;

    taken := take(queue, count, subject);
    IF cardinality(taken) < count THEN
        owed := in_line || fallen_due;
    ELSE
        owed := in_line[1:(SELECT max(array_position(in_line, n)) FROM unnest(taken) n)];
    END IF;
    IF NOT taken @> owed THEN
        RAISE 'dequeue of % from % with subject % passed over %', count, queue, subject,
            ARRAY(SELECT unnest(owed) EXCEPT SELECT unnest(taken) ORDER BY 1 LIMIT 10);
    END IF;
END $$;

CREATE FUNCTION lease(queue text, count int, subject text, lease interval) RETURNS void
LANGUAGE sql AS $$
    INSERT INTO leases
    SELECT msg_id, $1, msg_no, msg_subject, body, receipt
    FROM dbqueue.receive($1, $2, $4, subject => $3)
    WHERE (SELECT joins($1))
$$;

-- Many of these receipts are late, and some of their messages have gone to someone else.
CREATE FUNCTION settle(queue text, count int, how text) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    held leases;
BEGIN
    IF NOT joins(queue) THEN
        RETURN;
    END IF;
    FOR held IN
        DELETE FROM leases WHERE ctid = ANY (ARRAY(
            SELECT ctid FROM leases l WHERE l.queue = settle.queue
            LIMIT count FOR UPDATE SKIP LOCKED))
        RETURNING *
    LOOP
        IF how = 'nack' THEN
            PERFORM dbqueue.nack(queue, held.receipt, delay => '0');
        ELSIF how = 'extend' THEN
            PERFORM dbqueue.extend_lease(queue, held.receipt, '5 ms');
        ELSIF dbqueue.ack(queue, held.receipt) THEN
            INSERT INTO consumed VALUES (held.id, queue, held.msg_no, held.subject, held.body);
        END IF;
    END LOOP;
END $$;

-- Only for a savepoint that is then rolled back.
CREATE FUNCTION delete_all(queue text) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    IF is_alone(queue) THEN
        EXECUTE format('DELETE FROM dbq.%I', queue);
        PERFORM dbqueue.browse(queue);
    END IF;
END $$;

CREATE VIEW owed AS
SELECT s.*, r.last_queue, r.is_direct FROM sent s JOIN routes r ON r.first_queue = s.queue;

CREATE VIEW delivered AS
SELECT o.*, c.msg_no, n.began, n.is_flushed,
       CASE WHEN o.is_direct OR NOT n.is_prepared THEN r.tick END AS returned
FROM owed o
JOIN consumed c ON (c.id, c.queue) = (o.id, o.last_queue)
JOIN (SELECT txn, min(tick) AS began, bool_or(how = 'flush') AS is_flushed,
             bool_or(how = 'prepare') AS is_prepared
      FROM numberings GROUP BY txn) n USING (txn)
LEFT JOIN returns r USING (txn)
WHERE c.msg_no IS NOT NULL;

-- Each of these views is empty if all is well.

CREATE VIEW lost AS
SELECT last_queue, id FROM owed EXCEPT SELECT queue, id FROM consumed;

CREATE VIEW repeated_or_invented AS
SELECT queue, id, subject, body FROM consumed
EXCEPT ALL SELECT last_queue, id, subject, to_jsonb(id) FROM owed;

CREATE VIEW numbers_reused AS
SELECT queue, msg_no FROM consumed GROUP BY 1, 2 HAVING count(msg_no) > 1;

CREATE VIEW out_of_commit_order AS
SELECT * FROM (
    SELECT *, max(began) OVER (PARTITION BY queue, last_queue ORDER BY msg_no) AS latest_ahead
    FROM delivered) d
WHERE returned < latest_ahead;

CREATE VIEW transactions_torn AS
SELECT * FROM (
    SELECT *, msg_no - lag(msg_no) OVER (PARTITION BY queue, last_queue, txn ORDER BY id) AS step
    FROM delivered) d
WHERE step < 1 OR (step > 1 AND is_direct AND NOT is_flushed);

CREATE VIEW branches_disagreeing AS
SELECT queue, count(DISTINCT ids) AS orders FROM (
    SELECT queue, array_agg(id ORDER BY msg_no) AS ids FROM delivered GROUP BY queue, last_queue) d
GROUP BY queue HAVING count(DISTINCT ids) > 1;
