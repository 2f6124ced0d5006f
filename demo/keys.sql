-- The customer is the key, so each customer's orders are handed out one at a time, in order.
SELECT dbqueue.define('queue', 'shipping', '{"key": "body.customer"}');
SELECT count(dbqueue.enqueue('shipping', jsonb_build_object('customer', customer, 'order_no', n)))
FROM unnest('{Abe,Bea,Cal,Dot,Eve,Fay,Gus,Hal,Ida,Jon,Kim,Lou}'::text[]) customer,
     generate_series(1, 25) n;
-- A worker notes each attempt here. Eve's third order fails for as long as it is on hold.
CREATE TABLE attempts (at serial, customer text, order_no integer, shipped boolean, worker integer);
CREATE TABLE on_hold AS SELECT 'Eve' AS customer, 3 AS order_no;
