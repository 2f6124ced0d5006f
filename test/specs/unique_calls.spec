# Unique calls, cancel and reschedule, beside each other and beside consumers.

setup
{
	SELECT dbqueue.create_queue('q');
	CREATE FUNCTION once(n int, action text = 'skip', delay interval = NULL) RETURNS text
		RETURN (SELECT outcome || ' ' || msg_id
			FROM dbqueue.enqueue_unique('q', 'k', to_jsonb(n), action, id => n, delay => delay));
	CREATE FUNCTION take() RETURNS jsonb
		RETURN (SELECT coalesce(jsonb_agg(body), '[]') FROM dbqueue.dequeue('q', 9));
}

teardown
{
	DROP FUNCTION once, take;
	SELECT dbqueue.drop_queue('q', force => true);
}

session a
step keyed { SELECT dbqueue.set_option('queue', 'q', 'key', 'queue'); }
step unordered { SELECT dbqueue.set_option('queue', 'q', 'key_concurrency', '5'); }
step first { SELECT once(1); }
step second { SELECT dbqueue.enqueue('q', '9', id => 9); }
step narrow { SELECT dbqueue.set_option('queue', 'q', 'capacity', '2'); }
step a_begin { BEGIN; }
step a_skip { SELECT once(2); }
step a_replace { SELECT once(2, 'replace'); }
step a_debounce { SELECT once(2, 'replace', '1 h'); }
step a_within { SELECT outcome FROM dbqueue.enqueue_unique('q', 'k', '2', within => '1 h'); }
step a_reschedule { SELECT dbqueue.reschedule('q', 1, now() + '1 h'); }
step a_commit { COMMIT; }
step a_rollback { ROLLBACK; }

session b
step b_begin { BEGIN; }
step b_repeatable { BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1; }
step b_skip { SELECT once(3); }
step b_replace { SELECT once(3, 'replace'); }
step b_within { SELECT outcome FROM dbqueue.enqueue_unique('q', 'k', '3', within => '1 h'); }
step b_cancel { SELECT dbqueue.cancel('q', 1); }
step b_track { SELECT state FROM dbqueue.track('q', 1); }
step b_commit { COMMIT; }

session c
step c_begin { BEGIN; }
step c_repeatable { BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1; }
step c_take { SELECT take(); }
step c_receive { SELECT msg_id FROM dbqueue.receive('q'); }
step c_commit { COMMIT; }
step c_rollback { ROLLBACK; }

# A second call waits for the first, and goes by how that ends.
permutation a_begin a_skip b_skip a_commit c_take
permutation a_begin a_skip b_skip a_rollback c_take
permutation a_begin a_within b_within a_commit c_take
permutation a_begin a_within b_within a_rollback c_take
permutation first a_begin a_debounce b_replace a_commit c_take

# An old snapshot changes no outcome, and fails no commit.
permutation b_repeatable first b_replace b_commit c_take

# A message that has absorbed a call waits for its commit. Once passed over, it absorbs no other's.
permutation first a_begin a_skip b_track c_take a_skip a_commit b_skip c_take
permutation first a_begin a_replace c_take b_replace a_commit c_take
permutation keyed first a_begin a_skip c_take a_commit b_skip c_take
permutation keyed unordered first a_begin a_replace c_take a_rollback b_skip c_take

# Nor is it for a consumer that could not see what that call's transaction has done.
permutation first c_repeatable a_skip c_take c_commit c_take

# A message in flight absorbs nothing and cannot be cancelled, and nobody waits for its consumer.
permutation first c_begin c_take b_track b_cancel b_skip c_rollback c_take
permutation first c_begin c_receive b_track b_cancel b_replace c_commit c_take
permutation keyed first c_begin c_take b_cancel b_skip c_commit c_take

# One that is being edited is waited for.
permutation first a_begin a_skip b_cancel a_commit c_take
permutation first a_begin a_debounce b_cancel a_commit b_track
permutation first a_begin a_reschedule b_replace a_commit c_take
permutation first b_repeatable a_reschedule b_cancel b_commit

# An edited head keeps its place, even for a consumer that sees none of its versions.
permutation keyed first second c_repeatable a_skip b_begin b_skip c_take b_commit c_commit c_take

# Its two versions take one place.
permutation first narrow b_begin b_skip second b_commit c_take
