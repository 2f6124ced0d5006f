# One catalog sets up three servers, and messages flow between them.
use strict;
use warnings FATAL => 'all';

use DBQueue::Domain qw(new_site add_server implement);
use DBQueue::Test qw(wait_for_query);
use PostgreSQL::Test::Utils qw(slurp_file);
use Test::More;

my $hq = new_site('hq');
my $boston = new_site('boston', 'log_connections = on');
my $chicago = new_site('chicago');

sub sql
{
	my ($node, $sql) = @_;
	return $node->safe_psql('postgres', $sql);
}

add_server($hq, $_->name, $_) for $hq, $boston, $chicago;
sql(
	$hq, q{
	SELECT create_domain('retail', 'hq');
	SELECT create_data_source('boston'), create_data_source('chicago');
	SELECT create_message_type('sale', 'n int not null, "Net price" numeric(8,2)');
	SELECT create_queue('sales', '{sale}', implement => false);
	SELECT create_queue(site || ':till', '{sale}', 'visible', 'source'),
		create_queue(site || ':stock', '{sale}'),
		create_transfer(site || '_sales', site || ':till', 'sales')
	FROM unnest('{boston,chicago}'::text[]) site;
	SELECT create_transfer('restock', 'boston:till', 'chicago:stock')});

my $unimplemented = q{SELECT (SELECT count(*) FROM queues WHERE NOT implemented),
	(SELECT count(*) FROM services WHERE NOT implemented)};
is(sql($hq, $unimplemented), '5|3', 'the views show what is only defined');

my $planned = implement($hq, 'dry_run => true');
is(sql($boston, 'SELECT address FROM queues UNION ALL SELECT name FROM data_sources'),
	'local', 'a dry run changes no site');
is(sql($hq, $unimplemented), '5|3', 'nor the catalog');

$chicago->stop;
my $log_size = -s $boston->logfile;
my $done = implement($hq);
is(scalar(() = slurp_file($boston->logfile, $log_size) =~ /connection authorized/g),
	1, 'a site takes one connection');
is( $done =~ s/: .*//gr, <<~'ROWS' =~ s/\n\z//r, 'it carries on past a site that is down');
	hq create queue sales
	boston join domain retail
	boston create server chicago
	boston create server hq
	boston create data_source chicago
	boston create data_source hq
	boston create message_type sale
	boston create queue till
	boston create queue stock
	boston create transfer boston_sales
	boston create transfer restock
	boston create user_mapping chicago
	boston create user_mapping hq
	chicago connect data_source chicago
	ROWS
is($planned =~ s/\nchicago.*//sr, $done =~ s/\nchicago.*//sr, 'the dry run foretold it');
is(sql($hq, $unimplemented), '2|1', "only that site's entities are left");
is( sql($hq, q{SELECT entity, state FROM domain_status() WHERE data_source = 'chicago'}),
	"chicago|unreachable\nstock|defined\ntill|defined\nchicago_sales|defined",
	'domain_status names the site that is down');

sql($boston, 'SELECT dbq.enq_till(n, 9.95) FROM generate_series(1, 100) n');
$chicago->start;
like(implement($hq, q{'{chicago}'}), qr/\A(?:chicago .*\n?){8}\z/, 'one site can be implemented alone');
is(sql($hq, $unimplemented), '0|0', 'all is implemented');

my %site = (boston => $boston, chicago => $chicago);
my @missing = split /\n/, implement($hq);
is(scalar @missing, 3, 'the missing user mappings are reported until they exist');
for (@missing)
{
	my ($name, $statement) = /^(\w+) create user_mapping .* run: (CREATE USER MAPPING .*) OPTIONS/;
	sql($site{$name}, $statement);
}
is(implement($hq), '', 'then there is nothing to do');

sql($chicago, 'SELECT dbq.enq_till(n) FROM generate_series(1, 50) n');

sub wait_for_sequence
{
	my ($node, $queue, $origin, $count) = @_;
	return wait_for_query(
		$node, qq{SELECT string_agg(body ->> 'n', ',' ORDER BY msg_no) FROM dbq.$queue
		WHERE msg_origin = 'retail:$origin:till'},
		join(',', 1 .. $count), "$queue has $count messages of $origin, in order");
}
wait_for_sequence($hq, 'sales', 'boston', 100);
wait_for_sequence($hq, 'sales', 'chicago', 50);
wait_for_sequence($chicago, 'stock', 'boston', 100);
wait_for_query(
	$hq, q{SELECT entity, state, backlog, problem FROM domain_status()
	WHERE data_source = 'chicago' AND entity <> 'till'},
	"chicago|up||\nstock|implemented|100|\nchicago_sales|running|0|",
	'domain_status shows a site as it is');

$hq->stop;
sql($boston, 'SELECT dbq.enq_till(n) FROM generate_series(101, 150) n');
$boston->restart;
wait_for_sequence($chicago, 'stock', 'boston', 150);
$hq->start;
wait_for_sequence($hq, 'sales', 'boston', 150);

sql($chicago, q{SELECT drop_queue('stock', force => true)});
my $stock_state = q{SELECT state FROM domain_status() WHERE (data_source, entity) = ('chicago', 'stock')};
is(sql($hq, $stock_state), 'missing', 'a queue that was dropped at its site is missing');
is(implement($hq), 'chicago create queue stock', 'and is made again');

# Each database is restored on its own server, in place of the original.
for my $node ($hq, $boston)
{
	my $dump = $node->basedir . '/dump';
	$node->command_ok([ 'pg_dump', '--format=custom', "--file=$dump", 'postgres' ], 'dump');
	$node->safe_psql('template1', 'DROP DATABASE postgres (FORCE); CREATE DATABASE postgres');
	$node->command_ok([ 'pg_restore', '--exit-on-error', '--dbname=postgres', $dump ], 'restore');
}
sql($_, 'SELECT take_over_domain()') for $hq, $boston;
is(implement($hq), '', 'a restored catalog and a restored site still agree');
sql($hq, q{SELECT drop_queue('boston:stock')});
is(implement($hq), 'boston drop queue stock', 'and the one still administers the other');

# A second catalog, whose domain has the same name.
my $rival = new_site('rival');
add_server($rival, $_->name, $_) for $hq, $boston, $rival;
sql(
	$rival, q{
	SELECT create_domain('retail', 'head');
	SELECT create_data_source(name), create_queue(name || ':stray') FROM unnest('{boston,hq,rival}'::text[]) name}
);
is( implement($rival) =~ s/connect data_source \w+: .*is already //gr =~ s/\. .*//gr,
	qq{boston "retail:boston", of another domain with that name\n}
	  . qq{hq "retail:hq", of another domain with that name\nrival "retail:head"},
	'a database that is already a data source is refused');

sql($hq, q{SELECT drop_data_source('boston', force => true)});
is(sql($boston, 'SELECT count(*) FROM services'), 2, 'forgetting a site leaves it as it is');
sql($boston, q{SELECT drop_domain('retail', force => true)});
is( implement($rival, q{'{boston}'}),
	"boston join domain retail\nboston create queue stray",
	'a site that has left its domain can join another');

done_testing();
