# Sides that move a backlog from one server to another, for Bench::Measure.
package Bench::Backlog;

use strict;
use warnings FATAL => 'all';

use Bench::Measure qw(%SETTING);
use Bench::Server qw(sql);
use Bench::Table;
use Carp qw(croak);
use Exporter qw(import);
use POSIX qw(ceil);
use Time::HiRes qw(time);

our @EXPORT_OK = qw(fill_backlog replication time_backlog);

my $TRANSACTION_ROWS = 1000;
my $TRANSACTIONS = ceil(150 * $SETTING{seconds});
my $PATIENCE = '10 min';

# Fills a Bench::Queue or Bench::Table with one round's messages.
sub fill_backlog
{
	my ($queue) = @_;
	sql($queue->{database}, $queue->enqueue($TRANSACTION_ROWS) x $TRANSACTIONS . 'CHECKPOINT');
	return;
}

# time_backlog(TARGET, KEY, START): calls START, and returns the rows a second until the whole
# backlog is in TARGET, which must be empty. KEY is an indexed column that counts without gaps.
sub time_backlog
{
	my ($target, $key, $start) = @_;
	my $rows = $TRANSACTION_ROWS * $TRANSACTIONS;
	sql($target->{database}, 'CHECKPOINT');

	my $began = time;
	$start->();
	sql($target->{database}, <<~"SQL");
		SET statement_timeout = '$PATIENCE';
		SET enable_seqscan = off;
		DO \$\$ BEGIN
			WHILE (SELECT max($key) - min($key) + 1 >= $rows FROM $target->{table}) IS NOT TRUE LOOP
				COMMIT;
				PERFORM pg_sleep(0.01);
			END LOOP;
		END \$\$
		SQL
	my $seconds = time - $began;

	my $arrived = sql($target->{database}, "SELECT count(*) FROM $target->{table}");
	croak "$target->{table} received $arrived rows, not $rows" if $arrived != $rows;
	return $rows / $seconds;
}

# replication(SOURCE DATABASE, TARGET DATABASE, LAYOUT): the rival, logical replication at its best.
# It sends values in binary, commits without waiting for the disk, and has a new slot for each
# round, so that it decodes no other work. SOURCE DATABASE is Bench::Peer's.
sub replication
{
	my ($from, $to, $layout) = @_;
	my $name = "replicated_$layout";
	my ($source, $target) = map { Bench::Table->new($_, $name, $layout) } $from, $to;
	sql($from, "CREATE PUBLICATION $name FOR TABLE $name");

	# Or the launcher rests for up to 5 s before it starts a worker.
	sql($to, q{ALTER SYSTEM SET wal_retrieve_retry_interval = '10ms'; SELECT pg_reload_conf()});

	my $measure = sub {
		sql($to, <<~"SQL");
			SET client_min_messages = warning;
			CREATE SUBSCRIPTION $name CONNECTION '$from' PUBLICATION $name
			WITH (enabled = false, copy_data = false, binary = true)
			SQL
		fill_backlog($source);
		my $rate = time_backlog($target, 'id', sub { sql($to, "ALTER SUBSCRIPTION $name ENABLE") });
		sql($to, "SET client_min_messages = warning; DROP SUBSCRIPTION $name");
		sql($_,  "TRUNCATE $name") for $from, $to;
		return $rate;
	};
	return { label => 'logical replication', measure => $measure };
}

1;
