use strict;
use warnings FATAL => 'all';

use Bench::Basic qw(other_conditions);

return other_conditions(
	'10 kB bodies',
	bytes => 10_000,
	targets => { 'Dequeue, 100' => { table => [ 1, 1.5 ] }, 'Receive and ack, 100' => { pgmq => [ 1.2, 2 ] } });
