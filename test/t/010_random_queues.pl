# Random concurrent work on a FIFO and a priority queue: once each, in commit order, none stranded.
use strict;
use warnings FATAL => 'all';

use DBQueue::Load;
use DBQueue::Random qw(scaled seed);
use DBQueue::Test   qw(new_node);
use Test::More;

seed();
my $node = new_node('main', conf => 'work_mem = 64kB');
$node->safe_psql('postgres', <<~'SQL');
	SELECT dbqueue.create_queue('plain');
	SELECT dbqueue.create_queue('ranked', ordering => 'priority');
	SQL

my $load = DBQueue::Load->new(
	$node,
	routes => [ [qw(plain plain)], [qw(ranked ranked)] ],
	ranked => 'ranked');
$load->round("round $_", hold_snapshot => $_ % 2, crash => $_ % 3 == 0) for 1 .. scaled(4);
$load->check_books;

done_testing();
