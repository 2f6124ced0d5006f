# Concurrent random producers and consumers, with faults, and the checks on their books.
#
# The seed fixes every script and fault; how they interleave is up to the machine.
package DBQueue::Load;

use strict;
use warnings FATAL => 'all';

use Carp            qw(croak);
use DBQueue::Random qw(chance weighted);
use DBQueue::Runner;
use DBQueue::Script;
use DBQueue::Session;
use DBQueue::Test           qw(crash wait_for);
use File::Basename          qw(dirname);
use List::Util              qw(uniq);
use PostgreSQL::Test::Utils qw(append_to_file slurp_file);
use Test::More;
use Time::HiRes qw(sleep time);

my $CLIENTS                  = 5;
my $SCRIPTS_IN_A_ROUND       = 15;
my $TRANSACTIONS_IN_A_SCRIPT = 40;

# The functions and tables of the books, as SQL.
sub ledger
{
	return slurp_file(dirname(__FILE__) . '/ledger.sql');
}

# The ledger's views that are empty if all is well.
sub faults
{
	return qw(lost repeated_or_invented numbers_reused out_of_commit_order transactions_torn
	  branches_disagreeing);
}

# new(NODE, routes => [[FIRST QUEUE, LAST QUEUE], ...], ranked => NAME OF THE PRIORITY QUEUE)
sub new
{
	my ($class, $node, %options) = @_;
	my @routes = @{ $options{routes} };
	my %queues = (
		inputs  => [ uniq map { $_->[0] } @routes ],
		outputs => [ uniq map { $_->[1] } @routes ],
		ranked  => $options{ranked});

	$node->safe_psql('postgres', ledger());
	$node->safe_psql(
		'postgres',
		'INSERT INTO routes VALUES ' . join ', ',
		map { "('$_->[0]', '$_->[1]', '$_->[0]' = '$_->[1]')" } @routes);
	return bless {
		%queues,
		node        => $node,
		script      => DBQueue::Script->new(%queues),
		admin       => DBQueue::Session->new($node),
		directory   => PostgreSQL::Test::Utils::tempdir(),
		last_client => 0,
	}, $class;
}

# round(NAME, crash => 0|1, hold_snapshot => 0|1)
#
# A crash wipes what the engine remembers, so each round ends by proving that nothing is stranded.
sub round
{
	my ($self, $name, %options) = @_;
	my @waiting = map { $self->_plan_client } 1 .. $SCRIPTS_IN_A_ROUND;
	my $holder  = DBQueue::Session->new($self->{node});

	$holder->query('BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1') if $options{hold_snapshot};
	$waiting[ $CLIENTS + rand(@waiting - $CLIENTS) ]{fault} = 'crash' if $options{crash};

	is(join("\n", $self->_run(@waiting)), '', "$name: no client meets an unexpected error");
	$self->_drain($name);
	$holder->quit;
	return;
}

sub check_books
{
	my ($self) = @_;
	my $admin = $self->{admin};

	$admin->query('ANALYZE');
	for my $view (faults())
	{
		is($admin->query("SELECT * FROM $view LIMIT 10"), '', 'none: ' . $view =~ tr/_/ /r);
	}
	my $checked = $admin->query('SELECT count(returned) FROM delivered');
	cmp_ok($checked, '>', 1000, "the order of $checked deliveries was checked");
	$admin->quit;
	return;
}

# A QTM that is terminated often rests for long, and would then meet no concurrency.
sub _plan_client
{
	my ($self) = @_;
	my $name   = 'client' . ++$self->{last_client};
	my $file   = "$self->{directory}/$name.sql";

	append_to_file($file, $self->{script}->generate($name, $TRANSACTIONS_IN_A_SCRIPT));
	return {
		name    => $name,
		file    => $file,
		fault   => weighted(none => 10, client => 4, worker => 1),
		victim  => int rand 1000,
		orphans => chance(0.5) ? 'COMMIT' : 'ROLLBACK',
	};
}

# Returns the unexpected errors.
sub _run
{
	my ($self, @waiting) = @_;
	my $deadline = time + $PostgreSQL::Test::Utils::timeout_default;
	my (@running, @errors);

	while (@waiting || @running)
	{
		croak 'the clients are stuck' if time > $deadline;
		if (@waiting && @running < $CLIENTS)
		{
			my $client = shift @waiting;
			$self->_inject($client, @running);
			$client->{runner} = DBQueue::Runner->start($self->{node}, @$client{qw(name file)});
			push @running, $client;
			next;
		}
		sleep 0.005;
		my @ended = grep { $_->{runner}->has_ended } @running;
		for my $client (@ended)
		{
			push @errors, $client->{runner}->unexpected_error;
			$client->{runner}->resolve_orphans($self->{admin}, $client->{orphans});
			@running = grep { $_ != $client } @running;
		}
	}
	return @errors;
}

sub _inject
{
	my ($self, $plan, @running) = @_;

	if ($plan->{fault} eq 'crash')
	{
		$_->{runner}->expect_hit for @running;
		$self->{admin}->quit;
		crash($self->{node});
		$self->{admin} = DBQueue::Session->new($self->{node});
	}
	elsif ($plan->{fault} eq 'worker')
	{
		$self->{admin}->query(<<~'SQL');
			SELECT pg_terminate_backend(pid) FROM pg_stat_activity
			WHERE backend_type = 'dbqueue qtm'
			SQL
	}
	elsif ($plan->{fault} eq 'client' && @running)
	{
		$running[ $plan->{victim} % @running ]{runner}->terminate($self->{admin});
	}
	return;
}

# By subject first, since that order has an index, and so empty ranges, of its own.
sub _drain
{
	my ($self, $name) = @_;
	my @outputs  = @{ $self->{outputs} };
	my $take_all = join '', map {
		my $queue = $_;
		map { "SELECT FROM consume_checked('$queue', 100000, $_);" } q{'a'}, q{'b'}, 'NULL'
	} @outputs;
	my $stored = join ' + ', map { "(SELECT count(*) FROM dbq.$_)" } uniq @{ $self->{inputs} },
	  @outputs;
	my $error = '';

	wait_for(
		sub {
			$error ||= $self->{admin}->query_error($take_all);
			return $error ? '0|0' : $self->{admin}->query("SELECT count(*), $stored FROM lost");
		},
		'0|0',
		"$name: every message arrives, and the queues are left empty");
	is($error, '', "$name: none is stranded");
	return;
}

1;
