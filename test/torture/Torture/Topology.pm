# Three servers with every kind of service, and the programs on their sockets. All that passes
# between them goes through proxies.
#
#   north                          office                            south
#   north_orders ----------------> jobs => worker group
#   north_orders -------------+                +-------------------- south_orders -> audit
#   capture => north_changes -+--> hub <-------+- south_rows <= poller            -> mail (leases)
#                office_orders --> hub -> books                                        v
#   copies <---------------------- hub ----------------------------> tasks => handler > dead
#   ranked (no service)            hub => plain and certified publishers
#                                  hub => subscriptions: totals (consume), search (peek)
#
# jobs, mail and tasks have keys. So has the queue "accounts" of each site, which no service feeds.
# Its queue "wishes" gets calls with unique keys, and has a history. That of south has a key too.
# Each site also has a cron, which feeds its queue "seconds". That of south runs in two primaries.
# The queue "chores" is for the lasting faults of Torture::Health.
package Torture::Topology;

use strict;
use warnings FATAL => 'all';

use Carp qw(croak);
use DBQueue::Proxy;
use DBQueue::Sites          qw(add_server);
use PostgreSQL::Test::Utils ();
use Torture::Program;
use Torture::Site;

my %WORK = (
	north => {
		inputs     => [qw(north_orders north_changes ranked)],
		outputs    => [qw(copies ranked)],
		ranked     => 'ranked',
		key_memory => 0
	},
	south  => { inputs => [qw(south_orders south_rows)], outputs => ['audit'], leased => 'mail', key_memory => 0 },
	office => {
		inputs     => ['office_orders'],
		outputs    => ['books'],
		readers    => { totals => 'consume', search => 'peek' },
		key_memory => '64MB'
	});

# [FIRST QUEUE, LAST QUEUE, LISTENER OR SUBSCRIPTION]
sub routes
{
	my @routes = ([qw(ranked ranked)], [qw(north_orders jobs)], map { [ south_orders => $_ ] } qw(audit mail));
	for my $first (qw(north_orders north_changes south_orders south_rows office_orders))
	{
		push @routes, map { [ $first, $_ ] } qw(books copies tasks billing shipping totals search);
	}
	return @routes;
}

# Returns {sites => [...], links => {NAME => PROXY}, programs => [...]}. Sites are in the order of
# the first hop: those that send to the hub come before it.
sub build
{
	my @sites = map { Torture::Site->new($_, %{ $WORK{$_} }) } qw(north south office);
	my ($north, $south, $office) = @sites;
	my %links = map { $_->name => DBQueue::Proxy->new($_->node) } @sites;

	for my $store ($north, $south)
	{
		add_server($office->node, $store->name, $links{ $store->name });
		add_server($store->node,  'office',     $links{office});
	}
	_implement_domain($office);
	$north->query(q{SELECT dbqueue.create_capture('capture', 'captured', 'north_changes', '{insert}')});
	$office->query(q{SELECT dbqueue.define('queue', 'jobs', '{"key": "subject", "key_concurrency": 3}')});
	$office->query("SELECT dbqueue.create_subscription('$_', 'hub', qtm => 'hub')") for qw(totals search);
	$_->query(q{CALL define_limited('accounts', true, concurrency => 4)}) for @sites;
	$_->query(q{SELECT dbqueue.define('queue', 'wishes', '{"history": "1 day"}')}) for @sites;
	$south->query(<<~'SQL');
		SELECT dbqueue.set_option('queue', 'wishes', 'key', 'subject');
		SELECT dbqueue.define('queue', 'mail', '{"key": "subject", "key_concurrency": 5}');
		SELECT dbqueue.define('queue', 'tasks', '{"key": "id"}');
		SELECT dbqueue.create_qtm('adapters', instances => 2, tokens => 2);
		SELECT dbqueue.create_handler('handler', 'tasks', 'public.handle', qtm => 'adapters');
		SELECT dbqueue.create_poller('poller', 'polled', 'south_rows', qtm => 'adapters',
			status_column => 'is_read', unread_value => 'false', read_value => 'true',
			polling_interval => '250 ms', max_transaction_size => 7);
		SQL
	for my $site (@sites)
	{
		my $qtm = $site == $south ? 'adapters' : 'default';
		$site->query(<<~"SQL");
			SELECT dbqueue.create_queue('chores'), dbqueue.define('queue', 'seconds', '{"alert_after": "1 day"}');
			SELECT dbqueue.create_cron('${\ $site->name }_cron', 'seconds', '1 s', missed => 'all', qtm => '$qtm');
			SQL
	}
	return { sites => \@sites, links => \%links, programs => [ _open_sockets($office, \%links) ] };
}

