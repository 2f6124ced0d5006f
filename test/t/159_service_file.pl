# Hosts that come from a libpq service are treated as those of the foreign server's own options.
use strict;
use warnings FATAL => 'all';

use DBQueue::Proxy;
use DBQueue::Session;
use DBQueue::Sites          qw(new_route reach wait_for_status);
use DBQueue::Test           qw(enqueue_ids new_node wait_for wait_for_ids);
use POSIX                   qw(O_NONBLOCK O_WRONLY mkfifo);
use PostgreSQL::Test::Utils qw(append_to_file system_or_bail);
use Test::More;

plan skip_all => 'the sanitizers need LD_PRELOAD for themselves' if $ENV{SANITIZE};

my $files = PostgreSQL::Test::Utils::tempdir_short();
system_or_bail(qw(cc -D_GNU_SOURCE -shared -fPIC test/shim/resolver.c -o), "$files/shim.so");
mkfifo("$files/slow.test", oct 600) or BAIL_OUT("mkfifo: $!");
append_to_file("$files/good.test", "127.0.0.1\n");
append_to_file("$files/services",  '');

my $target = new_node('target', conf => q{listen_addresses = '127.0.0.1'});
my $source = do {
	local @ENV{qw(LD_PRELOAD RESOLVER_FILES PGSERVICEFILE)} = ("$files/shim.so", $files, "$files/services");
	new_node('source', preload => 1, conf => q{dbqueue.remote_timeout = '1 d'});
};
my $silent = DBQueue::Proxy->new($target);
my ($host, $port, $silent_host, $silent_port) = map { ($_->host, $_->port) } $target, $silent;
my $here  = sub { $source->safe_psql('postgres', @_) };
my $alter = sub { $here->("BEGIN; ALTER SERVER site OPTIONS ($_[0]); SELECT dbqueue.run_now('orders'); COMMIT") };
my $sent  = 0;
my $reaches = sub {
	my ($options, $name) = @_;
	$alter->($options);
	$sent++;
	enqueue_ids($source, 'orders', $sent, $sent);
	wait_for_ids($target, 'orders', [ 1 .. $sent ], $name);
	wait_for_status($source, 'orders', 'running|0|', 'and the message is confirmed');
};
my $fails = sub {
	my ($options, $error, $name) = @_;
	$alter->($options);
	wait_for_status($source, 'orders', qr/^retrying\|0\|.*$error/, $name);
};

append_to_file("$files/services", <<~"INI");
	[silent_first]
	host=$silent_host,$host
	port=$silent_port,$port
	connect_timeout=2
	application_name=from_the_service
	[some_addresses]
	host=none.test,slow.test
	hostaddr=,127.0.0.1
	port=$port
	[only_silent]
	host=$silent_host
	port=$silent_port
	[slow]
	host=slow.test
	port=$port
	[with_password]
	host=$host
	port=$port
	user=courier
	password=sesame
	INI
$silent->order('freeze');
$target->safe_psql('postgres', q{SELECT dbqueue.create_domain('far', 'site')});
reach($source, 'site', $target);
new_route($source, $target, 'orders');
$here->(<<~'SQL');
	SELECT dbqueue.create_queue('near', role => 'source'), dbqueue.create_queue('beside');
	SELECT dbqueue.create_transfer('near', 'near', 'beside');
	SQL

$reaches->(q{DROP host, DROP port, ADD service 'silent_first'},
	"a silent host is passed over, after the service's connect_timeout");
is($target->safe_psql('postgres', q{SELECT count(*) FROM pg_stat_activity WHERE application_name = 'from_the_service'}),
	1, "the service's other options apply");
$reaches->(q{SET service 'some_addresses'}, 'a list may give only some hosts an address');
$reaches->("SET service 'only_silent', ADD host 'good.test', ADD port '$port'", "the server's own options come first");
$fails->(q{SET service 'missing', DROP host, DROP port}, 'service "missing" not found', 'an unknown service is named');

my $resolver;
$alter->(q{SET service 'slow'});
wait_for(sub { sysopen($resolver, "$files/slow.test", O_WRONLY | O_NONBLOCK) ? 1 : 0 },
	1, "a service's host name is looked up");
enqueue_ids($source, 'near', 1, 3);
wait_for_ids($source, 'beside', [ 1 .. 3 ], "and that stops none of the QTM's other services");

# The target trusts everyone but the courier, whose password only the server's own file has.
$target->safe_psql('postgres', <<~'SQL');
	CREATE ROLE courier LOGIN SUPERUSER PASSWORD 'sesame';
	SELECT dbqueue.create_queue('private');
	SQL
unlink $target->data_dir . '/pg_hba.conf';
$target->append_conf('pg_hba.conf', "local all courier scram-sha-256\nlocal all all trust");
$target->restart;
$here->(<<~'SQL');
	SELECT dbqueue.drop_service('orders'), dbqueue.drop_data_source('far:site');
	CREATE ROLE alice LOGIN;
	GRANT CREATE ON SCHEMA dbq TO alice;
	GRANT USAGE ON FOREIGN DATA WRAPPER dbqueue TO alice;
	SQL
my $alice = DBQueue::Session->new($source, user => 'alice');
$alice->query(<<~'SQL');
	CREATE SERVER hers FOREIGN DATA WRAPPER dbqueue OPTIONS (service 'with_password', dbname 'postgres');
	CREATE USER MAPPING FOR alice SERVER hers;
	SELECT dbqueue.create_data_source('far:site', 'hers');
	SELECT dbqueue.create_queue('private', role => 'source');
	SELECT dbqueue.create_transfer('private', 'private', 'far:site:private');
	SQL
enqueue_ids($source, 'private', 1, 1);

my $maps = sub {
	$alice->query("ALTER USER MAPPING FOR alice SERVER hers OPTIONS ($_[0]); SELECT dbqueue.run_now('private')");
};
my $superuser = $target->safe_psql('postgres', 'SELECT session_user');
wait_for_status($source, 'private', qr/has no password/, "an ordinary role cannot use a service's password");
$maps->(q{password 'wrong'});
wait_for_status($source, 'private', qr/password authentication failed/, 'not even behind one of its own');
$maps->("user '$superuser'");
wait_for_status($source, 'private', qr/did not ask for a password/, 'nor a host that trusts this server');
$maps->(q{DROP user, SET password 'sesame'});
wait_for_ids($target, 'private', [1], 'with the right password it can use the service');

done_testing();
