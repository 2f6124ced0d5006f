# Clearing away what dropped entities have left takes nothing that another transaction needs.

setup
{
	SELECT dbqueue.create_queue('s', role => 'source'), dbqueue.create_queue('t', role => 'source');
	SELECT dbqueue.create_queue('x');
	DO $$
	BEGIN
		PERFORM dbqueue.create_qtm('idle'), dbqueue.stop_qtm('idle');
		PERFORM dbqueue.create_transfer('old', 's', 'x', 'idle');
	END $$;
}

teardown
{
	DO $$
	BEGIN
		PERFORM dbqueue.drop_qtm('idle', force => true);
		PERFORM dbqueue.drop_queue(name, force => true) FROM dbqueue.queues;
	END $$;
}

session a
step a_begin { BEGIN; }
step a_create { SELECT dbqueue.create_queue('new', role => 'source'), dbqueue.create_transfer('new', 'new', 't', 'idle'); }
step a_drop_table { DROP TABLE dbq.s; }
step a_drop_service { SELECT dbqueue.drop_service('old'); }
step a_drop_queue { SELECT dbqueue.drop_queue('t'); }
step a_commit { COMMIT; }
step a_turns { SELECT key FROM dbqueue._turn WHERE key = 'services of t'; }

session b
step b_repeatable { BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT count(*) FROM dbq.x; }
step b_create { SELECT dbqueue.create_transfer('other', 't', 'x', 'idle'); }
step b_commit { COMMIT; }
step b_services { SELECT name FROM dbqueue._service ORDER BY name; }

# A service is an orphan only if the snapshot that shows it lacks its queue.
permutation a_begin a_create b_create a_commit b_services
permutation b_repeatable a_drop_table b_create b_commit b_services
permutation a_drop_table b_create b_services

# A dropped entity's turn stays while a snapshot is older than it.
permutation b_repeatable a_drop_queue a_drop_service a_turns b_commit
