# How to bring about each trouble that docs/troubles.md lists, in each kind of entity.
#
# In the SQL, @ stands for the name of one case. Its service and that service's queue have this name, and a transfer's
# target is @_in. WANTED feeds in the message that must arrive in the end, and OTHER feeds in any other.
package DBQueue::Troubles;

use strict;
use warnings FATAL => 'all';

use Exporter qw(import);

our @EXPORT_OK = qw(kinds troubles);

my $TARGET  = q{SELECT define('queue', '@', '{"backoff": ["1 day"]}')};
my $SOURCE  = q{SELECT create_queue('@', role => 'source')};
my $SINK    = q{SELECT define('queue', '@_in', '{"alert_after": "1 h"}')};
my $TABLE   = q{CREATE TABLE @ (note text PRIMARY KEY, sent boolean DEFAULT false)};
my $ENQUEUE = q{SELECT enqueue('@', '"BODY"')};
my $INSERT  = q{INSERT INTO @ VALUES ('BODY')};
my $HOP     = q{SELECT create_transfer('@', '@', '@_in', QTM)};

# queues, site: make its queues, here and at the other database. service: makes the rest. feed: sends BODY.
# entity: as health names it, unless it is the queue. out: where messages come out, if that is not the queue @.
my %KINDS = (
	'queue'          => { queues => $TARGET },
	'keyed queue'    => { queues => qq{$TARGET, set_option('queue', '\@', 'key', 'queue')} },
	'limited queue'  => { queues => qq{$TARGET, define('queue', '\@', '{"concurrency": 1, "rate": "1000/s"}')} },
	'source queue'   => { queues => "$SOURCE; $SINK", service => $HOP, out => 'sink' },
	'local transfer' => { queues => "$SOURCE; $SINK", service => $HOP, out => 'sink', entity => 'transfer @' },
	'remote transfer' => {
		queues  => $SOURCE,
		site    => $SINK,
		service => q{SELECT create_transfer('@', '@', 'far:site:@_in', QTM)},
		out     => 'site',
		entity  => 'transfer @'
	},
	'scheduled transfer' => {
		queues  => $SOURCE,
		site    => $SINK,
		service => q{SELECT create_transfer('@', '@', 'far:site:@_in', QTM, every => '1 day', duration => '12 h')},
		out     => 'site',
		entity  => 'transfer @'
	},
	'publisher' => {
		queues  => $SOURCE,
		service => q{SELECT create_publisher('@', '@', 'ipc://SOCKETS/@', qtm => QTM)},
		out     => 'socket',
		entity  => 'publisher @'
	},
	'certified publisher' => {
		queues  => $SOURCE,
		service => q{SELECT create_publisher('@', '@', 'ipc://SOCKETS/@', true, QTM);
			INSERT INTO secrets SELECT '@', add_listener('@', 'client')},
		out    => 'listener',
		entity => 'publisher @'
	},
	'worker group' => {
		queues  => $TARGET,
		service => q{INSERT INTO secrets SELECT '@', create_worker_group('@', '@', 'ipc://SOCKETS/@', '1 day', QTM)},
		out     => 'worker',
		entity  => 'worker_group @'
	},
	'handler' => {
		queues  => $TARGET,
		service => q{CREATE FUNCTION @(m dbqueue.message) RETURNS void LANGUAGE sql AS $$ SELECT public.handle('@', m) $$;
			SELECT create_handler('@', '@', 'public.@', QTM)},
		out    => 'table',
		entity => 'handler @'
	},
	'poller' => {
		queues  => "$TARGET; $TABLE",
		service => q{SELECT create_poller('@', '@', '@', status_column => 'sent', unread_value => 'false',
			read_value => 'true', polling_interval => '300 ms', qtm => QTM)},
		feed   => $INSERT,
		entity => 'poller @'
	},
	'cron' => {
		queues  => $TARGET,
		service => q{SELECT create_cron('@', '@', '0 0 29 2 *', qtm => QTM)},
		feed    => q{SELECT define('cron', '@', '{"cron": "1 s", "body": ["BODY"]}')},
		tidy    => q{SELECT set_option('cron', '@', 'cron', '0 0 29 2 *')},
		entity  => 'cron @'
	},
	'subscription' => {
		queues  => $SOURCE,
		service => q{SELECT create_subscription('@', '@', qtm => QTM)},
		out     => 'subscription',
		entity  => 'subscription @'
	},
	'capture' => {
		queues  => "$TARGET; $TABLE",
		service => q{SELECT create_capture('@', '@', '@')},
		feed    => $INSERT,
		entity  => 'capture @'
	});

