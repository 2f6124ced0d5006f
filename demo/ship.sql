-- One worker. It ends when only the customer on hold has orders left, and has failed a few times.
CREATE PROCEDURE ship() LANGUAGE plpgsql AS $$
DECLARE
    job record;
    is_held boolean;
BEGIN
    WHILE EXISTS (SELECT FROM dbq.shipping WHERE body->>'customer' NOT IN (SELECT customer FROM on_hold))
        OR EXISTS (SELECT FROM on_hold WHERE (SELECT count(*) FROM attempts WHERE NOT shipped) < 5)
    LOOP
        SELECT body->>'customer' AS customer, (body->>'order_no')::integer AS order_no, receipt
        INTO job FROM dbqueue.receive('shipping', lease => '5 min', wait => '100 ms');
        COMMIT;
        CONTINUE WHEN job.receipt IS NULL;

        -- Jobs take different times, so without the key they would overtake one another.
        PERFORM pg_sleep(random() / 100);
        is_held := (job.customer, job.order_no) IN (TABLE on_hold);
        INSERT INTO attempts (customer, order_no, shipped, worker)
        VALUES (job.customer, job.order_no, NOT is_held, pg_backend_pid());
        IF is_held THEN
            PERFORM dbqueue.nack('shipping', job.receipt, delay => '20 ms', reason => 'on hold');
        ELSE
            PERFORM dbqueue.ack('shipping', job.receipt);
        END IF;
        COMMIT;
    END LOOP;
END
$$;

-- An attempt is in order if all of the customer's earlier orders, and no others, had been shipped.
CREATE VIEW shipments AS
SELECT customer, count(*) FILTER (WHERE shipped) AS shipped,
       count(*) FILTER (WHERE NOT shipped) AS failures, count(DISTINCT worker) AS workers,
       count(*) FILTER (WHERE order_no <> shipped_before + 1) AS out_of_order
FROM (SELECT *, count(*) FILTER (WHERE shipped) OVER (PARTITION BY customer ORDER BY at
                                                      ROWS UNBOUNDED PRECEDING EXCLUDE CURRENT ROW)
      FROM attempts) a (at, customer, order_no, shipped, worker, shipped_before)
GROUP BY customer;
