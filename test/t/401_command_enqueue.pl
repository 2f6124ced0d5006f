# dbqueue enqueue: input as people save it, and all of it or none.
use strict;
use warnings FATAL => 'all';

use DBQueue::Command        qw(bodies connect_to dbqueue need_clients run_program);
use DBQueue::Test           qw(new_node wait_for);
use Encode                  qw(decode encode);
use JSON::PP                qw(decode_json);
use PostgreSQL::Test::Utils qw(append_to_file);
use Test::More;

need_clients();
my $node = new_node('main');
connect_to($node);
$node->safe_psql('postgres', <<~'SQL');
	SELECT dbqueue.create_message_type('sale', 'customer text not null, price numeric(8,2)');
	SELECT dbqueue.create_queue('q');
	SELECT dbqueue.create_queue('sales', '{sale}', layout => 'visible');
	SELECT dbqueue.create_queue('mixed', '{json,sale}');
	SELECT dbqueue.create_queue('small', capacity => 1500);
	SQL

sub drain
{
	my ($queue) = @_;
	return bodies((dbqueue([ 'dequeue', $queue, '--count', 100_000 ]))[1]);
}

my @lines = (
	'{"n": 123456789012345678901234567890.10}', qq{"Zo\xC3\xAB \xE2\x82\xAC \xF0\x9F\x93\xBB"},
	'["a\\"b\\\\", "},{\\n"]', 'null');
my $plain = join '', map { "$_\n" } @lines;
my $crlf  = $plain =~ s/\n/\r\n/gr;
my %forms = (
	'LF'              => $plain,
	'CRLF'            => $crlf,
	'CR'              => $plain =~ tr/\n/\r/r,
	'no last newline' => $plain =~ s/\n\z//r,
	'blank lines'     => "\n" . $plain =~ s/\n/\n \t\r\n\n/gr,
	'byte-order mark' => "\xEF\xBB\xBF$crlf",
	'joined files'    => $plain =~ s/^/\xEF\xBB\xBF/mgr,
	map { $_ => encode($_, "\x{FEFF}" . decode('UTF-8', $crlf)) } qw(UTF-16LE UTF-16BE));

for my $form (sort keys %forms)
{
	is_deeply([ dbqueue([qw(enqueue q)], $forms{$form}) ], [ 0, qq({"enqueued":4}\n), '' ], $form);
	is(drain('q'), join('|', @lines), 'the bodies come back unchanged');
}
is_deeply([ dbqueue([qw(enqueue q)], '') ], [ 0, qq({"enqueued":0}\n), '' ], 'empty input');

my $deep = '[' x 3000 . ']' x 3000;
my $long = '"' . 'x' x 3_000_000 . '"';
dbqueue([qw(enqueue q -)], "$deep\n$long\n");
ok(drain('q') eq "$deep|$long", 'deep and long bodies pass');

my @wide = map { qq{"$_} . 'x' x 999 . '"' } 1 .. 900;
dbqueue([qw(enqueue q)], join "\n", @wide);
ok(drain('q') eq join('|', @wide), 'so do batches that fill up by size');

sub refused
{
	my ($arguments, $input, $pattern, $name) = @_;
	local $Test::Builder::Level = $Test::Builder::Level + 1;
	like(join(':', dbqueue([ 'enqueue', @$arguments ], $input)),
		qr/\A1::dbqueue: $pattern.*nothing was enqueued\n\z/s, $name);
	return is(drain($arguments->[0]), '', 'and nothing is enqueued');
}

my $many = join '', map { "$_\r\n" } 1 .. 2500;
my $at   = 'standard input, line';
refused(['q'], "$many\r\n{oops\r\n$many", qr/$at 2502: invalid input syntax/, 'bad JSON is named');
refused(['q'], "1\n2 3\n",                qr/$at 2: /,                        'two values on a line');
refused(['q'], qq{1\n"Zo\xEB"\n},         qr/$at 2: .*save the input as UTF-8/s, 'Latin-1');
refused(['q'], "1\n2\x003\n",             qr/$at 2: found a zero byte/,       'a zero byte');
refused(['q'], "x\n2\x003\n",             qr/$at 1: /,                        'the first bad line');
refused(['q'], "\xFF\xFE1\0\n\0002",      qr/$at 2: .*UTF-16/,                'UTF-16 cut short');
refused(['q'], "\xFF\xFE\0\xD81\0",       qr/$at 1: .*surrogate/,             'bad UTF-16');
refused(['sales'], qq({"customer": "a"}\n{"price": 1}\n), qr/$at 2: .*customer/, 'a missing field');
refused(['sales'], qq({"customer": "a", "price": "x"}\n), qr/$at 1: .*price/,    'a bad field');
refused(['mixed'], "1\n", qr/(?!$at).*type/, 'a missing --type blames no line');
refused(['small'], $many, qr/(?!$at).*53400/, 'nor does a full queue');

my $directory = PostgreSQL::Test::Utils::tempdir();
refused([ 'q', $directory ], '', qr/\Q$directory\E, line 1: Is a directory/, 'a directory');
like(join(':', dbqueue([ qw(enqueue q), "$directory/none" ])), qr/\A1::.*could not open/, 'no file');

append_to_file("$directory/sales.jsonl", qq({"customer": "Jones"}\n));
dbqueue(
	[
		qw(enqueue mixed --type sale --subject), q{it's}, qw(--priority -3 --ttl 1000 --headers),
		'{"trace": 1}', "$directory/sales.jsonl"
	]);
is((dbqueue([qw(dequeue mixed --subject other)]))[1], '', 'dequeue selects by subject');
my $message = decode_json((dbqueue([qw(dequeue mixed --type sale)]))[1]);
is_deeply(
	[ @$message{qw(msg_type msg_subject msg_priority msg_headers)}, defined $message->{msg_expires} ],
	[ 'sale', q{it's}, -3, { trace => 1 }, 1 ],
	'a file, with options');

dbqueue([qw(enqueue mixed --type json --delay 1000)], "1\n");
is($node->safe_psql('postgres', "SELECT delayed FROM dbqueue.queues WHERE name = 'mixed'"), 1, '--delay');

$node->safe_psql('postgres', "CREATE DATABASE latin TEMPLATE template0 ENCODING 'LATIN1'");
$node->safe_psql('latin', "CREATE EXTENSION dbqueue; SELECT dbqueue.create_queue('q')");
dbqueue([qw(enqueue q -d latin)], qq{"Zo\xC3\xAB"\n});
is(bodies((dbqueue([qw(dequeue q -d latin)]))[1]), qq{"Zo\xC3\xAB"}, 'UTF-8 in any database');

my $upload = DBQueue::Command->start([qw(enqueue q)], input => $many);
my $is_streaming = "SELECT count(*) FROM pg_stat_activity WHERE state = 'idle in transaction'"
  . " AND query LIKE '%enqueue_batch%'";
wait_for(sub { $upload->pump; $node->safe_psql('postgres', $is_streaming) },
	1, 'lines reach the server before the input ends');
is($upload->signal('INT')->finish, 130, 'Ctrl-C ends it');
like($upload->err, qr/interrupted; nothing was enqueued/, 'it says so');
is(drain('q'), '', 'and that is true');

# The input goes on until the progress has been seen.
my $screen = "$directory/screen";
my $feed = "until grep -q '[0-9] messages read' $screen; do seq 1000; sleep 0.1; done";
like(
	(run_program([ qw(script --quiet --flush --command), "($feed) | dbqueue enqueue q", $screen ]))[1],
	qr/\d+ messages read.*"enqueued"/s,
	'a terminal shows progress');

done_testing();
