# The Python worker in examples/workers, with the real driver.
# Needs: psycopg
use strict;
use warnings FATAL => 'all';

use DBQueue::Workers;
use Test::More;

plan skip_all => 'only make test-all provides the drivers' if !$ENV{DBQUEUE_SANDBOX};

local $ENV{PYTHONPATH} = 'examples/workers';
DBQueue::Workers->new($ENV{PYTHON} // '/usr/bin/python3', 'py')->check_all;

done_testing();
