# Migrations that run at the same time take turns, and one that changes nothing holds up nobody.

setup { SELECT dbqueue.create_queue('q'); }

teardown
{
	DO $$
	BEGIN
		PERFORM dbqueue.drop_queue(name, force => true) FROM dbqueue.queues;
		PERFORM dbqueue.drop_token_group('leader', if_exists => true);
		PERFORM dbqueue.drop_message_type('note', if_exists => true);
	END $$;
}

session a
setup { BEGIN; }
step a_look { SELECT dbqueue.define('queue', 'q'); }
step a_create { SELECT dbqueue.define('queue', 'new'); }
step a_capacity { SELECT dbqueue.define('queue', 'q', jsonb_build_object('capacity', 1)); }
step a_repeatable { SET TRANSACTION ISOLATION LEVEL REPEATABLE READ; SELECT count(*) FROM dbq.q; }
step a_group { SELECT dbqueue.define('token_group', 'leader'); }
step a_type { SELECT dbqueue.define('message_type', 'note', jsonb_build_object('columns', 'n int')); }
step a_commit { COMMIT; }

session b
setup { BEGIN; }
step b_look { SELECT dbqueue.define('queue', 'q'); }
step b_create { SELECT dbqueue.define('queue', 'new'); }
step b_ordering { SELECT dbqueue.define('queue', 'q', jsonb_build_object('ordering', 'priority')); }
step b_commit { COMMIT; }

session c
step c_capacity { SELECT dbqueue.define('queue', 'new', jsonb_build_object('capacity', 1)); }
step c_group { SELECT dbqueue.define('token_group', 'leader'); }
step c_type { SELECT dbqueue.define('message_type', 'note', jsonb_build_object('columns', 'n int')); }
step c_options { SELECT name, capacity, ordering FROM dbqueue.queue_options ORDER BY name; }

# If each kept the lock of its first look, the two changes would deadlock.
permutation a_look b_look a_capacity b_ordering a_commit b_commit c_options

# Nor does one that has lost the race to create a queue keep a lock on it.
permutation a_create b_create a_commit c_capacity b_commit c_options

# An entity that is newer than the snapshot is a reason to try again, and not a clash of names.
permutation a_repeatable c_group a_group a_commit b_commit
permutation a_repeatable c_type a_type a_commit b_commit
