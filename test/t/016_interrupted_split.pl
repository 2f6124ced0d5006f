# A session that has noted an index's only leaf page finishes another's interrupted split of it.
# On a server with assertions, nbtree checks that no page is noted then.
use strict;
use warnings FATAL => 'all';

use DBQueue::Debugger;
use DBQueue::Session;
use DBQueue::Test qw(drain_ids enqueue_ids new_node);
use Test::More;

my $node = new_node('main', conf => "autovacuum = off\nmax_worker_processes = 0");
my ($writer, $splitter) = map { DBQueue::Session->new($node) } 1 .. 2;
my $enqueue = q{SELECT count(dbqueue.enqueue('jobs', '0', id => n)) FROM generate_series(%d, %d) n};

# Of the root, and of the page where searches begin: btm_level and btm_fastlevel.
sub levels
{
	my $metapage = $node->safe_psql('postgres',
		q{CHECKPOINT; SELECT encode(pg_read_binary_file(pg_relation_filepath('dbq."jobs$no"'), 0, 48), 'hex')});
	return join '|', unpack 'x36 L x4 L', pack 'H*', $metapage;
}

$writer->query(q{CREATE EXTENSION amcheck; SELECT dbqueue.create_queue('jobs')});
enqueue_ids($node, 'jobs', 1, 2000);
$writer->query('DELETE FROM dbq.jobs; VACUUM dbq.jobs');

my $debugger = DBQueue::Debugger->new($splitter->pid);
is(levels(), '1|0', 'one leaf is left, and it is not the root');
$writer->query(sprintf $enqueue, 1, 2);

# It is called between a split and the insert into the parent.
$debugger->run_to('PredicateLockPageSplit');
$splitter->send_query(sprintf $enqueue, 1001, 2000);
$debugger->wait_until_stopped;
$debugger->raise_error;
like($splitter->wait_error, qr/invalid memory alloc/, 'a transaction fails in the middle of splitting it');

is(levels(), '1|0', 'which leaves the split unfinished');
$writer->query(sprintf $enqueue, 3, 4);
is(levels(), '1|1', 'the next batch finishes it');
is($writer->query_error(q{SELECT bt_index_parent_check('dbq."jobs$no"', true)}), '', 'the index is sound');
is(drain_ids($node, 'jobs'), '1 2 3 4', 'and has every message');

$_->quit for $writer, $splitter;
done_testing();
