# One server, its SQL clients, and the ways to end them.
package Torture::Site;

use strict;
use warnings FATAL => 'all';

use Carp qw(croak);
use DBQueue::Holds qw(holds_faults holds_schema);
use DBQueue::Load;
use DBQueue::Random qw(chance pick);
use DBQueue::Requests qw(requests_faults requests_schema);
use DBQueue::Runner;
use DBQueue::Script;
use DBQueue::Session;
use DBQueue::Subscriptions  qw(reading_to_the_end reading_unit subscriptions_schema);
use DBQueue::Test           qw(new_node wait_for);
use Digest::MD5             qw(md5);
use File::Basename          qw(dirname);
use File::Path              qw(remove_tree);
use PostgreSQL::Test::Utils qw(append_to_file slurp_file);
use Time::HiRes             qw(sleep);

# Each client starts one transaction at each beat.
our $BEAT_SECONDS = 0.25;
my $CLIENTS           = 3;
my $BEATS_IN_A_SCRIPT = 40;
my $ACCOUNTS          = 5;

my $sites = 0;

# new(NAME, leased => A QUEUE WITH max_attempts, key_memory => SIZE,
#     readers => {SUBSCRIPTION => 'consume' OR 'peek'}, and the arguments of DBQueue::Script)
sub new
{
	my ($class, $name, %queues) = @_;
	my $node = new_node($name, preload => 1, init => { allows_streaming => 1 }, conf => <<~"CONF");
		dbqueue.key_memory = $queues{key_memory}
		wal_keep_size = 128MB  # for a standby to catch up
		dbqueue.remote_timeout = '2 s'
		restart_after_crash = on
		max_worker_processes = 24
		autovacuum_naptime = '10 s'
		authentication_timeout = '10 s'  # a shutdown waits that long for a frozen connection
		CONF
	my $first_id = ++$sites * 1_000_000_000_000;

	$node->safe_psql('postgres',
		    DBQueue::Load::ledger()
		  . holds_schema()
		  . requests_schema()
		  . subscriptions_schema()
		  . join('', map { slurp_file(dirname(__FILE__) . "/../$_.sql") } qw(site repairs ddl ticks health))
		  . "ALTER SEQUENCE ids RESTART $first_id");
	return bless {
		%queues,
		name       => $name,
		node       => $node,
		admin      => DBQueue::Session->new($node),
		script     => DBQueue::Script->new(%queues),
		directory  => PostgreSQL::Test::Utils::tempdir(),
		clients    => [],
		errors     => [],
		log_offset => 0,
	}, $class;
}

sub name { my ($self) = @_; return $self->{name}; }
sub node { my ($self) = @_; return $self->{node}; }

sub query
{
	my ($self, $sql) = @_;
	return $self->{admin}->query($sql);
}

# Each script has a seed of its own, so that it does not depend on when the others ended.
sub begin_round
{
	my ($self, $seed) = @_;
	@$self{qw(seed scripts)} = ($seed, 0);
	$self->keep_busy;
	return;
}

sub keep_busy
{
	my ($self) = @_;
	$self->_reap;
	while (@{ $self->{clients} } < $CLIENTS)
	{
		my $name = 'client' . ++$self->{scripts};
		my $file = "$self->{directory}/$name.sql";

		srand unpack 'N', md5("$self->{seed} $self->{name} $name");
		append_to_file($file, join '', map { $self->_beat($name) } 1 .. $BEATS_IN_A_SCRIPT);
		push @{ $self->{clients} },
		  {
			runner  => DBQueue::Runner->start($self->{node}, $name, $file),
			file    => $file,
			orphans => pick(qw(COMMIT ROLLBACK))
		  };
	}
	return;
}

sub _beat
{
	my ($self, $client) = @_;
	my @calls;

	# Fan-out brings more than the scripts would take.
	push @calls, sprintf q{consume_checked('%s', 1000, NULL)}, pick(@{ $self->{outputs} }) if chance(0.2);
	if (my $queue = $self->{leased})
	{
		push @calls, "lease('$queue', 5, NULL, '" . pick(10, 300) . " ms')",
		  "settle('$queue', 5, '" . pick(qw(ack ack nack extend)) . "')";
		push @calls, q{dbqueue.redrive('dead', 2)} if chance(0.1);
	}
	return _keyed_beat($client), _unique_beat($client), $self->_reading_beat($client), $self->{script}->generate($client, 1),
	  map { "SELECT $_;\n" } @calls, "await_beat($BEAT_SECONDS)";
}

