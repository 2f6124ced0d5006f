# The QTM, the command and nngcat run on one nng: the library that EXPECTED_NNG names, if it is set.
# Other tests ask nngcat which version they are dealing with.
use strict;
use warnings FATAL => 'all';

use Cwd              qw(realpath);
use DBQueue::Command qw(need_clients run_program);
use DBQueue::Test    qw(new_node wait_for);
use Test::More;

need_clients();

sub nng_of_program
{
	my ($name) = @_;
	my $libraries = (run_program([ 'sh', '-c', 'ldd "$(command -v "$0")"', $name ]))[1];
	my ($path) = $libraries =~ /libnng\S* => (\S+)/ or BAIL_OUT("$name loads no nng");
	return realpath($path);
}

my $node = new_node('main', preload => 1);
my $path = PostgreSQL::Test::Utils::tempdir_short() . '/feed';
$node->safe_psql('postgres', <<~"SQL");
	SELECT dbqueue.create_queue('q', role => 'source');
	SELECT dbqueue.create_publisher('feed', 'q', 'ipc://$path');
	SQL
wait_for(sub { -S $path }, 1, 'a QTM listens');

my $qtm = $node->safe_psql('postgres', 'SELECT pid FROM dbqueue.qtms');
my ($loaded) = PostgreSQL::Test::Utils::slurp_file("/proc/$qtm/maps") =~ m{(/\S*/libnng\S*)};
my $expected = $ENV{EXPECTED_NNG} ? realpath($ENV{EXPECTED_NNG}) : nng_of_program('nngcat');

is($loaded,            $expected, "it has loaded $expected");
is(nng_of_program($_), $expected, "and so does $_") for 'dbqueue', $ENV{EXPECTED_NNG} ? 'nngcat' : ();

done_testing();
