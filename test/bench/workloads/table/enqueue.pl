use strict;
use warnings FATAL => 'all';

use Bench::Basic qw(compare_enqueue);

return {
	about => 'enqueue, against an INSERT into a table with a primary key, pgmq, PgQ and PgQue',
	run => \&compare_enqueue,
};
