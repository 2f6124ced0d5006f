# REPEATABLE READ and SERIALIZABLE callers see only their snapshot, and hide nothing from others.

setup
{
	SELECT dbqueue.create_queue('q');
	CREATE FUNCTION put(n int) RETURNS bigint
		RETURN dbqueue.enqueue('q', to_jsonb(n), subject => 's', id => n);
	CREATE FUNCTION take(max_messages int = 1000, subject text = NULL) RETURNS jsonb
		RETURN (SELECT coalesce(jsonb_agg(body), '[]')
			FROM dbqueue.dequeue('q', max_messages, subject => subject));
}
setup { SELECT put(1), put(2); }

teardown
{
	DROP FUNCTION put, take;
	DO $$ BEGIN PERFORM dbqueue.drop_queue(name, force => true) FROM dbqueue.queues; END $$;
}

session a
step a_repeatable { BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT count(*) FROM dbq.q; }
step a_serializable { BEGIN ISOLATION LEVEL SERIALIZABLE; SELECT count(*) FROM dbq.q; }
step a_take { SELECT take(), take(subject => 's'); }
step a_browse { SELECT jsonb_agg(body) FROM dbqueue.browse('q'); }
step a_put { SELECT put(4); }
step a_commit { COMMIT; }

session b
step b_serializable { BEGIN ISOLATION LEVEL SERIALIZABLE; SELECT count(*) FROM dbq.q; }
step b_put { SELECT put(3); }
step b_put_many { SELECT count(put(n)) FROM generate_series(100, 399) n; }
step b_take_one { SELECT take(1); }
step b_nack { SELECT dbqueue.nack('q', receipt, '0') FROM dbqueue.receive('q'); }
step b_drain { SELECT jsonb_array_length(take()) AS taken; }
step b_commit { COMMIT; }

permutation a_repeatable b_put_many a_take b_drain a_commit
permutation a_serializable b_put_many a_take a_commit b_drain

# A message that has gone since the snapshot is still shown, and is passed over without an error.
permutation a_repeatable b_take_one a_browse a_take a_commit b_drain
permutation a_repeatable b_nack a_take a_commit b_drain

# Two producers that each missed the other's message cannot both commit.
permutation a_serializable b_serializable a_put b_put a_commit b_commit a_take
