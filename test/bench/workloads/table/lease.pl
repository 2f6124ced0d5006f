use strict;
use warnings FATAL => 'all';

use Bench::Basic qw(compare_lease);

return { about => 'receive and ack, each in a transaction of its own', run => \&compare_lease };
