-- Each client counted its invoices from 1, so its nth order to arrive must have invoice n.
CREATE VIEW arrivals AS
WITH message AS (
    SELECT 'manufacture' AS queue, msg_no, name, invoice FROM dbq.manufacture
    UNION ALL
    SELECT 'audit', msg_no, body->>'name', (body->>'invoice')::integer FROM dbq.audit),
placed AS (
    SELECT *, row_number() OVER (PARTITION BY queue, name ORDER BY msg_no) AS place FROM message)
SELECT queue, count(*) AS orders, count(*) FILTER (WHERE invoice <> place) AS out_of_order
FROM placed GROUP BY queue;
SELECT * FROM arrivals ORDER BY queue;
SELECT name, kind, state, backlog, delivered FROM dbqueue.services
WHERE data_source = 'hq' ORDER BY name;
