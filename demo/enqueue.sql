-- A visible queue has a typed function; any queue takes JSON.
SELECT dbq.enq_web('Jones', 1234, 'radio', 39.95, msg_subject => 'rush');
SELECT dbq.enq_store('Okafor', 1235, 'turntable', 149.00);
SELECT dbqueue.enqueue('web', '{"name": "Ito", "invoice": 1236, "product": "lamp", "price": 24.5}');
-- An order that is rolled back goes nowhere.
BEGIN;
SELECT dbq.enq_web('Smith', 1237, 'piano', 8000);
ROLLBACK;
