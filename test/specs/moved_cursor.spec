# Above READ COMMITTED, a cursor can be moved only from where the transaction sees it.

setup
{
	SELECT dbqueue.create_queue('s', role => 'source'), dbqueue.create_queue('t');
	DO $$ BEGIN PERFORM dbqueue.create_qtm('idle'), dbqueue.stop_qtm('idle'); END $$;
	SELECT dbqueue.create_transfer('st', 's', 't', 'idle');
}

teardown
{
	DO $$
	BEGIN
		PERFORM dbqueue.drop_queue(name, force => true) FROM dbqueue.queues ORDER BY name;
		PERFORM dbqueue.drop_qtm('idle', force => true);
	END $$;
}

session admin
setup { BEGIN ISOLATION LEVEL SERIALIZABLE; SELECT count(*) FROM dbq.s; }
step rewind { SELECT dbqueue.rewind('st', 0); }
step commit { COMMIT; }

# What a step of the transfer does.
session qtm
step advance { DO $$ BEGIN PERFORM dbqueue._advance(id, 5, 5) FROM dbqueue._service WHERE name = 'st'; END $$; }

permutation rewind commit
permutation advance rewind commit
