# Certified publishers: what a listener gets, and what the status says.
use strict;
use warnings FATAL => 'all';

use DBQueue::Client;
use DBQueue::Session;
use DBQueue::Test           qw(new_node wait_for);
use PostgreSQL::Test::Utils qw(slurp_file);
use Test::More;

my $node      = new_node('main', preload => 1, conf => "log_statement = all\n");
my $session   = DBQueue::Session->new($node);
my $directory = PostgreSQL::Test::Utils::tempdir_short();
my @secrets;

sub publish
{
	my ($name, $more) = @_;
	$session->query("SELECT dbqueue.create_queue('$name', role => 'source');"
		  . "SELECT dbqueue.create_publisher('$name', '$name', 'ipc://$directory/$name', true, $more)");
	return;
}

sub listener
{
	my ($publisher, $name) = @_;
	push @secrets, $session->query("SELECT dbqueue.add_listener('$publisher', '$name')");
	return DBQueue::Client->new("ipc://$directory/$publisher", listener => $name, secret => $secrets[-1]);
}

sub put
{
	my ($queue, $low, $high, $subject) = @_;
	return $session->query("SELECT dbqueue.enqueue('$queue', to_jsonb(n), id => n, subject => "
		  . ($subject // 'NULL')
		  . ") FROM generate_series($low, $high) n");
}

sub ids
{
	my ($reply) = @_;
	return $reply->{error}{code} if $reply->{error};
	return join ' ', map { $_->{msg_id} } @{ $reply->{messages} };
}

sub becomes
{
	my ($sql, $expected, $name) = @_;
	return wait_for(sub { $session->query($sql) }, $expected, $name);
}

sub status_becomes
{
	my ($publisher, $expected, $name) = @_;
	return becomes(
		"SELECT string_agg(status || array_to_string(waiting_for, ''), ' ' ORDER BY msg_no)"
		  . " FROM dbqueue.delivery_status('$publisher')",
		$expected, $name);
}

publish('q', "retention => '1 h'");
put('q', 1, 4);
status_becomes('q', 'N N N N', 'with no listener nothing is complete');
my ($x, $y) = map { listener('q', $_) } qw(x y);
status_becomes('q', 'Nxy Nxy Nxy Nxy', 'new messages wait for every listener');

is($x->ask(op => 'confirm', upto => 1)->{error}{code}, '22023', 'what was not sent cannot be confirmed');
my $reply = $x->ask(op => 'fetch', max => 2);
is(ids($reply), '1 2', 'a fetch starts at the oldest message');
is( join(',', sort keys %{ $reply->{messages}[0] }),
	$session->query(
		"SELECT string_agg(k, ',' ORDER BY k) FROM json_object_keys(to_json(json_populate_record(NULL::dbqueue.message, '{}'))) k"),
	'a message has the columns of dbqueue.message');
is_deeply($x->ask(op => 'fetch', max => 2), $reply, 'a fetch can be repeated');
status_becomes('q', 'Pxy Pxy Nxy Nxy', 'what was sent is pending');
is($x->ask(op => 'confirm', upto => 3)->{error}{code}, '22023', 'nor can more than was sent');
is(ids($x->ask(op => 'fetch', after => 2, max => 1)), '3', 'a listener can read ahead');
is_deeply($x->ask(op => 'confirm', upto => $_), { confirmed => 2 }, "confirm $_") for 2, 2, 1;
is(ids($x->ask(op => 'fetch')), '3 4', 'what is confirmed does not come again');
status_becomes('q', 'Py Py Pxy Pxy', 'one confirmation of two completes nothing');

is(ids($y->ask(op => 'fetch')), '1 2 3 4', 'each listener has its own place');
$y->ask(op => 'confirm', upto => 3);
status_becomes('q', 'C C Px Pxy', 'both confirmations do');
is($session->query('SELECT listener, confirmed, sent, backlog FROM dbqueue.listeners ORDER BY 1'),
	"x|2|4|2\ny|3|4|1", 'the view shows each place');
is($session->query("SELECT kind, state, backlog, delivered FROM dbqueue.services"),
	'publisher|running|2|2', 'the publisher follows the slowest');

$x->send_request(op => 'fetch', after => 4, wait_ms => 30_000);
is(ids($y->ask(op => 'fetch', after => 4, wait_ms => 50)), '', 'a wait ends with no messages');
$session->query("BEGIN; SELECT dbqueue.enqueue('q', '0', id => 99); ROLLBACK");
put('q', 5, 5);
is(ids($x->reply), '5', 'a parked fetch gets the next committed message');

my $z = listener('q', 'z');
is(ids($z->ask(op => 'fetch')), '1 2 3 4 5', 'a new listener starts at the oldest retained message');
like($session->query_error("SELECT dbqueue.drop_listener('q', 'z')"), qr/2BP01/, 'its backlog keeps it');
$z->send_request(op => 'fetch', after => 5, wait_ms => 30_000);
$session->query("SELECT dbqueue.drop_listener('q', 'z', force => true)");
is(ids($z->reply), '28000', 'a dropped listener loses even its parked fetch');

becomes("SELECT backlog FROM dbqueue.services", 3, 'the publisher catches up with the others');
$session->query("SELECT dbqueue.rewind('q', 2)");
is_deeply($y->ask(op => 'confirm', upto => 4), { confirmed => 1 }, 'a late confirmation does not undo a rewind');
is(ids($y->ask(op => 'fetch')), '2 3 4 5', 'rewind takes the listeners back');

push @secrets, $session->query("SELECT dbqueue.rotate_secret('q', 'x')");
is(ids($x->ask(op => 'fetch')), '28000', 'a rotated secret stops working at once');
is(ids($x->ask(op => 'fetch', secret => $secrets[-1])), '2 3 4 5', 'and the new one keeps the place');
is(ids($y->ask(op => 'fetch', secret => $secrets[-1])), '28000', 'a secret fits one listener');

$session->query("SELECT dbqueue.pause('q')");
is($y->reply, undef, 'a paused publisher closes its socket');
$session->query("SELECT dbqueue.resume('q')");
$y = DBQueue::Client->new("ipc://$directory/q", listener => 'y', secret => $secrets[1]);
is_deeply($y->ask(op => 'confirm', upto => 5), { confirmed => 5 }, 'and goes on after resume');

publish('picky', "subject => 'eu.*'");
my $picky = listener('picky', 'p');
put('picky', 1, 6, q{(ARRAY['eu.a', 'us.a', 'eu.a.b'])[n % 3 + 1]});
status_becomes('picky', 'Np Np', 'the status lists only what the filter passes');
put('picky', 7, 7, q{'us.a'});
is(ids($picky->ask(op => 'fetch')), '3 6', 'and only that is sent');
$picky->ask(op => 'confirm', upto => 6);
becomes('SELECT count(*) FROM dbq.picky', 0, 'the source empties, with what was left out');

# A listener that reads ahead keeps its place, and so the start of its search, from moving.
put('picky', 8, 8, q{'eu.a'});
put('picky', 9, 5000, q{'us.a'});
$picky->send_request(op => 'fetch', after => 8, wait_ms => 30_000);
for my $id (5001 .. 5020)
{
	put('picky', $id, $id, q{'us.a'});
	$picky->ask(op => 'confirm', upto => 0);
}
put('picky', 5021, 5021, q{'eu.a'});
is(ids($picky->reply), '5021', 'a parked fetch waits past what is not for it');
$picky->ask(op => 'confirm', upto => 5021);
becomes("SELECT n_tup_del FROM pg_stat_user_tables WHERE relname = 'picky'", 5021, 'the statistics arrive');
cmp_ok($session->query("SELECT idx_tup_fetch FROM pg_stat_user_tables WHERE relname = 'picky'"),
	'<', 50_000, 'and it did not read all that again for each new message');

publish('timed', "retention => '1 h', time_limit => '1 h'");
my ($quick, $absent) = map { listener('timed', $_) } qw(q a);
put('timed', 1, 3);
$_->ask(op => 'fetch') for $quick, $absent;
$quick->ask(op => 'confirm', upto => 3);
$absent->ask(op => 'confirm', upto => 1);
$session->query("SELECT dbqueue.set_option('publisher', 'timed', 'time_limit', interval '200 ms')");
status_becomes('timed', 'C Fa Fa', 'past the time limit a message fails, for those who missed it');
put('timed', 4, 4);
status_becomes('timed', 'C Fa Fa Faq', 'with no request to prompt it');
is(ids($absent->ask(op => 'fetch')), '', 'and is sent no more');
is( $session->query(
		"SELECT listener, failed, delivered FROM dbqueue.listeners JOIN dbqueue.services ON name = publisher"
		  . " WHERE name = 'timed' ORDER BY 1"),
	"a|3|1\nq|1|1",
	'failures are counted, and not as deliveries');

publish('texts', "retention => '0'");
my $texts = listener('texts', 't');
$session->query(<<~'SQL');
	SELECT dbqueue.enqueue('texts', body::jsonb)
	FROM unnest(ARRAY['null', 'true', '-1.50', '""', '"\""', '"\\"', '"\n\u001f"', '"\u00e9\u007f"', '[]', '{}',
		'[[], {}, [[1, false]], null]', '{"": {"a\tb": [{}, "c"]}, "d": 1e30, "e": {}}']) body
	SQL
$texts->send_request(op => 'fetch');
is( join("\n", $texts->reply_bytes =~ /"body":(.*?)\}(?=,\{"msg_no"|\]\}\z)/g),
	$session->query('SELECT body FROM dbq.texts ORDER BY msg_no'),
	'a body is sent as PostgreSQL writes it');

