# The random tests again, without the engine's two shortcuts, and while an operator switches them.
use strict;
use warnings FATAL => 'all';

use DBQueue::Load;
use DBQueue::Random qw(scaled seed);
use DBQueue::Test qw(new_node);
use DBQueue::Walk;
use IPC::Run                ();
use PostgreSQL::Test::Utils qw(append_to_file slurp_file);
use Test::More;

seed();
my $node = new_node('main', preload => 1, conf => <<~'CONF');
	dbqueue.direct_index_writes = off
	dbqueue.skip_empty_ranges = off
	CONF

for my $ordering (qw(fifo priority))
{
	my $walk = DBQueue::Walk->new($node, $ordering, history => $ordering eq 'fifo' ? '1 day' : undef);
	my $seen = eval { $walk->run(scaled(1000)) };
	is($@, '', "a $ordering queue does what the model does");
}

$node->safe_psql('postgres', <<~'SQL');
	SELECT dbqueue.create_queue('ranked', ordering => 'priority');
	SELECT dbqueue.create_queue('east', role => 'source'), dbqueue.create_queue('plant');
	SELECT dbqueue.create_transfer('east_plant', 'east', 'plant');
	SQL
my $load = DBQueue::Load->new($node, routes => [ [qw(east plant)], [qw(ranked ranked)] ], ranked => 'ranked');
$load->round("off, round $_", hold_snapshot => $_ % 2, crash => $_ % 2 == 0) for 1 .. scaled(2);

# Sessions notice a reload at different moments, so they also differ from one another.
my $switch = <<~'SQL';
	SELECT format('ALTER SYSTEM SET dbqueue.%s = %s', name, (random() < 0.5)::text), 'SELECT pg_reload_conf()'
	FROM unnest('{direct_index_writes,skip_empty_ranges}'::text[]) name \gexec
	SQL
my $script = $node->basedir . '/switch.sql';
append_to_file($script, $switch);
my $operator = IPC::Run::start(
	[ 'sh', '-c', 'while psql -X -v ON_ERROR_STOP=1 -f "$0" "$1"; do sleep 0.1; done', $script, $node->connstr ],
	'>', '/dev/null');
$load->round("switching, round $_", hold_snapshot => 1) for 1 .. scaled(1);
$operator->kill_kill;
like(slurp_file($node->logfile), qr/parameter "dbqueue.skip_empty_ranges" changed to "true"/, 'it was switched');
$load->check_books;

done_testing();
