use strict;
use warnings FATAL => 'all';

use Bench::Disk qw($BATCH $RATE watch_sizes);
use Bench::Peer qw(start_peer);
use Bench::Queue;
use Bench::Server qw(sql);
use Bench::Settings qw(@LAYOUTS scaled);
use Bench::Table;

# Returns the pgbench scripts, and pairs of a label and a query for the bytes that it takes.
my $set_up = sub {
	my ($database) = @_;
	my @stores = (
		(map { Bench::Queue->new($database, $_, $_) } @LAYOUTS),
		Bench::Table->new($database, 'plain', 'packaged'));
	my ($leases, $target) = map { Bench::Queue->new($database, $_, 'packaged') } qw(leases target);
	my $source = Bench::Queue->new($database, 'source', 'packaged', role => 'source');
	sql($database, q{SELECT dbqueue.create_transfer('onward', 'source', 'target')});
	$_->fill($RATE) for @stores, $leases, $target;

	my @scripts = (
		(map { $_->enqueue($BATCH) . $_->dequeue_all($BATCH) } @stores),
		$leases->enqueue($BATCH) . $leases->receive_and_ack($BATCH),
		$source->enqueue($BATCH) . $target->dequeue($BATCH, wait => q{'5 s'}));
	return (
		\@scripts,
		(map { $_->{name} => "SELECT pg_total_relation_size('$_->{table}')" } @stores[ 0, 1 ], $leases, $source, $target),
		"dbqueue's own tables" =>
		  q{SELECT sum(pg_total_relation_size(oid)) FROM pg_class WHERE relnamespace = 'dbqueue'::regnamespace AND relkind = 'r'},
		'SKIP LOCKED' => q{SELECT pg_total_relation_size('plain')});
};

return {
	about => "tables with their indexes, while $RATE messages a second pass through each and autovacuum has its defaults",
	run => sub {
		my $database = start_peer('steady', 'autovacuum = on', 'checkpoint_timeout = 5min')->{database};
		watch_sizes($database, scaled(600), $set_up->($database));
	},
};
