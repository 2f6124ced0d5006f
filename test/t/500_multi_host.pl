# A foreign server with several hosts leads to the one that takes writes, whatever ails the others.
use strict;
use warnings FATAL => 'all';

use DBQueue::Proxy;
use DBQueue::Sites          qw(add_server new_pair new_route reach wait_for_status);
use DBQueue::Test           qw(enqueue_ids new_copy wait_for_ids wait_for_query);
use PostgreSQL::Test::Utils qw(slurp_file);
use Test::More;

my ($source, $primary) = new_pair(init => { allows_streaming => 1 }, conf => q{dbqueue.remote_timeout = '2 s'});
my ($silent, $closing) = map { DBQueue::Proxy->new($primary) } 1, 2;
my $here      = sub { $source->safe_psql('postgres', @_) };
my $use_hosts = sub {
	my ($server, @nodes) = @_;
	my $hosts = join ',', map { $_->host } @nodes;
	my $ports = join ',', map { $_->port } @nodes;
	$here->("ALTER SERVER $server OPTIONS (SET host '$hosts', SET port '$ports')");
};
my $sent    = 0;
my $reaches = sub {
	my ($node, $name) = @_;
	$sent++;
	enqueue_ids($source, 'orders', $sent, $sent);
	wait_for_ids($node, 'orders', [ 1 .. $sent ], $name);
	wait_for_status($source, 'orders', 'running|0|', 'and the message is confirmed');
};

reach($source, 'site', $primary);
new_route($source, $primary, 'orders');
my $standby = new_copy($primary, 'standby', has_streaming => 1);
$silent->order('freeze');
$closing->order('refuse');

$use_hosts->('site', $standby, $primary);
$reaches->($primary, 'a standby is passed over');
$use_hosts->('site', $closing, $primary);
$reaches->($primary, 'so is a host that accepts and hangs up');
$use_hosts->('site', $silent, $primary);
$reaches->($primary, 'and one that is silent');

$use_hosts->('site', $silent, $standby);
$here->(q{SELECT dbqueue.run_now('orders')});
wait_for_status(
	$source, 'orders',
	qr/^retrying\|0\|.*no answer within dbqueue.remote_timeout from "\Q@{[ $silent->host ]}\E".*; .*read-only/,
	'if none will do, the status says what is wrong with each');

$here->(q{ALTER SERVER site OPTIONS (SET port '1,2,3')});
wait_for_status($source, 'orders', qr/could not match 3 port numbers to 2 hosts/, 'so it does of lists that differ');

$here->(<<~'SQL');
	ALTER SYSTEM SET dbqueue.remote_timeout = '1 d';
	SELECT pg_reload_conf();
	ALTER SERVER site OPTIONS (ADD connect_timeout '2');
	SQL
$use_hosts->('site', $silent, $primary);
$reaches->($primary, 'connect_timeout limits the wait for each host');

$here->("ALTER SERVER site OPTIONS (SET host '/nowhere,@{[ $primary->host ]}', SET port '@{[ $primary->port ]}')");
$reaches->($primary, 'one port serves for all hosts');

$primary->safe_psql('postgres', 'CREATE DATABASE shop');
$primary->safe_psql('shop',     'CREATE EXTENSION dbqueue');
$primary->wait_for_catchup($standby);
add_server($source, 'shop', $primary, dbname => 'shop');
$use_hosts->('shop', $silent, $standby, $primary);
$here->(<<~'SQL');
	ALTER SERVER shop OPTIONS (ADD connect_timeout '2');
	SELECT dbqueue.create_domain('retail', 'office'), dbqueue.create_data_source('shop');
	SELECT dbqueue.create_queue('shop:sales');
	SQL
wait_for_query($source, 'SELECT error FROM dbqueue.implement() WHERE error IS NOT NULL',
	'', 'implement() finds the primary too');
is($primary->safe_psql('shop', 'SELECT name FROM dbqueue.queues'), 'sales', 'and does its work there');

$use_hosts->('site', $primary, $standby);
$reaches->($primary, 'the first host is the primary');
$primary->wait_for_catchup($standby);
$standby->promote;
$primary->safe_psql('postgres', 'ALTER SYSTEM SET default_transaction_read_only = on; SELECT pg_reload_conf()');
$primary->poll_query_until('postgres', q{SELECT current_setting('transaction_read_only')::boolean});
$reaches->($standby, 'when it turns read-only under an open connection, the promoted standby is found');
unlike(slurp_file($source->logfile), qr/is blocked/, 'and no message is blamed');

$primary->stop('immediate');
$standby->restart;
$reaches->($standby, 'it is found again when the first host is down');

done_testing();
