# Two domains on four servers, with fan-in, fan-out and routes of two hops, under random faults.
#
#   retail:north:orders -+-> retail:office:hub -+-> retail:office:books
#   retail:south:orders -+                      +-> retail:north:copies
#                                               +-> far:plant:jobs
use strict;
use warnings FATAL => 'all';

use DBQueue::Proxy;
use DBQueue::Random qw(pick scaled seed);
use DBQueue::Sites  qw(add_server reach);
use DBQueue::Test   qw(crash new_node wait_for_query);
use IPC::Run        ();
use Test::More;
use Time::HiRes qw(sleep);

my @STORES = qw(north south);
my @SITES  = (@STORES, qw(office plant));
my %node   = map { $_ => new_node($_, preload => 1, conf => q{dbqueue.remote_timeout = '1 s'}) } @SITES;
my %proxy  = map { $_ => DBQueue::Proxy->new($node{$_}) } @SITES;
my $sql    = sub { $node{ $_[0] }->safe_psql('postgres', $_[1]) };

$sql->(plant => q{SELECT dbqueue.create_domain('far', 'plant'); SELECT dbqueue.create_queue('jobs')});
$sql->(office => q{SELECT dbqueue.create_domain('retail', 'office')});
reach($node{office}, 'plant', $proxy{plant});
for my $store (@STORES)
{
	add_server($node{office}, $store,   $proxy{$store});
	add_server($node{$store}, 'office', $proxy{office});
	$sql->($store => 'CREATE TABLE sent (id bigint GENERATED ALWAYS AS IDENTITY)');
}
is($sql->(office => <<~'SQL') =~ s/\s//gr, '', 'the catalog implements the domain');
	SET dbqueue.remote_timeout = '1 h';
	SELECT dbqueue.create_data_source(name) FROM unnest('{north,south}'::text[]) name;
	SELECT dbqueue.create_queue(name, role => 'source')
	FROM unnest('{hub,north:orders,south:orders}'::text[]) name;
	SELECT dbqueue.create_queue(name) FROM unnest('{books,north:copies}'::text[]) name;
	SELECT dbqueue.create_transfer(name, name || ':orders', 'hub')
	FROM unnest('{north,south}'::text[]) name;
	SELECT dbqueue.create_transfer('to_' || n, 'hub', target)
	FROM unnest('{books,north:copies,far:plant:jobs}'::text[]) WITH ORDINALITY t (target, n);
	SELECT error FROM dbqueue.implement();
	SQL

# One producer for each store, so that ids rise in commit order. A crash of its server ends it.
my %producer;
my $produce = sub {
	my ($store) = @_;
	my $count = pick(1, 5, 40);
	my $loop  = <<~"SQL";
		DO \$\$ DECLARE new_id bigint; BEGIN LOOP
			FOR new_id IN INSERT INTO sent SELECT FROM generate_series(1, $count) RETURNING id LOOP
				PERFORM dbqueue.enqueue('orders', to_jsonb(new_id), id => new_id);
			END LOOP;
			COMMIT;
			PERFORM pg_sleep(0.02);
		END LOOP; END \$\$
		SQL
	my @psql = ($node{$store}->installed_command('psql'), '--no-psqlrc', "--command=$loop");
	$producer{$store} =
	  IPC::Run::start([ @psql, $node{$store}->connstr('postgres') ], '<', \undef, '>&', \my $output);
};
my $terminate = sub {
	$sql->($_[0] => "SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE $_[1]");
};
my %FAULTS = (
	crash => sub {
		my ($site) = @_;
		crash($node{$site});
		return if !$producer{$site};
		$producer{$site}->finish;
		$produce->($site);
	},
	'kill qtm'      => sub { $terminate->($_[0], q{backend_type = 'dbqueue qtm'}) },
	'kill receiver' => sub { $terminate->($_[0], q{application_name = 'dbqueue'}) },
	'lose replies'  => sub { $proxy{ $_[0] }->order('mute');   sleep 0.1;      $proxy{ $_[0] }->order('cut') },
	'freeze'        => sub { $proxy{ $_[0] }->order('freeze'); sleep rand 1.5; $proxy{ $_[0] }->order('pass') },
	'strand'        => sub { $proxy{ $_[0] }->order('strand'); sleep 1.5;      $proxy{ $_[0] }->order('pass') },
	'cut'           => sub { $proxy{ $_[0] }->order('cut') });

seed();
$produce->($_) for @STORES;
for my $round (1 .. scaled(6))
{
	for (1 .. 5)
	{
		my $fault = pick(sort keys %FAULTS);
		my $site  = pick(@SITES, 'office');
		note("$fault at $site");
		$FAULTS{$fault}->($site);
		sleep rand 0.2;
	}

	# Faults that meet only transfers in backoff would prove little.
	for my $store (@STORES)
	{
		my $newest = $sql->($store => 'SELECT coalesce(max(id), 0) FROM sent');
		wait_for_query($node{plant}, <<~"SQL", 't', "round $round: messages flow from $store");
			SELECT max(msg_id) > $newest FROM dbq.jobs WHERE msg_origin = 'retail:$store:orders'
			SQL
	}
}

for my $store (@STORES)
{
	$terminate->($store, q{query ~ '^DO'});
	$producer{$store}->finish;
}
for ((map { [ $_, 'orders' ] } @STORES), [ office => 'hub' ])
{
	my ($site, $queue) = @$_;
	wait_for_query($node{$site}, "SELECT count(*) FROM dbq.$queue", 0, "$site:$queue is drained");
}

my @ENDS = ([ office => 'books' ], [ north => 'copies' ], [ plant => 'jobs' ]);
for my $store (@STORES)
{
	my $sent = $sql->($store => q{SELECT count(*), md5(string_agg(id::text, ' ' ORDER BY id)) FROM sent});
	is($sql->($_->[0] => <<~"SQL"), $sent, "$_->[1] has each message of $store once, in order") for @ENDS;
		SELECT count(*), md5(string_agg(body::text, ' ' ORDER BY msg_no))
		FROM dbq.$_->[1] WHERE msg_origin = 'retail:$store:orders'
		SQL
}
my @orders = map {
	$sql->($_->[0] => "SELECT md5(string_agg(msg_origin || msg_id, ' ' ORDER BY msg_no)) FROM dbq.$_->[1]")
} @ENDS;
is_deeply(\@orders, [ ($orders[0]) x @ENDS ], 'the branches agree on how the stores interleave');
wait_for_query($node{$_}, 'SELECT * FROM dbqueue.health', '', "all is well at $_") for @SITES;

done_testing();
