# The console answers only its owner, on loopback, and with that owner's rights.
# Needs: charts
use strict;
use warnings FATAL => 'all';

use DBQueue::Console;
use DBQueue::Test qw(new_node);
use IO::Socket::INET;
use PostgreSQL::Test::Utils;
use Test::More;

my $node = new_node('main');
$node->safe_psql('postgres', <<~'SQL');
	SELECT dbqueue.create_queue('jobs');
	SELECT dbqueue.enqueue('jobs', '"private"');
	CREATE ROLE guest LOGIN;
	SQL
my $console = DBQueue::Console->new($node);
my ($port, $token) = ($console->port, $console->token);

# HTTP::Tiny does not let its caller choose the Host.
sub status_of
{
	my (@lines) = @_;
	my $socket = IO::Socket::INET->new("127.0.0.1:$port") or BAIL_OUT("cannot connect: $!");
	print {$socket} map { "$_\r\n" } @lines, '';
	return (split ' ', scalar <$socket>)[1];
}

my $near_miss = $token =~ s/.$/x/r;
for my $route (
	(map { "GET $_" } qw(/ /app.js /style.css /chart.min.js /dagre.min.js /metrics /api/state /api/domain /api/options)),
	(map { "GET /api/$_" } qw(backfills events health sites inventory?keys=%5B%5D&scope=keys keys?queue=jobs)),
	(map { "GET /api/$_?queue=jobs&msg_no=1" } qw(history messages message)),
	(map { "POST /api/$_" } qw(preview run ticket stop forget)))
{
	my ($method, $path) = split ' ', $route;
	my $query = $path . ($path =~ /\?/ ? '&' : '?') . 'token=';
	my %body = $method eq 'POST' ? (content => '[]') : ();
	my $ask = sub {
		my ($where, %headers) = @_;
		return $console->request($method, $where, { %body, headers => \%headers })->{status};
	};
	my $with = sub {
		my ($offer) = @_;
		return join ' ', $ask->("$query$offer"), $ask->("/$offer$path"),
		  $ask->($path, Authorization => "Bearer $offer");
	};

	is($with->($token), '200 200 200', "$route takes the token in each form");
	is(join(' ', $ask->($path), map { $with->($_) } $near_miss, substr($token, 0, -1), ''),
		join(' ', (401) x 10), 'and nothing else');
	is($ask->("$query$token", Origin => 'http://elsewhere.invalid'), 403, 'nor another site');
}
is($console->request('GET', '/nothing')->{status}, 401, 'which pages exist is not told');
is($console->get('/nothing')->{status},            404, 'except to the owner');
is($console->get('/api/run')->{status},            405, 'a GET changes nothing');

my $get = "GET /?token=$token HTTP/1.1";
is(status_of($get, "Host: $_"), 200, "Host $_") for "localhost:$port", '127.0.0.1:9000';
is(status_of($get, "Host: $_"), 403, "Host $_ is refused")
  for 'elsewhere.invalid', 'localhost.elsewhere.invalid', "127.0.0.1:$port.invalid";
is(status_of("GET /?token=$token HTTP/1.0"), 403, 'as is none');
is(status_of($get, "Host: localhost:$port", "Origin: http://localhost:$port"), 200, 'its own Origin');
is(status_of($get, "Host: localhost:$port", "Origin: $_"), 403, "Origin $_ is refused")
  for 'null', 'http://localhost:1';
is(status_of("POST /$token/api/run HTTP/1.1", 'Host: localhost', 'Content-Length: 20000000'),
	413, 'a large body is refused before it is sent');

SKIP:
{
	skip 'needs Linux', 1 if !-r '/proc/net/tcp';
	my $hex = sprintf '%04X', $port;
	is_deeply([ slurp_file('/proc/net/tcp') =~ /: (\w+):$hex 0+:0000 0A/g ],
		[ sprintf '%08X', unpack 'L', pack 'C4', 127, 0, 0, 1 ], 'it listens on loopback alone');
}

my $headers = $console->get('/')->{headers};
like($headers->{'content-security-policy'}, qr/^default-src 'none'; script-src 'self';/, 'a policy');
unlike($headers->{'content-security-policy'}, qr/unsafe|\*|http/, 'with no exceptions');
is($headers->{'referrer-policy'}, 'no-referrer', 'the address is not passed on');

my $guest = DBQueue::Console->new($node, user => 'guest');
isnt($guest->token, $token, 'each console has its own token');
is($guest->get('/api/state')->{json}{queues}[0]{ready}, 1, 'any role sees the figures');
is($guest->get('/api/options', kind => 'queue', name => 'jobs')->{json}{values}{role}, 'target', 'and the options');
like($guest->get('/metrics')->{content}, qr/^dbqueue_up 1$/m, 'and the metrics');
is($guest->get("/api/$_", queue => 'jobs', msg_no => 1)->{status}, 403, "but not $_")
  for qw(messages message);
is($guest->post('run', purge => { queue => 'jobs' })->{status}, 403, 'and it cannot remove them');
ok($guest->stop('INT'), 'Ctrl-C ends the console');

my $fixed = DBQueue::Console->new($node, token => 'a-token-for-the-scraper');
is($fixed->token, 'a-token-for-the-scraper', 'the token can be chosen');
ok($fixed->stop, 'SIGTERM ends it too');

sub fails
{
	my ($arguments, $status, $message, %environment) = @_;
	local %ENV = (%ENV, PGHOST => $node->host, PGPORT => $node->port, PGDATABASE => 'postgres', %environment);
	return command_checks_all([ qw(dbqueue console), @$arguments ], $status, [qr/\A\z/], [$message], $message);
}
fails([qw(--port 70000)],  2, qr/--port.*65535/);
fails([ '--port', $port ], 1, qr/cannot listen on 127.0.0.1:$port/);
fails([], 2, qr/16 or more/,       DBQUEUE_CONSOLE_TOKEN => 'short');
fails([], 1, qr/CREATE EXTENSION/, PGDATABASE            => 'template1');
fails([], 3, qr/"absent"/,         PGDATABASE            => 'absent');

$console->stop;
done_testing();
