# Sides that move a backlog from one server to another over loopback TCP, for Bench::Measure.
# The time runs from the command to start until the last message is visible in the target.
package Bench::Backlog;

use strict;
use warnings FATAL => 'all';

use Bench::Peer qw(start_peer);
use Bench::Queue;
use Bench::Server qw(await sql);
use Bench::Settings qw(%SETTING);
use Bench::Table;
use Carp qw(croak);
use Exporter qw(import);
use IPC::Run ();
use POSIX qw(ceil);
use Time::HiRes qw(time);

our @EXPORT_OK = qw(copy_pipe fill_backlog replication start_sites transfers);

my $TRANSACTION_ROWS = 1000;

# Returns two of Bench::Peer's servers. The first knows the second as the data source bench:target.
sub start_sites
{
	# Or the launcher of logical replication rests for up to 5 s before it starts a worker.
	my $to = start_peer('target', q{wal_retrieve_retry_interval = '10ms'});
	my $from = start_peer('source', 'wal_level = logical');
	sql($to->{database}, q{SELECT dbqueue.create_domain('bench', 'target')});
	sql($from->{database}, <<~"SQL");
		CREATE SERVER target FOREIGN DATA WRAPPER dbqueue
		OPTIONS (host '127.0.0.1', port '$to->{port}', dbname 'postgres');
		CREATE USER MAPPING FOR CURRENT_USER SERVER target OPTIONS (user 'postgres', password '$to->{password}');
		SELECT dbqueue.create_data_source('bench:target', 'target')
		SQL
	return ($from, $to);
}

# Fills a Bench::Store with one round's messages, or with a SHARE of them. Returns their number.
sub fill_backlog
{
	my ($queue, $share) = @_;
	my $transactions = ceil(250 * $SETTING{seconds} * ($share // 1));
	sql($queue->{database},
			'CHECKPOINT; SET synchronous_commit = off;'
		  . $queue->enqueue($TRANSACTION_ROWS) x $transactions
		  . 'CHECKPOINT');
	return $transactions * $TRANSACTION_ROWS;
}

# Calls START, and waits until each of the empty TARGETS has ROWS rows. KEY is an indexed column
# that counts without gaps.
sub _time_arrival
{
	my ($rows, $key, $start, @targets) = @_;
	my $database = $targets[0]{database};
	sql($database, 'CHECKPOINT');

	my $began = time;
	$start->();
	await($database, join ' AND ', map { "(SELECT max($key) - min($key) + 1 >= $rows FROM $_->{table})" } @targets);
	my $seconds = time - $began;

	my @wrong = grep { $_ != $rows } split /\n/, sql($database, join ';', map { $_->length_query } @targets);
	croak "a target received $wrong[0] rows, not $rows" if @wrong;
	sql($database, 'TRUNCATE ' . join ', ', map { $_->{table} } @targets);
	return { rate => $rows * @targets / $seconds };
}

# transfers(FROM, TO, LAYOUT, COUNT, SHARE): COUNT transfers from one source, each to a queue of its
# own. SHARE is that of fill_backlog.
sub transfers
{
	my ($from, $to, $layout, $count, $share) = @_;
	my $source = Bench::Queue->new($from->{database}, "${layout}_$count", $layout, role => 'source');
	my @targets = map { Bench::Queue->new($to->{database}, "$source->{name}_$_", $layout) } 1 .. $count;
	my $names = join ',', map { $_->{name} } @targets;
	my $for_each = sub { sql($from->{database}, "SELECT $_[0] FROM unnest('{$names}'::text[]) name") };
	$for_each->("dbqueue.create_transfer(name, '$source->{name}', 'bench:target:' || name), dbqueue.pause(name)");

	my $measure = sub {
		my $rows = fill_backlog($source, $share);
		my $figures = _time_arrival($rows, 'msg_no', sub { $for_each->('dbqueue.resume(name)') }, @targets);

		# The next side is not to run beside this round's trimming.
		await($from->{database}, "SELECT max(backlog) = 0 FROM dbqueue.services WHERE name = ANY ('{$names}')");
		$for_each->('dbqueue.pause(name)');
		$source->clear;
		return $figures;
	};
	return { label => $source->{label}, layout => $layout, measure => $measure };
}

sub _tables
{
	my ($from, $to, $name, $layout, $label) = @_;
	return map { Bench::Table->new($_->{database}, $name, $layout, label => $label) } $from, $to;
}

# replication(FROM, TO, LAYOUT): logical replication at its best. It sends values in binary, commits
# without waiting for the disk, and has a new slot for each round, so that it decodes no other work.
sub replication
{
	my ($from, $to, $layout) = @_;
	my $name = "replicated_$layout";
	my ($source, $target) = _tables($from, $to, $name, $layout, 'logical replication');
	sql($from->{database}, "CREATE PUBLICATION $name FOR TABLE $name");

	my $measure = sub {
		sql($to->{database}, <<~"SQL");
			CREATE SUBSCRIPTION $name CONNECTION '$from->{tcp}' PUBLICATION $name
			WITH (enabled = false, copy_data = false, binary = true)
			SQL
		my $start = sub { sql($to->{database}, "ALTER SUBSCRIPTION $name ENABLE") };
		my $figures = _time_arrival(fill_backlog($source), 'id', $start, $target);
		sql($to->{database}, "DROP SUBSCRIPTION $name");
		$source->clear;
		return $figures;
	};
	return { %$source{qw(label family)}, measure => $measure };
}

# copy_pipe(FROM, TO, LAYOUT): the limit. One binary COPY feeds another, in one transaction, and
# nobody keeps track of anything.
sub copy_pipe
{
	my ($from, $to, $layout) = @_;
	my $name = "copied_$layout";
	my ($source, $target) = _tables($from, $to, $name, $layout, 'binary COPY (the limit)');
	my @psql = qw(psql --no-psqlrc --quiet --command);

	# Without an output to read, IPC::Run polls for the end at ever longer intervals.
	my $start = sub {
		IPC::Run::run([ @psql, "COPY $name TO STDOUT (FORMAT binary)", $from->{tcp} ],
			'|', [ @psql, "COPY $name FROM STDIN (FORMAT binary)", $to->{tcp} ], '>', \my $output)
		  or croak 'COPY failed';
	};

	my $measure = sub {
		my $figures = _time_arrival(fill_backlog($source), 'id', $start, $target);
		$source->clear;
		return $figures;
	};
	return { %$source{qw(label family)}, measure => $measure };
}

1;