sub kinds
{
	return map { $_ => { feed => $ENQUEUE, entity => '@', out => 'queue', %{ $KINDS{$_} } } } keys %KINDS;
}

my $LEASE      = q{SELECT FROM receive('@', lease => '1 day')};
my $REJECT     = q{CREATE INDEX @_picky ON dbq.QUEUE ((1 / (body::text !~ 'other')::int))};
my $STRANGER   = q{ALTER TABLE dbq.@ OWNER TO stranger};
my $LET_IN     = q{ALTER USER MAPPING FOR stranger SERVER site OPTIONS (SET user 'stranger')};
my $RETRYING   = [ await => q{state = 'retrying' FROM services WHERE name = '@'} ];
my $SHORTEN    = q{SELECT set_option('transfer', '@', 'duration', '100 ms')};
my $CLOSED     = [ await => q{state = 'scheduled' FROM services WHERE name = '@'} ];
my $MEND_CALLS = q{DELETE FROM faults WHERE name = '@'};
my $DEAD       = q{SELECT create_queue('@_dead'), define('queue', '@', '{"max_attempts": 1, "dead_letter": "@_dead"}')};

# A step is SQL, or [HOW => ARGUMENT]; see %STEPS in the test. An entry may also be {KIND => ..., others => ...}.
#
# cause:   the steps that bring the trouble about
# row:     the entity of the row, if it is not the kind's own
# by_hand: the steps for what the remedy says in words
# paste:   picks the remedy's statement to run. By default that is the first, and with 0 it is none.
# then:    the steps that follow the remedy
# reader:  the remedy is to start a consumer, so the row goes only when messages are taken
# qtm:     a QTM that the other troubles do not share
my %TROUBLES = (
	'No consumer takes its messages' => { cause => ['WANTED'], reader => 1 },
	'Attempts fail'                  => {
		cause => {
			handler        => [q{INSERT INTO faults VALUES ('@', 'fails'); WANTED}],
			'worker group' => [ 'WANTED', [ worker => 'fail' ] ],
			others         => [ 'WANTED', q{SELECT nack('@', receipt, reason => 'no luck') FROM receive('@')} ]
		},
		row     => '@',
		by_hand => [$MEND_CALLS],
		reader  => 1
	},
	'Leases run out' => { cause => [ 'WANTED', q{SELECT FROM receive('@', lease => '1 ms')} ], paste => 0, reader => 1 },
	'Consumers fail and roll back' =>
	  { cause => [ 'WANTED', ([ hold => q{SAVEPOINT s; SELECT FROM dequeue('@'); ROLLBACK TO s} ]) x 3 ], reader => 1 },
	'A `dequeue` is never committed'           => { cause => [ 'WANTED', [ hold => q{SELECT FROM dequeue('@')} ] ] },
	'A `receive` is never committed'           => { cause => [ 'WANTED', [ hold => $LEASE ] ] },
	"A transaction has locked a message's row" =>
	  { cause => [ 'WANTED', [ hold => 'SAVEPOINT s; SELECT FROM dbq.@ FOR SHARE' ] ] },
	'A prepared transaction has taken a message' => {
		cause => [ 'WANTED', [ hold => q{SELECT FROM dequeue('@'); PREPARE TRANSACTION '@'; BEGIN} ] ],
		paste => qr/^ROLLBACK/
	},
	'A call of its function hangs' => {
		cause   => [q{INSERT INTO faults VALUES ('@', 'hangs'); SELECT define('queue', '@', '{"backoff": ["0"]}'); WANTED}],
		row     => '@',
		by_hand => [$MEND_CALLS],
		qtm     => 'slow'
	},
	'A long lease is never settled' =>
	  { cause => { 'worker group' => [ 'WANTED', [ worker => 'extend' ] ], others => [ 'WANTED', $LEASE ] }, row => '@' },
	'Messages have become dead letters' => {
		cause => {
			handler => [ $DEAD, q{INSERT INTO faults VALUES ('@', 'fails'); WANTED} ],
			others  => [ "$DEAD; WANTED", q{SELECT nack('@', receipt) FROM receive('@')} ]
		},
		row     => '@_dead',
		by_hand => [$MEND_CALLS],
		paste   => qr/redrive/
	},

	"A key's head keeps failing" =>
	  { cause => [ 'OTHER; WANTED', q{SELECT nack('@', receipt) FROM receive('@')} ], reader => 1 },
	"A key's head was released or rescheduled for later" =>
	  { cause => [ 'OTHER; WANTED', q{SELECT release('@', receipt, '1 day') FROM receive('@')} ] },
	"A key's head stays in flight" => { cause => [ 'OTHER; WANTED', $LEASE ] },
	'Its `key_rate` is too low'    => {
		cause   => [ q{SELECT set_option('queue', '@', 'key_rate', '1/h'); OTHER; WANTED}, q{SELECT FROM dequeue('@')} ],
		by_hand => [q{SELECT set_option('queue', '@', 'key_rate', '1000/s')}]
	},
	'Its `concurrency` is too low' =>
	  { cause => [ 'OTHER; WANTED', $LEASE ], tidy => q{DELETE FROM dbq.@ WHERE body = '"other"'} },
	'Its `rate` is too low' =>
	  { cause => [ q{SELECT set_option('queue', '@', 'rate', '1/h'); OTHER; WANTED}, q{SELECT FROM dequeue('@')} ] },

	'It holds its `capacity`' => {
		cause => {
			'source queue' => [
				q{SELECT set_option('transfer', '@', 'retention', '1 day'), set_option('queue', '@', 'capacity', 1); OTHER}],
			others => [q{SELECT set_option('queue', '@', 'capacity', 1); OTHER}]
		},
		then => ['WANTED'],
		tidy => q{SELECT set_option('queue', '@', 'capacity', NULL)}
	},
	'It is locked exclusively'       => { cause => [ [ hold => 'LOCK dbq.@' ] ], then => ['WANTED'] },
	'Writers wait for a weaker lock' => { cause => [ [ hold => 'LOCK dbq.@ IN SHARE MODE' ], [ stall => 'WANTED' ] ] },
	'A command waits to lock it, and all others wait behind that' =>
	  { cause => [ [ hold => 'TABLE dbq.@' ], [ stall => 'BEGIN; LOCK dbq.@' ] ], then => ['WANTED'] },
	'One of its indexes, triggers or columns is gone' => {
		cause => {
			'source queue' => ['ALTER TABLE dbq.@ DROP CONSTRAINT "@$no"'],
			'keyed queue'  => ['DROP INDEX dbq."@$key"'],
			others         => ['DROP INDEX dbq."@$due"']
		},
		then => ['WANTED']
	},
	'Its dead-letter queue is gone' => { cause => [ $DEAD, 'DROP TABLE dbq.@_dead' ], then => ['WANTED'] },
	'It has no service' => { cause => [ q{SELECT drop_service('@')}, 'WANTED' ], by_hand => ['SERVICE'] },
	'A transaction has called `flush()`, and stays open' => { cause => [ [ hold => 'OTHER; SELECT flush()' ], 'WANTED' ] },

	'It is paused, and has work' => { cause => [ q{SELECT pause('@')},   'WANTED' ] },
	'Its QTM is stopped'         => { cause => [ 'SELECT stop_qtm(QTM)', 'WANTED' ], qtm => 'stopped' },
	'The database is a copy'     => { cause => ['WANTED'], in_copy => 1 },
	'Its process is stuck, as in a trigger or waiting for a synchronous standby' => {
		cause => [
			q{CREATE TRIGGER hang BEFORE UPDATE ON @ EXECUTE FUNCTION hang(); INSERT INTO faults VALUES ('@', 'hangs'); WANTED}],
		row     => 'qtm slow',
		by_hand => [$MEND_CALLS],
		qtm     => 'slow'
	},
	'Its target is full' => {
		cause => [ [ target => q{SELECT set_option('queue', 'QUEUE', 'capacity', 1), enqueue('QUEUE', '0')} ], 'WANTED' ],
		by_hand => { map { ("$_ transfer" => [ [ target => q{SELECT purge('QUEUE')} ] ]) } qw(remote scheduled) },

		# A cron soon fills any room that it is given.
		reader => { cron => 1 }
	},
	'Its target is gone' => {
		cause   => [ [ target => 'DROP TABLE dbq.QUEUE' ], 'WANTED' ],
		by_hand => { map { ("$_ transfer" => [ [ target => $SINK ] ]) } qw(remote scheduled) }
	},
	'Its owner may not enqueue to the target' => { cause => [ 'ALTER TABLE dbq.@ OWNER TO app', 'WANTED' ] },
	'The other server is down, or refuses the login' => { cause => [ $STRANGER, 'WANTED' ], by_hand => [$LET_IN] },
	'Its target rejects a message'                   => {
		cause => [ [ target => $REJECT ], 'OTHER; WANTED' ],
		tidy  => q{SELECT purge('@_dead')}
	},
	'A window ends in an error' => { cause => [ $STRANGER, 'WANTED', $RETRYING, $SHORTEN, $CLOSED ], by_hand => [$LET_IN] },
	'A window passes unused, or is too short' => {
		cause => [
			'SELECT stop_qtm(QTM)',
			'WANTED',
			qq{SELECT set_option('transfer', '\@', 'starts_at', clock_timestamp()); $SHORTEN},
			[ await => q{clock_timestamp() > (options ->> 'starts_at')::timestamptz + '100 ms'
				FROM service_options WHERE name = '@'} ],
			'SELECT start_qtm(QTM)'
		],
		qtm => 'night'
	},
	'Its only window is over' => {
		cause => [ q{SELECT define('transfer', '@', '{"every": null, "starts_at": "2020-01-01 UTC"}')}, 'WANTED' ] },
	'Its url cannot be opened' => {
		cause   => [ [ file => 'make' ], q{SELECT set_option(kind, name, 'url', 'ipc://SOCKETS/@.taken'::text)
			FROM services WHERE name = '@'}, 'WANTED' ],
		by_hand => [ [ file => 'remove' ] ]
	},
	'A listener does not fetch or confirm' => { cause => [q{SELECT add_listener('@', 'absent'); WANTED}], reader => 1 },
	'It has no listener'                   => {
		cause   => [ q{SELECT drop_listener('@', 'client')}, 'WANTED' ],
		by_hand => [q{UPDATE secrets SET secret = add_listener('@', 'client') WHERE name = '@'}],
		paste   => 0
	},
	'No worker is connected'              => { cause => ['WANTED'], reader => 1 },
	'Its owner may not connect or log in' => {
		cause => [ 'ALTER TABLE dbq.@ OWNER TO outcast; GRANT ALL ON ALL TABLES IN SCHEMA public TO outcast',
			$RETRYING, 'WANTED' ]
	},
	'Its function, table or column is gone' => {
		cause   => { handler => ['ALTER FUNCTION @ RENAME TO @_2; WANTED'], poller => ['ALTER TABLE @ RENAME sent TO was; WANTED'] },
		by_hand => { handler => ['ALTER FUNCTION @_2 RENAME TO @'],         poller => ['ALTER TABLE @ RENAME was TO sent'] }
	},
	'The queue rejects a row' =>
	  { cause => [ [ target => $REJECT ], 'OTHER; WANTED' ], by_hand => [q{DELETE FROM @ WHERE note = 'other'}] },
	'The queue rejects its message' => { cause => [ [ target => $REJECT ], 'OTHER' ], by_hand => ['WANTED'] },
	'Nobody reads it'               => { cause => ['WANTED'], paste => 0, reader => 1 },
	'A `consume` is never committed' => { cause => [ 'WANTED', [ hold => q{SELECT FROM consume('@')} ] ] },
	'A consumer keeps a snapshot while it waits for its turn' => {
		cause => [
			'OTHER',
			[ hold  => q{SELECT FROM consume('@')} ],
			[ stall => q{SELECT (SELECT count(*) FROM faults) FROM consume('@', wait => '1 h')} ]
		],
		row     => '@',
		by_hand => [ [ hold => 'ROLLBACK' ], ['await_stalled'] ],
		then    => ['WANTED']
	},
	'Its sequence is gone'              => { cause => ['DROP SEQUENCE dbq."@$cursor"; WANTED'] },
	'Its trigger is disabled'           => { cause => ['ALTER TABLE @ DISABLE TRIGGER USER'], then => ['WANTED'] },
	"The table's owner may not enqueue" => { cause => ['ALTER TABLE @ OWNER TO app'],         then => ['WANTED'] },
	'Its queue is gone'                 => { cause => ['DROP TABLE dbq.@'], by_hand => [$TARGET], paste => 0, then => ['WANTED'] },

	'A listener has missed messages by `time_limit`' => {
		cause => [
			q{SELECT set_option('publisher', '@', 'time_limit', '1 ms'); OTHER},
			[ await => q{failed = 1 FROM listeners WHERE publisher = '@'} ],
			q{SELECT set_option('publisher', '@', 'time_limit', NULL); WANTED}
		],
		paste => qr/resume/
	},
	'Its source was purged of messages that it had not got' =>
	  { cause => [ q{SELECT pause('@')}, 'OTHER', q{SELECT purge('@')}, 'WANTED' ] },
	'Messages left the source while it was dropped' => {
		cause => [
			q{SELECT create_publisher('@_2', '@', 'ipc://SOCKETS/@_2', qtm => QTM), pause('@'); OTHER},
			q{SELECT drop_service('@', force => true)},
			[ await => 'count(*) = 0 FROM dbq.@' ],
			'SERVICE; WANTED'
		]
	});

sub troubles { return %TROUBLES; }

1;
