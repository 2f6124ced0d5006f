-- Adding a column to a type whose messages are waiting, leased or not yet committed.
\i test/sql/helpers.psql

SELECT create_message_type('note', 'line text not null');
SELECT create_queue('shown', '{note}', 'visible'), create_queue('packed', '{note}');
SELECT dbq.enq_shown('leased', msg_id => 1), dbq.enq_shown('waiting', msg_id => 2);
SELECT enqueue('packed', '{"line": "waiting"}', id => 1);
SELECT receipt FROM receive('shown', lease => '1 h') \gset
PREPARE old_call AS SELECT dbq.enq_shown('old call', 'subject', 5);
EXECUTE old_call;
CALL pg_temp.refused('22', $$SELECT enqueue('packed', '{"line": "early", "size": 1}')$$);

BEGIN;
SELECT dbq.enq_shown('in flight', msg_id => 3), enqueue('packed', '{"line": "in flight"}', id => 2);
SELECT add_message_column('note', 'size smallint');
SELECT dbq.enq_shown('new', size => 7, msg_id => 4);
SELECT enqueue('packed', '{"line": "new", "size": 7}', id => 3);
COMMIT;

SELECT proargnames FROM pg_proc WHERE proname = 'enq_shown';
EXECUTE old_call;
SELECT dbq.enq_shown('by position', NULL, 6, 0, NULL, NULL, NULL, 8);
SELECT nack('shown', :'receipt', delay => '0');
SELECT msg_id, msg_subject, line, size FROM dbq.deq_shown(10) ORDER BY msg_no;
SELECT (jsonb_populate_record(NULL::dbq_type.note, body)).* FROM dequeue('packed', 10);

-- A column that is rolled back takes its messages with it, and leaves the others.
BEGIN;
SELECT dbq.enq_shown('before', msg_id => 1);
SAVEPOINT s;
SELECT add_message_column('note', 'gone text');
SELECT dbq.enq_shown('undone', gone => 'x', msg_id => 2);
ROLLBACK TO s;
SELECT add_message_column('note', 'kept int');
SELECT dbq.enq_shown('after', kept => 1, msg_id => 3);
COMMIT;
SELECT body FROM dequeue('shown', 10);

SELECT create_queue('later', '{note}', 'visible');
SELECT dbq.enq_later('later', size => 1, kept => 2, msg_id => 1);
SELECT body FROM dequeue('later');

SELECT drop_queue('shown'), drop_queue('packed'), drop_queue('later'), drop_message_type('note');
