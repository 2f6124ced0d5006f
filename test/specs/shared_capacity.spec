# Uncommitted messages count against a queue's capacity, and uncommitted removals make no room.

setup
{
	SELECT dbqueue.create_queue('q', capacity => 2);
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
setup { BEGIN; }
step a_put { SELECT put(2); }
step a_take { SELECT take(1); }
step a_commit { COMMIT; }
step a_rollback { ROLLBACK; }
step a_prepare { PREPARE TRANSACTION 'shared_capacity'; }

session b
step b_put { SELECT put(3); }
step b_take { SELECT take(); }
step b_commit_prepared { COMMIT PREPARED 'shared_capacity'; }
step b_rollback_prepared { ROLLBACK PREPARED 'shared_capacity'; }

permutation a_put b_put a_commit b_put b_take
permutation a_put b_put a_rollback b_put b_take
permutation b_put a_take b_put a_commit b_put b_take
permutation b_put a_take a_put a_rollback b_put b_take
permutation a_put a_prepare b_put b_commit_prepared b_put b_take
permutation a_put a_prepare b_rollback_prepared b_put b_take
