# The files that state a version agree: the extension's, and those of PostgreSQL that it supports.
use strict;
use warnings FATAL => 'all';

use DBQueue::Machine;
use JSON::PP                qw(decode_json);
use PostgreSQL::Test::Utils qw(command_ok slurp_file);
use Test::More;

my ($version) = slurp_file('dbqueue.control') =~ /^default_version = '(.*)'/m;
command_ok([ $^X, '.ci/check-meta.pl', '.', $version ], "META.json is complete, and has version $version");

my $range = decode_json(slurp_file('META.json'))->{prereqs}{runtime}{requires}{PostgreSQL};
my @bound = $range =~ /\A>= (\d+)\.(\d+)\.0, < (\d+)\.0\.0\z/ or die "cannot read the range \"$range\"";
my ($oldest, $oldest_minor, $beyond) = @bound;

is(slurp_file('debian/pgversions'), join('', map { "$_\n" } $oldest .. $beyond - 1), "Debian's packages have that range");

for my $case ([ $oldest, $oldest_minor - 1, 1 ], [ $oldest, $oldest_minor, 0 ], [ $beyond - 1, 99, 0 ], [ $beyond, 0, 1 ])
{
	my ($major, $minor, $is_refused) = @$case;
	my $verdict = $is_refused ? 'refuses' : 'accepts';
	my $machine = DBQueue::Machine->new;

	$machine->add_postgresql("$major.$minor", qw(server headers));
	is(($machine->run(qw(scripts/need-packages --check compile)))[0], $is_refused, "make $verdict $major.$minor");

	my $header = $machine->add_file('stub/postgres.h', sprintf "#define PG_VERSION_NUM %d%04d\n", $major, $minor);
	$machine->add_file("stub/$_", '') for slurp_file('src/core/compat.h') =~ /^#include "(?!postgres\.h)(.*)"/mg;
	my $output = ($machine->run(qw(cc -E src/core/compat.h), '-I' . $header =~ s{/postgres\.h\z}{}r))[1];
	is($output =~ /error.*dbqueue/ ? 1 : 0, $is_refused, "compat.h $verdict it too");
}

done_testing();
