# Administrators who work at the same time lose no change, and cannot get past a check together.

setup
{
	SELECT dbqueue.create_message_type('note', 'n int');
	SELECT dbqueue.create_queue('shown', ARRAY['note'], 'visible');
	SELECT dbqueue.create_queue('x'), dbqueue.create_queue('y');
	SELECT dbqueue.create_queue('s', role => 'source'), dbqueue.create_queue('t', role => 'source');
	DO $$ BEGIN PERFORM dbqueue.create_qtm('idle'), dbqueue.stop_qtm('idle'); END $$;
}

teardown
{
	DO $$
	BEGIN
		PERFORM dbqueue.drop_qtm('idle', force => true);
		PERFORM dbqueue.drop_queue(name, force => true) FROM dbqueue.queues;
		PERFORM dbqueue.drop_message_type('note', if_exists => true);
	END $$;
}

session a
setup { BEGIN; }
step a_create { SELECT dbqueue.create_queue('new', ARRAY['note'], 'visible'); }
step a_capacity { SELECT dbqueue.set_option('queue', 'x', 'capacity', 1); }
step a_dead_letter { SELECT dbqueue.set_option('queue', 'x', 'dead_letter', 'y'); }
step a_transfer { SELECT dbqueue.create_transfer('st', 's', 't', 'idle'); }
step a_enqueue { SELECT dbq.enq_shown(1, msg_id => 1); }
step a_add_column { SELECT dbqueue.add_message_column('note', 'first int'); }
step a_commit { COMMIT; }

session b
step b_create { SELECT dbqueue.create_queue('new'); }
step b_create_if_new { SELECT dbqueue.create_queue('new', if_not_exists => true); }
step b_ordering { SELECT dbqueue.set_option('queue', 'x', 'ordering', 'priority'); }
step b_overfill { SELECT dbqueue.enqueue_batch('x', ARRAY['1', '2']::jsonb[]); }
step b_dead_letter { SELECT dbqueue.set_option('queue', 'y', 'dead_letter', 'x'); }
step b_drop_dead_letter { SELECT dbqueue.drop_queue('y'); }
step b_transfer { SELECT dbqueue.create_transfer('ts', 't', 's', 'idle'); }
step b_drop_target { SELECT dbqueue.drop_queue('t'); }
step b_drop_qtm { SELECT dbqueue.drop_qtm('idle'); }
step b_add_column { SELECT dbqueue.add_message_column('note', 'second int'); }
step b_enqueue { SELECT dbqueue.enqueue('shown', jsonb_build_object('first', 1), id => 2); }
step b_use_new { SELECT dbq.enq_new(second => 1, msg_id => 1); }
step b_dequeue { SELECT body FROM dbqueue.dequeue('shown', 10); }
step b_repeatable { BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT count(*) FROM dbq.x; }
step b_commit { COMMIT; }

permutation a_create b_create a_commit
permutation a_create b_create_if_new a_commit
permutation a_create b_add_column a_commit b_use_new
permutation a_capacity b_ordering a_commit b_overfill
permutation a_dead_letter b_dead_letter a_commit
permutation a_dead_letter b_drop_dead_letter a_commit
permutation a_transfer b_transfer a_commit
permutation a_transfer b_drop_target a_commit
permutation a_transfer b_drop_qtm a_commit
permutation a_enqueue b_add_column a_commit b_dequeue
permutation a_add_column b_enqueue a_commit b_dequeue
permutation a_add_column b_add_column a_commit b_enqueue b_dequeue

# An old snapshot does not hide the other's change from the check.
permutation b_repeatable a_transfer a_commit b_transfer b_commit
permutation b_repeatable a_create a_commit b_add_column b_commit
