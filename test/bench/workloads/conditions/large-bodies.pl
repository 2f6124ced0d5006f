use strict;
use warnings FATAL => 'all';

use Bench::Basic qw(other_conditions);

return other_conditions('10 kB bodies', bytes => 10_000);
