# An ordinary role's transfer logs in with its own password, also through PgBouncer.
use strict;
use warnings FATAL => 'all';

use DBQueue::PgBouncer qw(start_pgbouncer);
use DBQueue::Session;
use DBQueue::Sites          qw(new_pair wait_for_status);
use DBQueue::Test           qw(enqueue_ids wait_for_ids wait_for_query);
use PostgreSQL::Test::Utils qw(slurp_file);
use Test::More;

my ($source, $target) = new_pair();
my ($host, $port) = ($target->host, $target->port);
my $superuser = $target->safe_psql('postgres', 'SELECT session_user');
my $there     = sub { $target->safe_psql('postgres', @_) };
my $PASSWORD  = 'open-sesame';

$there->(<<~"SQL");
	CREATE ROLE courier LOGIN PASSWORD '$PASSWORD';
	SELECT dbqueue.create_queue('orders');
	SQL
unlink $target->data_dir . '/pg_hba.conf';
$target->append_conf('pg_hba.conf', "local all courier scram-sha-256\nlocal all all trust");
$target->restart;

$source->safe_psql('postgres', <<~'SQL');
	CREATE ROLE alice LOGIN;
	CREATE ROLE bob;
	GRANT CREATE ON SCHEMA dbq TO alice;
	SQL
my $alice  = DBQueue::Session->new($source, user => 'alice');
my $server = "CREATE SERVER site FOREIGN DATA WRAPPER dbqueue "
  . "OPTIONS (host '$host', port '$port', dbname 'postgres')";
like($alice->query_error($server), qr/42501/, 'making a server needs a grant');
$source->safe_psql('postgres', 'GRANT USAGE ON FOREIGN DATA WRAPPER dbqueue TO alice');
$alice->query(<<~"SQL");
	$server;
	CREATE USER MAPPING FOR alice SERVER site OPTIONS (user '$superuser');
	SELECT dbqueue.create_data_source('far:site', 'site');
	SELECT dbqueue.create_queue('orders', role => 'source');
	SELECT dbqueue.create_transfer('ship', 'orders', 'far:site:orders');
	SQL
enqueue_ids($source, 'orders', 1, 1);

my $mapping = 'ALTER USER MAPPING FOR alice SERVER site OPTIONS';
my $refused = sub {
	my ($change, $pattern, $name) = @_;
	$change->();
	$alice->query(q{SELECT dbqueue.run_now('ship')});
	wait_for_status($source, 'ship', qr/^retrying\|1\|.*$pattern/, $name);
};
$refused->(sub { }, 'has no password', 'a mapping with no password is refused');
$refused->(
	sub { $alice->query("$mapping (password 'wrong-$PASSWORD')") },
	'did not ask for a password', 'and so is a target that trusts this server');
like($alice->query_error("$mapping ($_)"), qr/42501/, "only a superuser may set $_")
  for q{password_required 'false'}, q{sslcert 'client.crt'}, q{sslkey 'client.key'};
like($alice->query_error("ALTER SERVER site OPTIONS ($_ 'x')"), qr/invalid option/, "a server has no $_")
  for qw(password user sslkey client_encoding replication);
$refused->(
	sub { $alice->query("$mapping (SET user 'courier')") },
	'password authentication failed', 'a wrong password shows');
$refused->(
	sub { $alice->query("$mapping (SET password '$PASSWORD')") },
	'permission denied for function accept_transfer', 'the target must grant EXECUTE');
$refused->(
	sub { $there->('GRANT EXECUTE ON FUNCTION dbqueue.accept_transfer TO courier') },
	'permission denied for \w+ "?orders', 'and INSERT');
$there->('GRANT INSERT ON dbq.orders TO courier');
wait_for_ids($target, 'orders', [1], 'those two are enough');

$source->safe_psql('postgres', 'ALTER TABLE dbq.orders OWNER TO bob');
enqueue_ids($source, 'orders', 2, 2);
wait_for_status(
	$source, 'ship',
	qr/^retrying\|1\|permission denied for foreign server/,
	'a new owner of the source does not inherit the connection');
$source->safe_psql('postgres', 'ALTER TABLE dbq.orders OWNER TO alice');
wait_for_ids($target, 'orders', [ 1, 2 ], 'the old one goes on');

my $directory = start_pgbouncer($target, 'courier', $PASSWORD);
my @pooled = map {
	DBQueue::Session->new($target,
		connstr => "host=$directory port=$port dbname=postgres user=courier password=$PASSWORD")
} 1 .. 3;
$_->query('BEGIN')  for @pooled;
$_->query('COMMIT') for @pooled;
$_->quit            for @pooled;

$alice->query("ALTER SERVER site OPTIONS (SET host '$directory')");
for my $id (3 .. 5)
{
	enqueue_ids($source, 'orders', $id, $id);
	wait_for_ids($target, 'orders', [ 1 .. $id ], 'a transfer runs through it');
}
wait_for_query($target, <<~'SQL', 3, 'using all of its backends');
	SELECT count(*) FROM pg_stat_activity WHERE usename = 'courier' AND query ~ 'accept_transfer'
	SQL
$there->('CREATE INDEX picky ON dbq.orders ((1 / (msg_id - 9000)))');
enqueue_ids($source, 'orders', 6, 20_000);
wait_for_status($source, 'ship', qr/^blocked\|11001\|/, 'a rejected message is found');
$there->('DROP INDEX dbq.picky');
wait_for_ids($target, 'orders', [ 1 .. 20_000 ], 'and pipelined parcels arrive once, in order');

unlike(slurp_file($_->logfile), qr/$PASSWORD/, 'no password is in the log of the ' . $_->name)
  for $source, $target;
unlike($source->safe_psql('postgres', "SELECT * FROM dbqueue.$_"), qr/$PASSWORD/, "nor in $_")
  for qw(services health data_sources);

$alice->quit;
done_testing();
