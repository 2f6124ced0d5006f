SELECT * FROM shipments ORDER BY customer;
-- Eve's later orders wait behind the one that fails. Nobody else has had to.
SELECT key, waiting, in_flight FROM dbqueue.keys('shipping');
SELECT body, msg_attempts, msg_error FROM dbq.shipping ORDER BY msg_no LIMIT 3;
-- Lift the hold, and start the workers again.
DELETE FROM on_hold;
