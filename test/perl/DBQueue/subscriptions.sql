-- Readers of subscriptions, for the books in ledger.sql. A subscription's name stands for a last queue there.

CREATE TABLE readings (subscription text, msg_no bigint, tick bigint DEFAULT nextval('ticks'));

CREATE FUNCTION follow(subscription text, count int, wait interval) RETURNS void LANGUAGE sql AS $$
    WITH taken AS (
        INSERT INTO consumed SELECT msg_id, $1, msg_no, msg_subject, body FROM dbqueue.consume($1, $2, $3)
        RETURNING msg_no)
    INSERT INTO readings SELECT $1, msg_no FROM taken
$$;

-- Reads some batches, each after the last, and then perhaps confirms them. A message may be shown again, so it
-- is booked only if it lies beyond the last that was. One that peek passed over would therefore count as lost.
-- The books are committed before the confirmation, as those outside a database would be.
CREATE PROCEDURE peek_ahead(name text, count int, wait interval, batches int, confirms boolean)
LANGUAGE plpgsql AS $$
DECLARE
    last_receipt text;
    booked bigint;
    m record;
BEGIN
    FOR i IN 1..batches LOOP
        EXIT WHEN NOT is_alone(name);
        booked := (SELECT coalesce(max(msg_no), 0) FROM readings WHERE subscription = name);
        FOR m IN SELECT * FROM dbqueue.peek(name, count, wait, last_receipt) LOOP
            last_receipt := m.receipt;
            CONTINUE WHEN m.msg_no <= booked;
            INSERT INTO consumed VALUES (m.msg_id, name, m.msg_no, m.msg_subject, m.body);
            INSERT INTO readings VALUES (name, m.msg_no);
        END LOOP;
        COMMIT;
    END LOOP;
    PERFORM dbqueue.confirm(name, last_receipt) WHERE confirms AND last_receipt IS NOT NULL;
END $$;

-- Empty if all is well.
CREATE VIEW read_out_of_order AS
SELECT * FROM (SELECT *, lag(msg_no) OVER (PARTITION BY subscription ORDER BY tick) AS previous FROM readings) r
WHERE msg_no <= previous;
