# The disk fills while a transaction's messages spill, and the transaction goes on from a savepoint.
# A limit on the size of the backend's files stands in for the disk.
use strict;
use warnings FATAL => 'all';

use DBQueue::Session;
use DBQueue::Test           qw(new_node);
use PostgreSQL::Test::Utils qw(run_log system_or_bail);
use Test::More;

plan skip_all => 'needs prlimit' if !run_log([qw(prlimit --version)]);

my $node    = new_node('main', conf => 'work_mem = 64kB');
my $session = DBQueue::Session->new($node);
my $enqueue = q{SELECT count(dbqueue.enqueue('q', to_jsonb(n))) FROM generate_series(1, 600) n};

sub limit_files
{
	my ($bytes) = @_;
	system_or_bail('prlimit', '--pid', $session->pid, "--fsize=$bytes:");
	return;
}

$session->query(qq{SELECT dbqueue.create_queue('q'); BEGIN; $enqueue; SAVEPOINT s});
limit_files($session->query('SELECT size + 100 FROM pg_ls_tmpdir()'));
like($session->query_error($enqueue), qr/could not write/, 'a write is cut short');
limit_files('unlimited');

like(
	$session->query_error('ROLLBACK TO s; COMMIT'),
	qr/58030: the temporary file of enqueued messages is damaged/,
	'the commit does not trust the file');
is($session->query("$enqueue; SELECT count(*) FROM dbq.q"),
	"600\n600", 'it leaves nothing, and the next transaction works');

$session->quit;
done_testing();
