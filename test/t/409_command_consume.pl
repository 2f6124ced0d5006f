# dbqueue consume confirms only what it has written, and goes on after trouble.
use strict;
use warnings FATAL => 'all';

use DBQueue::Command qw(bodies compile connect_to dbqueue need_clients run_program);
use DBQueue::Session;
use DBQueue::Test qw(enqueue_ids new_node wait_for wait_for_query);
use Test::More;

need_clients();
my $node      = new_node('main');
my $directory = PostgreSQL::Test::Utils::tempdir_short();
my $backlog   = q{SELECT backlog FROM dbqueue.services WHERE name = 'audit'};
my @consume   = qw(consume audit);
connect_to($node);

sub sql { my ($query) = @_; return $node->safe_psql('postgres', $query); }

sub ends_with
{
	my ($command, $expected, $name) = @_;
	local $Test::Builder::Level = $Test::Builder::Level + 1;
	return like(join(':', run_program([ 'sh', '-c', $command ])), $expected, $name);
}

sub await_call
{
	my ($function) = @_;
	local $Test::Builder::Level = $Test::Builder::Level + 1;
	return wait_for_query($node, <<~"SQL", 1, "the command waits in $function");
		SELECT count(*) FROM pg_stat_activity
		WHERE pid <> pg_backend_pid() AND state = 'active' AND wait_event IS NOT NULL AND query ~ 'dbqueue.$function'
			AND query !~ 'dbqueue.consume'
		SQL
}

sql(<<~'SQL');
	SELECT dbqueue.create_queue('log', role => 'source');
	SELECT dbqueue.create_subscription('audit', 'log', retention => '1 day');
	SELECT dbqueue.enqueue('log', '0.1000000000000000000000001', subject => 'a.b', headers => '{"h": "\u00e9"}');
	CREATE ROLE reader LOGIN;
	SQL
enqueue_ids($node, 'log', 1, 300);

ends_with('dbqueue consume',                 qr/\A2::.*needs a subscription/,             'it needs a name');
ends_with('dbqueue consume none',            qr/\A1::.*"none" does not exist/,            'of a subscription');
ends_with('dbqueue consume audit -U absent', qr/\A3::.*role "absent"/,                    'and a connection');
ends_with('dbqueue consume audit -U reader', qr/\A1::.*permission denied/,                'and the right to read');
sql('GRANT SELECT ON dbq.log TO reader');
ends_with('dbqueue consume audit -U reader', qr/\A1::.*GRANT USAGE ON SEQUENCE/s, 'and prints nothing it cannot confirm');
sql(q{GRANT USAGE ON SEQUENCE dbq."audit$cursor" TO reader; ALTER ROLE reader SET default_transaction_isolation = serializable});

# AddressSanitizer would refuse to start behind another library.
my $disk    = compile('cc', 'test/client/failing_disk.c', qw(-shared -fPIC));
my $preload = "ASAN_OPTIONS=\$ASAN_OPTIONS:verify_asan_link_order=0 LD_PRELOAD=$disk";
my $unread  = "$^X -e 'pipe my \$r, my \$w; close \$r; open STDOUT, q{>&}, \$w; exec \@ARGV'";
ends_with($_->[0], qr/\A1::.*could not write.*will come again/s, $_->[1])
  for [ "dbqueue @consume >/dev/full", 'a full disk' ], [ "$unread dbqueue @consume", 'a closed pipe' ],
  [ "$preload dbqueue @consume >$directory/out", 'a failed sync' ];
is(sql($backlog), 301, 'none of these has confirmed anything');

is( join(':', dbqueue([ @consume, qw(-U reader --count 1) ])),
	'0:' . sql(q{SET client_encoding = 'UTF8'; SELECT row_to_json(m) FROM dbqueue.browse('log', 1) m}) . "\n:",
	'it prints a whole message, as dequeue does');
is(bodies((dbqueue([ @consume, qw(--count 150) ]))[1]), join('|', 1 .. 150), 'the next run goes on from there');
is(sql($backlog), 150, '--count confirms just what it printed');

# Its confirmation waits for a transaction that holds the subscription, and dies with the server.
my $holder = DBQueue::Session->new($node);
$holder->query(q{BEGIN; SELECT count(*) FROM dbqueue.consume('audit', 1)});
my $consumer = DBQueue::Command->start(\@consume);
wait_for(sub { bodies($consumer->out) }, 151, 'it writes before it confirms');
await_call('confirm');
$node->stop('immediate');
wait_for(sub { $consumer->err }, qr/retrying/, 'it reports a lost connection');
$node->start;
wait_for(sub { $consumer->pump; sql($backlog) }, 0, 'and connects again');
await_call('peek');
enqueue_ids($node, 'log', 301, 310);
wait_for(sub { bodies($consumer->out) }, join('|', 151 .. 310), 'it prints each message once, and new ones too');
is($consumer->signal('TERM')->finish . sql($backlog), '00', 'a signal is its normal end, with everything confirmed');

$consumer = DBQueue::Command->start([ @consume, qw(--count 2) ]);
enqueue_ids($node, 'log', 311, 311);
wait_for(sub { bodies($consumer->out) }, 311, 'with --count it waits too');
is($consumer->signal('INT')->finish, 130, 'and a signal cuts it short');

$consumer = DBQueue::Command->start(\@consume);
enqueue_ids($node, 'log', 312, 312);
wait_for(sub { $consumer->pump; sql($backlog) }, 0, 'a consumer runs');
sql(q{SELECT dbqueue.drop_service('audit')});
like($consumer->finish . $consumer->err, qr/\A1.*"audit" does not exist/, 'until its subscription is dropped');

sql(q{CREATE DATABASE bytes TEMPLATE template0 ENCODING 'SQL_ASCII' LOCALE 'C'});
$node->safe_psql('bytes', <<~'SQL');
	CREATE EXTENSION dbqueue;
	SELECT dbqueue.create_queue('log', role => 'source'), dbqueue.create_subscription('audit', 'log');
	SELECT dbqueue.enqueue('log', to_jsonb(n), subject => CASE n WHEN 3 THEN E'\xff' END) FROM generate_series(1, 4) n;
	SQL
my ($status, $out, $err) = dbqueue([ @consume, qw(-d bytes) ]);
like("$status:" . bodies($out) . ":$err", qr/\A1:1\|2:.*UTF8/, 'it stops at a message that is not UTF-8');

done_testing();
