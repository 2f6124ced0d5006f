# The includes under src/ run one way, and .ci/check-layers notices each way of breaking that.
use strict;
use warnings FATAL => 'all';

use DBQueue::Machine;
use Test::More;

is_deeply([ DBQueue::Machine->new->run('.ci/check-layers') ], [ 0, '' ], 'the source passes');

# Checks a small, sound tree with these files added. Each is given with the headers that it includes.
sub faults_with
{
	my %added = @_;
	my %files = (
		'core/clock.h'       => 'postgres.h',
		'core/clock.c'       => 'core/clock.h',
		'queue/store/row.h'  => 'core/clock.h catalog/pg_type.h',
		'net/socket/pacer.h' => 'core/clock.h',
		'client/dbqueue.h'   => '',
		'cli/main.c'         => 'dbqueue.h',
		%added);
	my $machine = DBQueue::Machine->new;
	my %path = map {
		$_ => $machine->add_file("src/$_", join '', map { qq{#include "$_"\n} } split ' ', $files{$_})
	} keys %files;
	my ($status, $output) = $machine->run('.ci/check-layers', $path{'cli/main.c'} =~ s{/cli/main\.c\z}{}r);

	is(!!$status, $output ne '', 'it fails if and only if it names a fault');
	return $output =~ s/\n\z//r;
}

is(faults_with(), '', 'a sound tree passes');
is( faults_with('core/locks.c' => 'queue/store/row.h'),
	'core/locks.c: includes queue/store/row.h, but queue/store is not below core',
	'an include from above is refused');
like(faults_with('core/locks.c' => '../queue/store/row.h'), qr/is not below core/, 'also by a relative path');
is( faults_with('net/database/dial.c' => 'net/socket/pacer.h'),
	'net/database/dial.c: includes net/socket/pacer.h, but net/socket is not below net/database',
	'and one from a neighbour');
is( faults_with(
		'core/a.h' => '',
		'core/a.c' => 'core/b.h',
		'core/b.h' => 'core/c.h',
		'core/c.h' => '',
		'core/c.c' => 'core/a.h'),
	'cycle: core/a -> core/b -> core/c -> core/a',
	'a cycle is found, though no header includes itself');
like(faults_with('queue/other/x.c' => ''), qr{\Aqueue/other: unknown folder}, 'a new folder needs a place');
is(faults_with(map { ("json/$_.c" => '') } 1 .. 24), '', 'a folder may have 24 files');
like(faults_with(map { ("json/$_.c" => '') } 1 .. 25), qr/\Ajson: 25 C files/, 'but no more');
like(faults_with("$_/x.c" => 'core/clock.h'), qr/share no header/, "$_ cannot include the server's headers")
  for qw(client client/sql cli console);
like(faults_with('qtm/x.c' => 'client/dbqueue.h'), qr/share no header/, 'nor the server theirs');

done_testing();
