# The Node.js worker in examples/workers, with the real driver.
# Needs: node
use strict;
use warnings FATAL => 'all';

use DBQueue::Test qw(wait_for);
use DBQueue::Workers;
use Test::More;

plan skip_all => 'only make test-all provides the drivers' if !$ENV{DBQUEUE_SANDBOX};
die "the driver pg is missing from examples/workers\n" if !-d 'examples/workers/node_modules/pg';

my $workers = DBQueue::Workers->new('node', 'mjs');
$workers->check_all;

$workers->fill('several', ('hold') x 3);
my $worker = $workers->probe('several', 1, 3600, 3);
wait_for(sub { scalar(() = $worker->out =~ /^start/mg) }, 3, 'three calls of work do three jobs at once');
is($worker->signal('TERM')->send_input("\n")->finish, 0, 'one signal stops them all');
is($workers->sql(DBQueue::Workers::states('several', 3)), 'done 1, done 1, done 1', 'after their jobs');

done_testing();