# The queue "accounts" has books of its own, those of DBQueue::Holds. Its leases outlive a client only briefly.
sub _keyed_beat
{
	my ($client) = @_;
	my @statements = chance(0.5) ? "CALL offer('accounts', 4, $ACCOUNTS)" : ();

	push @statements, chance(0.1)
	  ? ('BEGIN', q{SELECT hold('accounts', 3, NULL, '5 ms')}, "PREPARE TRANSACTION '$client:keyed'",
		pick(qw(COMMIT ROLLBACK)) . " PREPARED '$client:keyed'")
	  : q{CALL race('accounts', '500 ms')};
	return map { "$_;\n" } @statements;
}

sub _reading_beat
{
	my ($self, $client) = @_;
	my $readers = $self->{readers} or return;
	my $name    = pick(sort keys %$readers);
	return map { "$_;\n" } reading_unit($client, $name, $readers->{$name});
}

# Checks the order in which the subscriptions were read. Returns the number of messages, and the faults.
sub audit_readings
{
	my ($self) = @_;
	my $faults = $self->query('SELECT * FROM read_out_of_order LIMIT 10');
	my $count  = $self->query('SELECT count(*) FROM readings; TRUNCATE readings');
	return $count, length $faults ? "$self->{name}: $faults" : ();
}

# The queue "wishes" has the books of DBQueue::Requests.
sub _unique_beat
{
	my ($client) = @_;
	my $key = pick(1, 2);
	my @statements = chance(0.1)
	  ? ('BEGIN', 'SELECT ' . pick("request('wishes', '$key')", q{run_jobs('wishes', 2)}),
		"PREPARE TRANSACTION '$client:unique'", pick(qw(COMMIT ROLLBACK)) . " PREPARED '$client:unique'")
	  : "CALL produce_requests('wishes', '$key')";

	splice @statements, pick(0, scalar @statements), 0, q{CALL consume_requests('wishes')} if chance(0.6);
	return map { "$_;\n" } @statements;
}

# Checks the books of "wishes" and throws them away. Returns the number of absorbed calls, and the faults.
sub audit_requests
{
	my ($self) = @_;
	my $faults = $self->{node}->safe_psql('postgres', requests_faults());
	my $calls  = $self->query(<<~'SQL');
		SELECT count(*) FROM requests WHERE outcome <> 'enqueued';
		TRUNCATE requests, runs;
		DELETE FROM dbq."wishes$history";
		SQL
	return $calls, length $faults ? "$self->{name}: $faults" : ();
}

# Checks the books of "accounts" and throws them away. Returns the number of holds, and the faults.
sub audit_keys
{
	my ($self) = @_;
	my $faults = $self->{node}->safe_psql('postgres', holds_faults());
	my $holds  = $self->query('SELECT count(*) FROM holds; TRUNCATE offers, holds');
	return $holds, length $faults ? "$self->{name}: $faults" : ();
}

# Waits for the cron to catch up, and takes its messages. Returns their number, and the faults.
sub audit_ticks
{
	my ($self) = @_;
	my $now = $self->query('SELECT now()');

	wait_for(sub { $self->query("SELECT max(tick_of(msg_headers)) > '$now'::timestamptz - interval '1 s' FROM dbq.seconds") },
		't', "$self->{name}: the cron has caught up");
	my ($count, $faults) = split /\|/, $self->query('SELECT * FROM take_ticks()'), 2;
	return $count, length $faults ? "$self->{name}: $faults" : ();
}

sub _reap
{
	my ($self) = @_;
	my @ended = grep { $_->{runner}->has_ended } @{ $self->{clients} };
	for my $client (@ended)
	{
		push @{ $self->{errors} }, $client->{runner}->unexpected_error;
		$client->{runner}->resolve_orphans($self->{admin}, $client->{orphans});
		unlink $client->{file};
		$self->{clients} = [ grep { $_ != $client } @{ $self->{clients} } ];
	}
	return;
}

sub stop_clients
{
	my ($self) = @_;
	$_->{runner}->vanish for @{ $self->{clients} };
	while (@{ $self->{clients} })
	{
		sleep 0.01;
		$self->_reap;
	}
	return;
}

