# Every test is in one group, and those of "make test" need no further package.
use strict;
use warnings FATAL => 'all';

use DBQueue::Machine;
use PostgreSQL::Test::Utils qw(slurp_file);
use Test::More;

my $machine = DBQueue::Machine->new;

sub list
{
	my ($script, @arguments) = @_;
	my ($status, $output)    = $machine->run($script, @arguments);
	die $output if $status;
	my @words = sort split ' ', $output;
	return @words;
}

my @basic = list(qw(scripts/list-tests basic));
my @extra = list(qw(scripts/list-tests extra));
is_deeply(
	[ sort @basic, @extra ],
	[ sort map { m{([^/]+)\.\w+\z} } glob 'test/sql/*.sql test/specs/*.spec test/t/*.pl' ],
	'each test is in one group');
is(join(' ', list(qw(scripts/list-tests --needs), @basic)), '', 'the basic ones need nothing more');

my %is_job = map { $_ => 1 } slurp_file('scripts/need-packages') =~ /^\t\t(\w+)\)$/mg;
ok($is_job{$_}, "\"$_\" is a job of need-packages") for list(qw(scripts/list-tests --needs), @extra);

# The rules themselves, in a checkout of new files.
my %files = (
	'test/t/plain.pl'       => "use strict;\n",
	'test/t/slow.pl'        => "# Group: extra\n",
	'test/t/indirect.pl'    => "use Some::Outer qw(start);\n",
	'test/perl/Some/Outer.pm' => "use Some::Inner;\n",
	'test/perl/Some/Inner.pm' => "# Needs: browser git\nuse Some::Outer;\n",
	'test/sql/query.sql'    => "-- Needs: pgbouncer\n",
	'test/specs/race.spec'  => "# Two sessions.\n");
$machine->add_file($_, $files{$_}) for keys %files;
my ($lister) = map { $machine->add_file($_, slurp_file($_)) } qw(scripts/list-tests scripts/common.sh);

is(join(' ', list($lister, 'basic')), 'plain race',          'a new test is basic');
is(join(' ', list($lister, 'extra')), 'indirect query slow', 'unless it says otherwise');
is(join(' ', list($lister, qw(--needs indirect slow))), 'browser git', 'it has the needs of its modules, and of theirs');

$machine->add_file('test/t/typo.pl', "# Group: exrta\n");
my ($status, $output) = $machine->run($lister, 'basic');
ok($status && $output =~ /typo\.pl/, 'an unknown group is refused');

done_testing();
