use strict;
use warnings FATAL => 'all';

use Bench::Basic qw(other_conditions);

return other_conditions('1 client', clients => 1);
