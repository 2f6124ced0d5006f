-- Manufacture has the orders of both sources.
SELECT msg_no, msg_origin, name, invoice, product, price
FROM dbq.deq_manufacture(max_messages => 10);
-- Audit has those from the web.
SELECT msg_no, msg_subject, body FROM dbqueue.dequeue('audit', max_messages => 10);
