# A lease runs out, and the first holder comes back late.

setup
{
	SELECT dbqueue.create_queue('dead');
	SELECT dbqueue.create_queue('q', max_attempts => 2, dead_letter => 'dead');
	CREATE FUNCTION put(n int) RETURNS bigint
		RETURN dbqueue.enqueue('q', to_jsonb(n), subject => 's', id => n);
	CREATE FUNCTION take(max_messages int = 1000, subject text = NULL) RETURNS jsonb
		RETURN (SELECT coalesce(jsonb_agg(body), '[]')
			FROM dbqueue.dequeue('q', max_messages, subject => subject));
}
setup { SELECT put(1); }

teardown
{
	DROP FUNCTION put, take;
	DO $$ BEGIN PERFORM dbqueue.drop_queue(name, force => true) FROM dbqueue.queues; END $$;
}

session a
step a_receive
{
	SELECT set_config('test.receipt', receipt, false) <> '' AS received
	FROM dbqueue.receive('q', lease => '1 ms');
	SELECT pg_sleep_until(msg_due + '1 ms') FROM dbq.q;
}
step a_begin { BEGIN; }
step a_ack { SELECT dbqueue.ack('q', current_setting('test.receipt')); }
step a_give_up { SELECT dbqueue.nack('q', current_setting('test.receipt'), retry => false); }
step a_extend { SELECT dbqueue.extend_lease('q', current_setting('test.receipt'), '1 h'); }
step a_commit { COMMIT; }
step a_rollback { ROLLBACK; }

session b
step b_begin { BEGIN; }
step b_receive
{
	SELECT msg_attempts, set_config('test.receipt', receipt, false) <> '' AS received
	FROM dbqueue.receive('q', lease => '1 h');
}
step b_ack { SELECT dbqueue.ack('q', current_setting('test.receipt')); }
step b_nack { SELECT dbqueue.nack('q', current_setting('test.receipt')); }
step b_commit { COMMIT; }
step b_rollback { ROLLBACK; }
step count { SELECT (SELECT count(*) FROM dbq.q) AS waiting, count(*) AS dead FROM dbq.dead; }

permutation a_receive b_receive a_ack a_extend a_give_up b_ack count
permutation a_receive b_receive b_nack a_give_up count

# While the second receive is uncommitted, it is not known whose message it is.
permutation a_receive b_begin b_receive a_ack b_commit b_ack count
permutation a_receive b_begin b_receive a_ack b_rollback count
permutation a_receive a_begin a_ack b_receive a_rollback b_receive count
permutation a_receive a_begin a_extend b_receive a_commit b_receive a_ack count
permutation a_receive a_begin a_give_up b_receive a_commit b_receive count