sub _implement_domain
{
	my ($office) = @_;
	$office->query(<<~'SQL');
		SELECT dbqueue.create_domain('retail', 'office');
		SELECT dbqueue.create_data_source(name) FROM unnest('{north,south}'::text[]) name;
		SELECT dbqueue.create_qtm('hub', instances => 2);

		SELECT dbqueue.create_queue(name, role => 'source') FROM unnest('{hub, office_orders,
			north:north_orders, north:north_changes, south:south_orders, south:south_rows}'::text[]) name;
		SELECT dbqueue.create_queue(name)
		FROM unnest('{books, jobs, north:copies, south:audit, south:dead}'::text[]) name;
		SELECT dbqueue.create_queue('north:ranked', ordering => 'priority');
		SELECT dbqueue.create_queue(name, max_attempts => 2, dead_letter => 'south:dead')
		FROM unnest('{south:tasks, south:mail}'::text[]) name;

		SELECT dbqueue.create_transfer(replace(source || '-' || target, ':', '.'), source, target,
			qtm => CASE source WHEN 'hub' THEN 'hub' ELSE 'default' END)
		FROM (VALUES
			('north:north_orders', 'hub'), ('north:north_changes', 'hub'), ('office_orders', 'hub'),
			('south:south_orders', 'hub'), ('south:south_rows', 'hub'), ('north:north_orders', 'jobs'),
			('south:south_orders', 'south:audit'), ('south:south_orders', 'south:mail'),
			('hub', 'books'), ('hub', 'north:copies'), ('hub', 'south:tasks')) t (source, target);
		SQL
	my $errors = $office->query(<<~'SQL');
		SET dbqueue.remote_timeout = '1 h';
		SELECT entity, error FROM dbqueue.implement() WHERE error IS NOT NULL
		SQL
	croak "could not implement the domain: $errors" if length $errors;
	return;
}

sub _open_sockets
{
	my ($office, $links) = @_;
	my $directory = PostgreSQL::Test::Utils::tempdir_short();
	my %url;

	for my $socket (qw(plain certified pool))
	{
		$links->{$socket} = DBQueue::Proxy->new("$directory/$socket");
		$url{$socket}     = 'ipc://' . $links->{$socket}->path;
	}
	$office->query(<<~"SQL");
		SELECT dbqueue.create_publisher('plain', 'hub', 'ipc://$directory/plain', qtm => 'hub');
		SELECT dbqueue.create_publisher('certified', 'hub', 'ipc://$directory/certified', true, 'hub');
		SQL
	my $secret = $office->query("SELECT dbqueue.create_worker_group('pool', 'jobs', 'ipc://$directory/pool', '2 s')");
	$office->query(q{SELECT dbqueue.add_scheduler('pool', 'hub', 0)});

	my @listeners = map {
		Torture::Program->listener($url{certified}, $_, $office->query("SELECT dbqueue.add_listener('certified', '$_')"))
	} qw(billing shipping);
	return (
		@listeners,
		Torture::Program->subscriber($url{plain}),
		map { Torture::Program->worker($url{pool}, $_, $secret) } qw(w1 w2));
}

1;
