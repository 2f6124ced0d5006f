# A database with a definition of every kind, for the tests that copy or drop one.
#
#   sales -(capture)-> changes
#   events -(subscription audit)
#   invoices -(poller bill)-> work -(handler book)-> booked
#   jobs -(worker group pool)
#   orders -+-(transfer near)-> plant
#           +-(transfer far)--> orders, in the database "far" of the same server
#           +-(publisher news)
#           +-(certified publisher feed)-> listeners quick and slow
package DBQueue::Shop;

use strict;
use warnings FATAL => 'all';

use DBQueue::Client;
use DBQueue::Sites          qw(reach);
use PostgreSQL::Test::Utils ();

# Creates the database, and "far" if there is none.
sub new
{
	my ($class, $node, $database) = @_;
	my $self = bless { sockets => PostgreSQL::Test::Utils::tempdir_short() }, $class;

	if (!$node->safe_psql('postgres', q{SELECT 1 FROM pg_database WHERE datname = 'far'}))
	{
		$node->safe_psql('postgres', 'CREATE DATABASE far');
		$node->safe_psql('far',      <<~'SQL');
			CREATE EXTENSION dbqueue;
			SELECT dbqueue.create_domain('far', 'site'), dbqueue.create_queue('orders');
			SQL
	}
	$node->safe_psql('postgres', "CREATE DATABASE $database");
	$node->safe_psql($database,  'CREATE EXTENSION dbqueue');
	reach($node, 'site', $node, dbname => 'far', at => $database);

	@{ $self->{secrets} }{qw(pool quick slow)} = $node->safe_psql($database, <<~"SQL") =~ /[^\s|]+/g;
		CREATE TABLE sales (id bigint PRIMARY KEY);
		CREATE TABLE invoices (id bigint PRIMARY KEY, state text);
		CREATE TABLE booked (id bigint);
		CREATE FUNCTION book(m dbqueue.message) RETURNS void LANGUAGE sql
			AS \$\$ INSERT INTO public.booked VALUES ((m.body -> 'id')::bigint) \$\$;

		SELECT dbqueue.create_message_type('item', 'name text not null, price numeric(8,2)');
		SELECT dbqueue.create_queue(name) FROM unnest('{changes,work,plant,dead}'::text[]) name;
		SELECT dbqueue.create_queue('jobs', '{item}', 'visible', max_attempts => 5, dead_letter => 'dead');
		SELECT dbqueue.create_queue('orders', role => 'source');
		SELECT dbqueue.create_queue('events', role => 'source'), dbqueue.create_subscription('audit', 'events');
		SELECT dbqueue.create_token_group('lead', 2), dbqueue.create_qtm('backup');
		SELECT dbqueue.create_capture('sales', 'sales', 'changes');
		SELECT dbqueue.create_poller('bill', 'invoices', 'work', status_column => 'state',
									 read_value => 'read', polling_interval => '50 ms');
		SELECT dbqueue.create_handler('book', 'work', 'book');
		SELECT dbqueue.create_transfer('near', 'orders', 'plant');
		SELECT dbqueue.create_transfer('far', 'orders', 'far:site:orders');
		SELECT dbqueue.create_publisher('news', 'orders', 'ipc://$self->{sockets}/news');
		SELECT dbqueue.create_publisher('feed', 'orders', 'ipc://$self->{sockets}/feed', certified => true);
		SELECT dbqueue.create_worker_group('pool', 'jobs', 'ipc://$self->{sockets}/pool', '1 day');
		SELECT dbqueue.add_scheduler('pool', 'backup', 0);
		SELECT dbqueue.add_listener('feed', 'quick');
		SELECT dbqueue.add_listener('feed', 'slow');
		SQL
	return $self;
}

sub listener
{
	my ($self, $name) = @_;
	return DBQueue::Client->new("ipc://$self->{sockets}/feed", listener => $name, secret => $self->{secrets}{$name});
}

sub worker
{
	my ($self) = @_;
	return DBQueue::Client->new("ipc://$self->{sockets}/pool", worker => 'w', secret => $self->{secrets}{pool});
}

# The names of the sockets that are open, joined by spaces.
sub sockets
{
	my ($self) = @_;
	return join ' ', map { s{.*/}{}r } glob "$self->{sockets}/*";
}

# SQL that sends one number along each route.
sub sale
{
	my ($self, $id) = @_;
	return <<~"SQL";
		INSERT INTO sales SELECT $id WHERE dbqueue.enqueue('events', to_jsonb($id), id => $id) IS NOT NULL;
		INSERT INTO invoices SELECT $id WHERE dbqueue.enqueue('orders', to_jsonb($id), id => $id) IS NOT NULL;
		SQL
}

# SQL that sells until its session is terminated.
sub endless_sales
{
	my ($self, $first) = @_;
	return <<~"SQL";
		DO \$\$ BEGIN FOR n IN $first .. 1e9 LOOP
			@{[ $self->sale('n') ]}
			COMMIT;
			PERFORM pg_sleep(0.005);
		END LOOP; END \$\$
		SQL
}

1;