# Consumes what has arrived, and says what is left. Each subject has empty ranges of its own.
sub drain
{
	my ($self) = @_;
	my @calls;

	for my $queue (@{ $self->{outputs} })
	{
		push @calls, map { "consume_checked('$queue', 100000, $_)" } q{'a'}, q{'b'}, 'NULL';
	}
	push @calls, q{hold('accounts', 100000, NULL, '0')}, q{run_jobs('wishes', 100000)};
	push @calls, "consume('$self->{leased}', 100000, NULL)", 'bury()' if $self->{leased};
	$self->query(reading_to_the_end(%{ $self->{readers} })) if $self->{readers};
	my $left = $self->query(join('', map { "SELECT FROM $_;" } @calls) . 'SELECT leftovers()') =~ s/^\n+//r;
	return length $left ? "$self->{name}: $left" : ();
}

# The clients' unexpected errors and the log's signs of harm, since the last call.
sub take_errors
{
	my ($self) = @_;
	my $log = slurp_file($self->{node}->logfile, $self->{log_offset});

	$self->{log_offset} += length $log;
	return map { "$self->{name}: $_" } splice(@{ $self->{errors} }),
	  grep { /terminated by signal (?!9:)|PANIC:|TRAP:|leak|was not closed|Sanitizer|runtime error:/ } split /\n/, $log;
}

# Calls a procedure of repairs.sql or ddl.sql. A prepared transaction may hold a lock that it needs until its
# client's end is noticed.
sub repair
{
	my ($self, $call) = @_;
	wait_for(
		sub {
			$self->keep_busy;
			my $error = $self->{admin}->query_error("CALL $call");
			return $error if $error =~ /^ERROR: +(?:55P03|40P01)/;
			push @{ $self->{errors} }, $error || ();
			return 'over';
		},
		'over',
		"$self->{name}: $call");
	return;
}

# In these, CHOICE is any whole number, and picks the victim. They are false if there was none.

sub kill_client
{
	my ($self, $choice) = @_;
	$self->{clients}[ $choice % $CLIENTS ]{runner}->vanish;
	return 1;
}

sub terminate_client
{
	my ($self, $choice) = @_;
	$self->{clients}[ $choice % $CLIENTS ]{runner}->terminate($self->{admin});
	return 1;
}

sub _pick_process
{
	my ($self, $condition, $choice) = @_;
	my @pids = split /\n/, $self->query("SELECT pid FROM pg_stat_activity WHERE $condition ORDER BY backend_start");
	return @pids ? $pids[ $choice % @pids ] : undef;
}

sub terminate
{
	my ($self, $condition, $choice) = @_;
	my $pid = $self->_pick_process($condition, $choice) or return 0;
	return $self->query("SELECT pg_terminate_backend($pid)") eq 't';
}

# The postmaster then ends all other processes, and recovers.
sub kill_qtm
{
	my ($self, $choice) = @_;
	my $pid = $self->_pick_process(q{backend_type = 'dbqueue qtm'}, $choice) or return 0;
	my $checkpointer = $self->_pick_process(q{backend_type = 'checkpointer'}, 0);

	kill 'KILL', $pid or return 0;
	return $self->_outage(
		sub {
			wait_for(
				sub {
					$self->{node}->safe_psql('postgres',
						"SELECT pid <> $checkpointer FROM pg_stat_activity WHERE backend_type = 'checkpointer'");
				},
				't',
				"$self->{name} recovers");
		});
}

sub restart
{
	my ($self, $mode) = @_;
	return $self->_outage(sub { $self->{node}->stop($mode); $self->{node}->start });
}

# The server crashes, and a standby is promoted at its address. The standby is made from a backup taken under
# load, and is given all of the WAL, so that it loses no commit and the books must still agree.
sub fail_over
{
	my ($self) = @_;
	my $node = $self->{node};
	my ($data, $copy) = ($node->data_dir, $node->backup_dir . '/standby');

	$node->backup('standby', backup_options => ['--wal-method=none']);
	return $self->_outage(
		sub {
			$node->stop('immediate');
			remove_tree("$copy/pg_wal");
			rename "$data/pg_wal", "$copy/pg_wal" or croak "could not move the WAL: $!";
			remove_tree($data);
			rename $copy, $data or croak "could not move the standby: $!";
			$node->set_standby_mode;
			$node->start;
			$node->promote;
		});
}

sub _outage
{
	my ($self, $action) = @_;

	$_->{runner}->expect_hit for @{ $self->{clients} };
	$self->{admin}->quit;
	$action->();
	$self->{admin} = DBQueue::Session->new($self->{node});
	return 1;
}

sub quit
{
	my ($self) = @_;
	$self->{admin}->quit;
	return;
}

1;
