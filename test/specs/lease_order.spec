# A holder extends its leases one by one, in the order received, while it acknowledges them elsewhere.

setup
{
	SELECT dbqueue.create_queue('q');
	SELECT dbqueue.enqueue('q', '0') FROM generate_series(1, 2);
}
setup { CREATE TABLE held AS SELECT msg_no, receipt FROM dbqueue.receive('q', 2, '1 h'); }

teardown
{
	DROP TABLE held;
	DO $$ BEGIN PERFORM dbqueue.drop_queue('q', force => true); END $$;
}

session heartbeat
setup { BEGIN; }
step extend_first { SELECT dbqueue.extend_lease('q', receipt, '2 h') FROM held WHERE msg_no = 1; }
step extend_second { SELECT dbqueue.extend_lease('q', receipt, '2 h') FROM held WHERE msg_no = 2; }
step end_beat { COMMIT; }

session other
step hold_second { BEGIN; SELECT dbqueue.extend_lease('q', receipt, '3 h') FROM held WHERE msg_no = 2; }
step let_go { COMMIT; }

session worker
step ack_all { SELECT dbqueue.ack_batch('q', array_agg(receipt ORDER BY msg_no DESC)) FROM held; }

permutation extend_first ack_all extend_second end_beat

# The batch gets the first, in its new version, before it waits for the second.
permutation extend_first hold_second ack_all end_beat extend_first(ack_all) let_go
