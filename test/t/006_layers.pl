# The includes under src/ run one way, as do the references in sql/. The checks in .ci/ notice each way of
# breaking that.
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

is_deeply([ DBQueue::Machine->new->run('.ci/check-sql-order') ], [ 0, '' ], 'the SQL is in order');

# Checks two SQL files, of which the first has this text and the second defines two functions.
sub sql_faults_with
{
	my ($text, @unlisted) = @_;
	my $machine = DBQueue::Machine->new;
	$machine->add_file("sql/$_",         $text) for 'base/first.sql', @unlisted;
	$machine->add_file('sql/api/last.sql', "CREATE FUNCTION dbqueue.late();\nCREATE FUNCTION dbqueue._do_it();\n");
	my $parts = $machine->add_file('sql/parts', "# A remark\nbase/first.sql\napi/last.sql\n");
	my ($status, $output) = $machine->run('.ci/check-sql-order', $parts =~ s{/parts\z}{}r);

	is(!!$status, $output ne '', 'it fails if and only if it names a fault');
	return $output;
}

is(sql_faults_with("-- It's dbqueue.late()\nSELECT 'Call dbqueue.late().'"), '', 'a mention is no reference');
like(sql_faults_with('SELECT dbqueue.late()'), qr{dbqueue.late of api/last.sql}, 'a call of a later function is');
like(sql_faults_with("SELECT dbqueue._elevate('it', '{}')"), qr/dbqueue._do_it of/, 'and so is an action');
like(sql_faults_with('', 'base/stray.sql'), qr{base/stray.sql: not listed}, 'a file cannot be forgotten');

done_testing();
