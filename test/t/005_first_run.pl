# On a machine that lacks something, the scripts choose the right PostgreSQL and name what is missing.
use strict;
use warnings FATAL => 'all';

use DBQueue::Machine;
use Test::More;

# machine([VERSION, PART...]...)
sub machine
{
	my (@installations) = @_;
	my $machine = DBQueue::Machine->new;
	$machine->add_postgresql(@$_) for @installations;
	return $machine;
}

sub choice
{
	my (@installations) = @_;
	return (machine(@installations)->run('scripts/find-postgresql'))[1] =~ s{.*/(\d+)/bin/pg_config|\n}{$1 // ''}ger;
}

# Make must fail with these words, before it has run the compiler.
sub make_refuses
{
	my ($machine, $arguments, $words, $name) = @_;
	my ($status, $output) = $machine->run(qw(make -j4), @$arguments);
	isnt($status, 0, "$name: make fails");
	like($output, $words, 'and says why');
	unlike($output, qr/ -c |error:/, 'before it compiles');
	is($machine->requested, '', 'and installs nothing');
	return;
}

is(choice([qw(15.4 server)], ['17.1']),                       15, 'a server counts for more than a newer client');
is(choice([qw(15.4 server)], [qw(17.1 headers)]),             15, 'or than newer headers');
is(choice([qw(15.4 headers)], ['17.1']),                      15, 'headers count for more than a client');
is(choice([qw(17.1 server)], [qw(15.4 server)]),              17, 'the newest server is chosen');
is(choice([qw(18.1 server)], [qw(19.0 server)]),              18, 'of those that are supported');
is(choice([qw(17.1 server)], [qw(15.4 own server headers)]), 'pg_config', "the user's own comes first");

my $machine = machine([qw(15.4 server)], ['17.1']);
make_refuses($machine, [], qr/apt-get install postgresql-server-dev-15$/m, 'PGXS without the headers');
my ($status, $output) = $machine->run(qw(scripts/need-packages build));
is($machine->requested, 'postgresql-server-dev-15', "the other targets install that server's headers");
isnt($status, 0, 'and fail if they do not arrive');

make_refuses(machine(), [], qr/server headers/, 'no PostgreSQL');

$machine = machine(['17.1']);
$machine->offer(qw(postgresql-16 postgresql-19));
$machine->run(qw(scripts/need-packages build));
is($machine->requested, 'postgresql-16 postgresql-server-dev-16',
	'with only a client, the newest supported server that apt has is installed');

$machine = machine();
$machine->offer('postgresql-14');
like(($machine->run(qw(scripts/need-packages build)))[1], qr/apt offers none of them/, 'it may have none');

$machine = machine([qw(16.2 own server)]);
like(($machine->run(qw(scripts/need-packages build)))[1], qr/server headers/, 'an own server may lack headers');
is($machine->requested, '', "which Debian's package would not mend");

make_refuses(machine([ $_, qw(server headers) ]), [], qr/15\.1 to 18, but found PostgreSQL \Q$_\E;/, "PostgreSQL $_")
  for qw(14.9 15.0 19beta1);

$machine = machine([qw(15.4 server headers)]);
for my $version (qw(2.0 1.4))
{
	my ($major, $minor) = split /\./, $version;
	my $header = $machine->add_file('nng/nng.h', "#define NNG_MAJOR_VERSION $major\n#define NNG_MINOR_VERSION $minor\n");
	my $flag   = 'CC=cc -I' . $header =~ s{/nng/nng\.h\z}{}r;
	make_refuses($machine, [$flag], qr/but found nng \Q$version\E$/m, "nng $version");
	make_refuses($machine, [ $flag, qw(-f clients.mk), 'out=' . $header =~ s/nng\.h\z/out/r ],
		qr/but found nng \Q$version\E$/m, "nng $version, for the clients alone");
}

my $compiler = $machine->add_program('cc-without-nng', 'case " $* " in *" -lnng "*) exit 1 ;; esac; exec cc "$@"');
make_refuses($machine, ["CC=$compiler"], qr/apt-get install libnng-dev$/m, "nng's header without its library");
make_refuses($machine, ['CC=false'],     qr/apt-get install gcc /,         'a compiler that does not run');

my %is_too_old = ('16.20.2' => 1, '18.17.1' => 1, '18.18.0' => 0, '20.8.0' => 1, '22.0.0' => 0);
# Only Node.js is in question, and some of the linters take a second to start.
$machine->add_program($_, 'true') for qw(npm mypy flake8 perlcritic clang-tidy);
for my $version (sort keys %is_too_old)
{
	$machine->add_program(node => "echo v$version");
	$output = ($machine->run(qw(scripts/need-packages --check lint)))[1];
	is($output =~ /Node\.js/ ? 1 : 0, $is_too_old{$version}, "Node.js $version");
}

$machine = machine([qw(15.4 server headers)]);
$machine->offer('libjs-chart.js');
($status, $output) = $machine->run(qw(env CHART_JS=/nowhere scripts/need-packages demo));
is($machine->requested, 'libjs-chart.js', 'the demo asks for Chart.js');
is($status,             0,                'but does not stop without it');
like($output, qr/Going on without:\n  Chart\.js/, 'and says so');

done_testing();
