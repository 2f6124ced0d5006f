use strict;
use warnings FATAL => 'all';

use Bench::Basic qw(other_conditions);

return other_conditions('32 clients', clients => 32);
