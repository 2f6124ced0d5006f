# Consumers never block one another, and a rollback puts messages back in their places.

setup
{
	SELECT dbqueue.create_queue('q');
	CREATE FUNCTION put(n int) RETURNS bigint
		RETURN dbqueue.enqueue('q', to_jsonb(n), subject => 's', id => n);
	CREATE FUNCTION take(max_messages int = 1000, subject text = NULL) RETURNS jsonb
		RETURN (SELECT coalesce(jsonb_agg(body), '[]')
			FROM dbqueue.dequeue('q', max_messages, subject => subject));
}
setup { SELECT count(put(n)) FROM generate_series(1, 300) n; }

teardown
{
	DROP FUNCTION put, take;
	DO $$ BEGIN PERFORM dbqueue.drop_queue(name, force => true) FROM dbqueue.queues; END $$;
}

session a
setup { BEGIN; }
step a_take { SELECT take(2); }
step a_take_most { SELECT jsonb_array_length(take(298)) AS taken, take(1); }
step a_receive { SELECT body FROM dbqueue.receive('q', 2, '1 h'); }
step a_delete { DELETE FROM dbq.q WHERE msg_id <= 2; }
step a_lock { SELECT body FROM dbq.q WHERE msg_id <= 2 ORDER BY msg_no FOR UPDATE; }
step a_savepoint { SAVEPOINT s; }
step a_undo { ROLLBACK TO s; }
step a_commit { COMMIT; }
step a_rollback { ROLLBACK; }
step a_prepare { PREPARE TRANSACTION 'consumers'; }

session b
step b_take { SELECT take(3); }
step b_by_subject { SELECT take(1, 's'); }
step b_by_id { SELECT body FROM dbqueue.dequeue('q', id => 1); }
step b_drain { SELECT jsonb_array_length(take()) AS taken, take(), take(subject => 's'); }
step b_rollback_prepared { ROLLBACK PREPARED 'consumers'; }

permutation a_take b_take b_by_id a_commit b_take
permutation a_take b_take a_rollback b_take
permutation a_take b_drain a_rollback b_by_subject b_take
permutation a_receive b_drain a_rollback b_take
permutation a_receive b_take a_commit b_take
permutation a_delete b_drain a_rollback b_take
permutation a_lock b_drain a_commit b_take
permutation a_take_most b_take a_rollback b_by_subject b_take
permutation a_savepoint a_take_most b_take a_undo b_take a_commit
permutation a_take_most a_prepare b_take b_rollback_prepared b_take