publish('big', "retention => '0'");
my $big = listener('big', 'b');
$session->query(
	"SELECT dbqueue.enqueue('big', to_jsonb(repeat('x', 600000 * n)), id => n) FROM generate_series(1, 3) n");
$big->send_request(op => 'fetch');
is(join(' ', $big->reply_bytes =~ /"msg_id":(\d+)/g), '1 2', 'a reply is bounded in bytes');
is($session->query("SELECT count(DISTINCT pid) FROM dbqueue.qtms"), 1, 'one process serves all');

$session->query(
	'CREATE ROLE owner; ALTER TABLE dbq.big OWNER TO owner, ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY');
ok($big->ask(op => 'fetch')->{error}, 'row-level security is not bypassed');
becomes("SELECT state || last_error FROM dbqueue.services WHERE name = 'big'",
	qr/^retrying.*row-level security/, 'and the service says so');

my $dump = PostgreSQL::Test::Utils::tempdir() . '/dump.sql';
$node->command_ok([ 'pg_dump', '--file', $dump, $node->connstr('postgres') ], 'pg_dump works');
my $places = 'SELECT publisher, listener, confirmed, failed FROM dbqueue.listeners ORDER BY 1, 2';
$session->query('CREATE DATABASE copy');
$node->safe_psql('copy', slurp_file($dump));
is($node->safe_psql('copy', $places), $session->query($places), 'a restore keeps every place');

my $traces = slurp_file($node->logfile) . slurp_file($dump);
is(scalar(grep { index($traces, $_) >= 0 } @secrets), 0, 'no secret is in the log or the dump');

$session->query("SELECT dbqueue.drop_queue(name, force => true) FROM dbqueue.queues");
is( $session->query(
		'SELECT count(*) FROM (SELECT FROM dbqueue._listener UNION ALL SELECT FROM dbqueue._failure'
		  . ' UNION ALL SELECT FROM dbqueue._listener_place) rest'),
	0,
	'a dropped publisher leaves nothing');

$session->quit;
done_testing();
