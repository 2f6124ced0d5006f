# Messages come in the order of their commits, and an open transaction holds up nobody.

setup
{
	SELECT dbqueue.create_queue('q');
	CREATE FUNCTION put(n int) RETURNS bigint
		RETURN dbqueue.enqueue('q', to_jsonb(n), subject => 's', id => n);
	CREATE FUNCTION take(max_messages int = 1000, subject text = NULL) RETURNS jsonb
		RETURN (SELECT coalesce(jsonb_agg(body), '[]')
			FROM dbqueue.dequeue('q', max_messages, subject => subject));
}

teardown
{
	DROP FUNCTION put, take;
	DO $$ BEGIN PERFORM dbqueue.drop_queue(name, force => true) FROM dbqueue.queues; END $$;
}

session a
setup { BEGIN; }
step a_put { SELECT put(1), put(2); }
step a_flush { SELECT dbqueue.flush(); }
step a_commit { COMMIT; }
step a_prepare { PREPARE TRANSACTION 'commit_order'; }

session b
step b_put { SELECT put(3); }
step b_churn { SELECT count(put(n)) FROM generate_series(100, 399) n; }
step b_commit_prepared { COMMIT PREPARED 'commit_order'; }
step b_rollback_prepared { ROLLBACK PREPARED 'commit_order'; }

session c
step take { SELECT take(); }
step drain { SELECT jsonb_array_length(take()) AS taken, take(), take(subject => 's'); }

permutation a_put b_put a_commit take
permutation a_put b_put take a_commit take

# Rows that were numbered early are still found behind a stretch that has been emptied.
permutation a_put a_flush b_churn drain b_put a_commit take
permutation a_put a_prepare b_churn drain b_put b_commit_prepared take
permutation a_put a_prepare b_put b_rollback_prepared take
