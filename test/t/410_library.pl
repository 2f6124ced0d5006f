# libdbqueue as it is installed: found by pkg-config, and linked by its soname.
use strict;
use warnings FATAL => 'all';

use DBQueue::Command qw(compile connect_to need_clients run_program);
use DBQueue::Test    qw(new_node);
use Test::More;

need_clients();
my $node = new_node('main');
connect_to($node);

my $program = compile('cc', 'test/client/library.c');
my $version = (run_program([qw(pkg-config --modversion dbqueue)]))[1];
is_deeply([ run_program([$program]) ], [ 0, $version, '' ], 'queuing and administration');

$node->safe_psql('postgres', 'CREATE DATABASE jobs');
$node->safe_psql('jobs',     'CREATE EXTENSION dbqueue');
local $ENV{PGDATABASE} = 'jobs';
is(join('', run_program([ compile('cc', 'test/client/jobs.c') ])), '0', 'jobs, keys, crons and subscriptions');

my ($library) = (run_program([ 'ldd', $program ]))[1] =~ /libdbqueue\.so\.0 => (\S+)/;
my @exports = (run_program([ qw(nm --dynamic --defined-only), $library ]))[1] =~ / T (\w+)/g;
ok((grep { $_ eq 'dbqueue_enqueue' } @exports), 'the soname leads to the library');
is_deeply([ grep { !/^dbqueue_/ } @exports ], [], 'which exports only its own names');

done_testing();
