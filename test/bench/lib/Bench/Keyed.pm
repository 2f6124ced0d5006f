# A dbqueue queue of orders, each of which names its customer, and the sides that use it.
package Bench::Keyed;

use strict;
use warnings FATAL => 'all';

use parent 'Bench::Store';

use Bench::Server qw(body sql);
use Bench::Settings qw(@LAYOUTS);
use Bench::Side qw(scripted);
use List::Util qw(min);

# The usual number of keys. BENCH_SCALE leaves it alone, since a receive takes one message of a key,
# and every client must be able to fill its batch.
our $KEYS = 10_000;

my $FILL_ROWS = 10_000;

# What the names and the customer take of a body.
my $OVERHEAD = length '{"customer": 1234, "payload": ""}';

# new(DATABASE, NAME, layout => 'packaged', customers => $KEYS, has_key => 1, label => NAME,
# skips_vacuum => 0)
sub new
{
	my ($class, $database, $name, %options) = @_;
	my %fields = (layout => 'packaged', customers => $KEYS, has_key => 1, label => $name, %options);
	my $self = bless { %fields, database => $database, name => $name, table => "dbq.$name", sent => 0 }, $class;

	my $type = $self->{layout} eq 'visible' ? "${name}_order" : 'json';
	sql($database, "SELECT dbqueue.create_message_type('$type', 'customer integer, payload text')") if $type ne 'json';
	sql($database, "SELECT dbqueue.create_queue('$name', '{$type}', '$self->{layout}')");
	$self->set_key if $self->{has_key};
	$self->_look;
	return $self;
}

# For each layout, a queue with a key and its twin without one.
sub twins
{
	my ($class, $database) = @_;
	return map {
		[
			$class->new($database, "keyed_$_", layout => $_, label => "$_, with a key"),
			$class->new($database, "plain_$_", layout => $_, label => "$_, no key", has_key => 0)
		]
	} @LAYOUTS;
}

sub set_key
{
	my ($self) = @_;
	sql($self->{database}, "SELECT dbqueue.set_option('queue', '$self->{name}', 'key', 'body.customer')");
	return;
}

# A consumer that has seen the queue empty knows all its keys from then on, as in a running system.
sub _look
{
	my ($self) = @_;
	sql($self->{database}, "SELECT FROM dbqueue.receive('$self->{name}')");
	return;
}

sub clear
{
	my ($self) = @_;
	$self->SUPER::clear;
	$self->_look;
	return;
}

# The rest of a body, as an SQL literal.
sub payload
{
	my $text = body('text');
	return q{'} . substr($text, min($OVERHEAD, length $text)) . q{'};
}

# A statement that enqueues COUNT orders. CUSTOMER is an SQL expression, in which i counts from 0.
sub orders
{
	my ($self, $count, $customer) = @_;
	my ($name, $payload) = ($self->{name}, payload());
	my $series = 'FROM generate_series(0, ' . ($count - 1) . ') i';
	$customer =~ s/\bi\b/0/g if $count == 1;

	if ($self->{layout} eq 'visible')
	{
		my $call = "dbq.enq_$name($customer, $payload)";
		return $count > 1 ? "SELECT count($call) $series;" : "SELECT $call;";
	}
	my $body = "jsonb_build_object('customer', $customer, 'payload', $payload)";
	return $count > 1
	  ? "SELECT count(*) FROM dbqueue.enqueue_batch('$name', ARRAY(SELECT $body $series));"
	  : "SELECT dbqueue.enqueue('$name', $body);";
}

# Each message of a batch is for another customer.
sub enqueue
{
	my ($self, $count) = @_;
	return "\\set first random(1, $self->{customers})\n"
	  . $self->orders($count, "(:first::integer + i) % $self->{customers}");
}

# Adds COUNT messages. They go round the customers from where the last ones ended, unless CUSTOMER
# is given: an SQL expression in which n counts them.
sub fill
{
	my ($self, $count, $customer) = @_;
	my $statements = 'SET synchronous_commit = off;';
	my $expression = $customer // "($self->{sent} + n) % $self->{customers}";
	for (my $done = 0; $done < $count; $done += $FILL_ROWS)
	{
		$statements .= $self->orders(min($FILL_ROWS, $count - $done), $expression =~ s/\bn\b/($done + i)/gr);
	}
	sql($self->{database}, $statements);
	$self->{sent} += $count if !defined $customer;
	return;
}

# Otherwise vacuum would spare the indexes of a large table, but not those of its small twin.
sub vacuum
{
	my ($self) = @_;
	sql($self->{database}, "SET default_statistics_target = 1; VACUUM (ANALYZE, INDEX_CLEANUP ON) $self->{table}");
	return;
}

# Has the first message of each key fail, with its next attempt a day away. There must be COUNT keys.
sub fail_heads
{
	my ($self, $count) = @_;
	my $failed = 0;
	while (my $batch = sql($self->{database}, <<~"SQL"))
		SELECT count(*) FILTER (WHERE dbqueue.nack('$self->{name}', receipt, '1 day'))
		FROM dbqueue.receive('$self->{name}', $FILL_ROWS)
		SQL
	{
		$failed += $batch;
	}
	die "$self->{name}: $failed messages were handed out for $count keys\n" if $failed != $count;
	return;
}

# pgbench fails unless it gets all COUNT messages.
sub receive
{
	my ($self, $count) = @_;
	return <<~"SQL";
		SELECT array_agg(receipt) AS receipts, array_agg(body) AS bodies
		FROM dbqueue.receive('$self->{name}', $count) HAVING count(*) = $count \\gset
		SQL
}

sub receive_and_ack
{
	my ($self, $count) = @_;
	return $self->receive($count)
	  . "SELECT true AS acked WHERE dbqueue.ack_batch('$self->{name}', :receipts) = $count \\gset\n";
}

# Receives and acks COUNT messages at a time. Before a round, the queue gets as many as the round
# will take, so the backlog that it has now is always left, and the last batch is as full as the first.
sub receiver
{
	my ($self, $count, %fields) = @_;
	return scripted(
		$self,
		script => $self->receive_and_ack($count),
		messages => $count,
		prepare => sub {
			my ($clients, $transactions) = @_;
			$self->fill($clients * $transactions * $count);
			$self->vacuum if !$self->{skips_vacuum};
		},
		%fields);
}

1;
