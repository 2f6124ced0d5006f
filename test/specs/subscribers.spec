# A subscription beside producers, other consumers and administrators. This tester cannot see a wait for a
# message or for a prepared transaction, so 241_subscription_waits has those cases.

setup
{
	SET client_min_messages = error;
	SELECT dbqueue.create_queue('log', role => 'source');
	SELECT dbqueue.create_subscription('s', 'log', retention => '1 h');
	CREATE FUNCTION put(n int) RETURNS bigint RETURN dbqueue.enqueue('log', to_jsonb(n), id => n);
	CREATE FUNCTION take(max_messages int = 100, wait interval = '0') RETURNS jsonb
		RETURN (SELECT coalesce(jsonb_agg(body), '[]') FROM dbqueue.consume('s', max_messages, wait));
	CREATE FUNCTION look() RETURNS jsonb RETURN (SELECT coalesce(jsonb_agg(body), '[]') FROM dbqueue.peek('s'));
	SELECT put(1), put(2), put(3);
}
setup { CREATE TABLE receipts AS SELECT msg_id, receipt FROM dbqueue.peek('s'); }

teardown
{
	DROP FUNCTION put, take, look;
	DROP TABLE receipts;
	DO $$ BEGIN PERFORM dbqueue.drop_queue(name, force => true) FROM dbqueue.queues; END $$;
}

session a
setup { BEGIN; }
step a_put { SELECT put(4); }
step a_flush { SELECT dbqueue.flush(); }
step a_take { SELECT take(1); }
step a_confirm { SELECT dbqueue.confirm('s', receipt) FROM receipts WHERE msg_id = 2; }
step a_rewind { SELECT dbqueue.rewind('s', 0); }
step a_save { SAVEPOINT s; }
step a_undo { ROLLBACK TO s; }
step a_commit { COMMIT; }
step a_rollback { ROLLBACK; }
step a_prepare { PREPARE TRANSACTION 'subscribers'; }

session b
step b_put { SELECT put(5); }
step b_take { SELECT take(); }
step b_wait { SELECT take(wait => '3 min'); }
step b_look { SELECT look(); }
step b_confirm_1 { SELECT dbqueue.confirm('s', receipt) FROM receipts WHERE msg_id = 1; }
step b_confirm_2 { SELECT dbqueue.confirm('s', receipt) FROM receipts WHERE msg_id = 2; }

session admin
setup { SET client_min_messages = error; }
step rewind { SELECT dbqueue.rewind('s', 0); }
step rewind_to { SELECT dbqueue.rewind_to('s', '-infinity'); }
step pause { SELECT dbqueue.pause('s'); }
step resume { SELECT dbqueue.resume('s'); }
step set_option { SELECT dbqueue.set_option('subscription', 's', 'retention', '2 h'); }
step drop_service { SELECT dbqueue.drop_service('s', force => true); }
step remake { SELECT dbqueue.drop_service('s', force => true), dbqueue.create_subscription('s', 'log'); }
step drop_queue { SELECT dbqueue.drop_queue('log', force => true); }
step create_newest { SELECT dbqueue.create_subscription('late', 'log', 'newest'); }
step take_newest { SELECT jsonb_agg(body) FROM dbqueue.consume('late'); }
step commit_prepared { COMMIT PREPARED 'subscribers'; }
step rollback_prepared { ROLLBACK PREPARED 'subscribers'; }

# An open producer holds up nobody. One that has its numbers is not passed over.
permutation a_put b_put b_take a_commit b_take
permutation a_put a_flush b_put b_look b_take a_commit b_look b_take
permutation a_put a_flush b_put b_take a_rollback b_take
permutation a_put a_flush a_take a_take a_take a_take a_commit b_take
permutation a_put a_flush create_newest a_commit b_put take_newest

# Two consumers take turns, and peek shows what is not yet consumed for good.
permutation a_take b_take b_look a_commit b_take
permutation a_take b_wait a_take a_commit
permutation a_take b_wait a_rollback
permutation a_save a_take b_wait a_undo a_take a_commit
permutation a_take a_prepare b_take commit_prepared b_take
permutation a_take a_prepare b_take rollback_prepared b_take

# confirm waits for a consumer, and never moves the cursor back.
permutation a_take b_confirm_1 a_commit b_take
permutation a_take b_confirm_1 a_rollback b_take
permutation a_take b_confirm_2 a_commit b_take
permutation a_confirm b_confirm_1 a_commit b_take
permutation a_confirm b_take b_wait a_commit

# Whoever rewinds or drops waits for an open consumer, which can go on meanwhile. Other changes do not wait.
permutation a_take rewind a_take a_commit b_confirm_2 b_take
permutation a_take rewind_to a_take a_commit b_take
permutation a_take pause a_take a_commit b_take resume b_take
permutation a_take set_option a_take a_commit b_confirm_2 b_take
permutation a_take drop_service a_take a_commit b_take
permutation a_take drop_queue a_take a_commit b_take

# A second consumer, or a confirm, that was waiting sees the change.
permutation a_take b_wait(rewind) rewind a_commit
permutation a_take b_confirm_2(rewind) rewind a_commit b_take
permutation a_take b_wait(set_option) set_option a_commit
permutation a_take b_wait(remake) remake a_commit
permutation a_take b_wait(drop_service) drop_service a_commit
permutation a_take b_wait(drop_queue) drop_queue a_commit

# Rewinding and consuming in one transaction, in either order, while others wait.
permutation b_confirm_2 a_rewind b_wait a_take a_commit
permutation b_confirm_2 a_rewind b_wait a_take a_rollback
permutation a_take b_wait a_rewind a_take a_take a_commit
permutation a_rewind b_confirm_2 a_take a_commit b_take
permutation a_rewind pause a_take a_commit resume b_take
permutation a_take pause a_rewind a_commit resume b_take
