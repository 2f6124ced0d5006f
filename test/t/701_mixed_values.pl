# A value of every type crosses unchanged, both ways, between two major versions of PostgreSQL.
use strict;
use warnings FATAL => 'all';

use DBQueue::Versions qw(other_server);

$ENV{DBQUEUE_WEST_SERVER} = other_server();
require './test/t/153_remote_values.pl';    ## no critic (RequireBarewordIncludes)
