# A queue is dropped, altered or emptied while another transaction uses it.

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

session u
setup { BEGIN; }
step u_put { SELECT put(3); }
step u_take { SELECT take(1); }
step u_take_all { SELECT take(); }
step u_commit { COMMIT; }
step u_rollback { ROLLBACK; }

session admin
setup { BEGIN; }
step drop { SELECT dbqueue.drop_queue('q'); }
step force_drop { SELECT dbqueue.drop_queue('q', force => true); }
step create { SELECT dbqueue.create_queue('q'); }
step purge { SELECT dbqueue.purge('q'); }
step truncate { TRUNCATE dbq.q; }
step limit { SELECT dbqueue.set_option('queue', 'q', 'capacity', 2); }
step reorder { SELECT dbqueue.set_option('queue', 'q', 'ordering', 'priority'); }
step commit { COMMIT; }
step rollback { ROLLBACK; }

session check
step take { SELECT take(); }
step view { SELECT name FROM dbqueue.queues; }

# The drop waits, and then sees the message that it would lose.
permutation u_take_all u_put drop u_commit commit take
permutation u_put force_drop u_commit commit take
permutation force_drop u_put commit u_commit
permutation force_drop u_put rollback u_commit take
permutation force_drop create u_put commit u_commit take
permutation truncate view u_take rollback u_commit take
permutation u_put truncate u_commit commit take
permutation purge u_take_all rollback u_commit take
permutation u_take purge u_rollback commit take
permutation limit u_put commit u_commit take
permutation u_put reorder u_commit commit take
