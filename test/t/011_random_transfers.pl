# Random concurrent work through fan-in, fan-out and two hops, while QTMs and the server are killed.
use strict;
use warnings FATAL => 'all';

use DBQueue::Load;
use DBQueue::Random qw(scaled seed);
use DBQueue::Test   qw(new_node);
use Test::More;

seed();
my $node = new_node('main', preload => 1);
$node->safe_psql('postgres', <<~'SQL');
	SELECT dbqueue.create_queue(name, role => 'source') FROM unnest('{east,west,hub}'::text[]) name;
	SELECT dbqueue.create_queue('audit');
	SELECT dbqueue.create_queue('plant');
	SELECT dbqueue.create_qtm('second');
	SELECT dbqueue.create_transfer('east_audit', 'east', 'audit');
	SELECT dbqueue.create_transfer('east_hub', 'east', 'hub');
	SELECT dbqueue.create_transfer('west_hub', 'west', 'hub', qtm => 'second');
	SELECT dbqueue.create_transfer('hub_plant', 'hub', 'plant', qtm => 'second');
	SQL

my $load =
  DBQueue::Load->new($node, routes => [ [qw(east audit)], [qw(east plant)], [qw(west plant)] ]);
$load->round("round $_", hold_snapshot => $_ % 2, crash => $_ % 3 == 0) for 1 .. scaled(3);
$load->check_books;

done_testing();
