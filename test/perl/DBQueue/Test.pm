# Servers and waiting, for the TAP tests.
package DBQueue::Test;

use strict;
use warnings FATAL => 'all';

use Carp qw(croak);
use Exporter qw(import);
use PostgreSQL::Test::Cluster;
use PostgreSQL::Test::Utils ();
use Test::More;
use Time::HiRes qw(sleep time);

our @EXPORT_OK = qw(crash drain_ids enqueue_ids memory_below new_copy new_node peak_private_kilobytes
  process_kilobytes wait_for wait_for_ids wait_for_query);

# new_node(NAME, preload => 0|1, conf => LINES, init => {OPTIONS OF init}, install_path => DIRECTORY)
#
# Returns a running PostgreSQL::Test::Cluster, with dbqueue created in its UTF8 database "postgres".
sub new_node
{
	my ($name, %options) = @_;
	my %init = %{ $options{init} // {} };
	$init{extra} = [ '--encoding=UTF8', '--no-locale', @{ $init{extra} // [] } ];

	my $node = PostgreSQL::Test::Cluster->new($name, install_path => $options{install_path});
	$node->init(%init);
	$node->append_conf('postgresql.conf', <<~'CONF');
		log_statement = none
		max_connections = 50
		max_prepared_transactions = 10
		max_worker_processes = 16
		shared_buffers = 32MB
		CONF
	$node->append_conf('postgresql.conf', "shared_preload_libraries = 'dbqueue'")
	  if $options{preload};
	$node->append_conf('postgresql.conf', $options{conf}) if defined $options{conf};
	$node->start;
	$node->safe_psql('postgres', 'CREATE EXTENSION dbqueue');
	return $node;
}

# new_copy(NODE, NAME, OPTIONS OF init_from_backup)
#
# Returns a running server made from a base backup of NODE: a standby with has_streaming => 1.
sub new_copy
{
	my ($node, $name, @options) = @_;
	my $copy = PostgreSQL::Test::Cluster->new($name);

	$node->backup($name);
	$copy->init_from_backup($node, $name, @options);
	$copy->start;
	return $copy;
}

# wait_for(PROBE, EXPECTED, NAME)
#
# One test: calls PROBE until it returns EXPECTED, a string or a pattern. An exception counts as
# "not yet". After PG_TEST_TIMEOUT_DEFAULT seconds the test fails with the last value, and the
# script ends, since each later wait would take as long.
sub wait_for
{
	my ($probe, $expected, $name) = @_;
	local $Test::Builder::Level = $Test::Builder::Level + 1;
	my $deadline = time + $PostgreSQL::Test::Utils::timeout_default;
	my $pause = 0.005;
	my $seen;

	while (1)
	{
		my $returned = eval { $seen = $probe->() // '(undef)'; 1 };
		return pass($name) if $returned && (ref $expected ? $seen =~ $expected : $seen eq $expected);
		$seen = "exception: $@" if !$returned;
		last if time > $deadline;
		sleep $pause;
		$pause *= 2 if $pause < 0.1;
	}
	fail($name);
	diag("    last seen: $seen\n     expected: $expected");
	croak "timed out waiting for: $name";
}

# wait_for_query(NODE, SQL, EXPECTED, NAME, dbname => 'postgres')
#
# wait_for on the output of a query, which runs on a new connection each time.
sub wait_for_query
{
	my ($node, $sql, $expected, $name, %options) = @_;
	local $Test::Builder::Level = $Test::Builder::Level + 1;
	return wait_for(sub { $node->safe_psql($options{dbname} // 'postgres', $sql) },
		$expected, $name // $sql);
}

# enqueue_ids(NODE, QUEUE, FIRST, LAST, dbname => 'postgres')
#
# Enqueues, in one transaction, a message for each number, which is both its id and its body.
sub enqueue_ids
{
	my ($node, $queue, $first, $final, %options) = @_;
	$node->safe_psql($options{dbname} // 'postgres', <<~"SQL");
		SELECT count(dbqueue.enqueue('$queue', to_jsonb(n), id => n))
		FROM generate_series($first, $final) n
		SQL
	return;
}

# wait_for_ids(NODE, QUEUE, [IDS], NAME, dbname => 'postgres')
#
# wait_for the queue to hold exactly these messages, in this order.
sub wait_for_ids
{
	my ($node, $queue, $ids, $name, %options) = @_;
	local $Test::Builder::Level = $Test::Builder::Level + 1;
	return wait_for_query($node,
		"SELECT string_agg(msg_id::text, ' ' ORDER BY msg_no) FROM dbq.$queue",
		"@$ids", $name, %options);
}

# Dequeues all that is ready, and returns the ids, joined by spaces.
sub drain_ids
{
	my ($node, $queue) = @_;
	return $node->safe_psql('postgres', "SELECT msg_id FROM dbqueue.dequeue('$queue', 10000)") =~
	  tr/\n/ /r;
}

# memory_below(USED, LIMIT, NAME)
#
# One test of a process's size. The sanitizer adds memory of its own, and holds freed memory back.
sub memory_below
{
	my ($used, $limit, $name) = @_;
	local $Test::Builder::Level = $Test::Builder::Level + 1;
	return Test::Builder->new->skip("not under the sanitizer: $name") if $ENV{SANITIZE};
	return cmp_ok($used, '<', $limit, $name);
}

# The sizes in a process's /proc status, by name. Dies if the process is gone.
sub process_kilobytes
{
	my ($pid) = @_;
	return { PostgreSQL::Test::Utils::slurp_file("/proc/$pid/status") =~ /^(\w+):\s+(\d+) kB/mg };
}

sub peak_private_kilobytes
{
	my ($pid) = @_;
	my $kilobytes = process_kilobytes($pid);
	return $kilobytes->{VmHWM} - $kilobytes->{RssFile} - $kilobytes->{RssShmem};
}

# Stops the server with no checkpoint, and starts it again.
sub crash
{
	my ($node) = @_;
	$node->stop('immediate');
	$node->start;
	return;
}

1;
