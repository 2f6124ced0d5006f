# A statement that has waited for a lease's change goes on with the message's new version. And no
# consuming call takes a predicate lock.

setup
{
	SELECT dbqueue.create_queue('dead');
	SELECT dbqueue.create_queue('q', dead_letter => 'dead');
	CREATE FUNCTION receipt(id bigint) RETURNS text
		RETURN (SELECT receipt FROM dbqueue.receive('q', id => id));
}
setup { SELECT count(dbqueue.enqueue('q', '0', id => n)) FROM generate_series(1, 8) n; }

teardown
{
	DROP FUNCTION receipt;
	DO $$ BEGIN PERFORM dbqueue.drop_queue(name, force => true) FROM dbqueue.queues; END $$;
}

session a
step a_begin { BEGIN; }
step a_serializable { BEGIN ISOLATION LEVEL SERIALIZABLE; }
step a_receive { SELECT count(*) FROM dbqueue.receive('q', 2); }
step a_lease { SELECT set_config('test.receipt', receipt(1), false) <> '' AS received; }
step a_extend { SELECT dbqueue.extend_lease('q', current_setting('test.receipt')); }
step a_nack { SELECT dbqueue.nack('q', current_setting('test.receipt')); }
step a_ack { SELECT dbqueue.ack('q', current_setting('test.receipt')); }
step a_consume
{
	SELECT dbqueue.extend_lease('q', receipt(3)) AS extended, dbqueue.nack('q', receipt(4)) AS nacked,
		dbqueue.nack('q', receipt(5), retry => false) AS rejected,
		dbqueue.ack_batch('q', ARRAY[receipt(6)]) AS acked, dbqueue.discard('q', 7) AS discarded,
		(SELECT count(*) FROM dbqueue.dequeue('q', id => 8)) AS dequeued;
	SELECT dbqueue.flush();
	SELECT dbqueue.redrive('dead');
}
step a_commit { COMMIT; }

session b
step b_serializable { BEGIN ISOLATION LEVEL SERIALIZABLE; }
step b_delete { DELETE FROM dbq.q WHERE msg_id = 1 RETURNING msg_attempts; }
step b_lock { SELECT msg_id, msg_attempts FROM dbq.q WHERE msg_id <= 2 ORDER BY 1 FOR UPDATE; }
step b_lease { SELECT set_config('test.receipt', receipt(2), false) <> '' AS received; }
step b_ack { SELECT dbqueue.ack('q', current_setting('test.receipt')); }
step b_receive { SELECT count(*) FROM dbqueue.receive('q'); }
step b_commit { COMMIT; }
step predicate_locks { SELECT count(*) FROM pg_locks WHERE mode = 'SIReadLock'; }

permutation a_begin a_receive b_delete a_commit
permutation a_begin a_receive b_lock a_commit
permutation a_lease a_begin a_extend a_nack b_delete a_commit

permutation a_serializable a_consume predicate_locks a_commit
permutation a_lease b_lease a_serializable b_serializable a_ack b_ack a_receive b_receive a_commit b_commit
