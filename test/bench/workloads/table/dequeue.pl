use strict;
use warnings FATAL => 'all';

use Bench::Basic qw(compare_dequeue);

return {
	about => 'dequeue, against DELETE with FOR UPDATE SKIP LOCKED, pgmq, PgQ and PgQue. Before 1.7, pgmq '
	  . 'cannot pop a batch, so it reads and deletes one in one statement',
	run => \&compare_dequeue,
};
