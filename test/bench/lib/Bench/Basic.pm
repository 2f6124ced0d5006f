# Enqueue, dequeue and leases in both layouts, against plain SQL, pgmq, PgQ and PgQue.
package Bench::Basic;

use strict;
use warnings FATAL => 'all';

use Bench::Measure qw(compare ratio);
use Bench::Pgmq;
use Bench::Pgq;
use Bench::Pgque;
use Bench::Queue;
use Bench::Server qw(create_database);
use Bench::Settings qw(@LAYOUTS %SETTING);
use Bench::Side qw(consumer producer);
use Bench::Table;
use Exporter qw(import);
use POSIX qw(ceil);

our @EXPORT_OK = qw(compare_dequeue compare_enqueue compare_lease other_conditions);

# Set while the conditions are not the usual ones. Only these targets then hold, by title.
our ($CONDITION, $CONDITION_TARGETS);

sub _stores
{
	my ($name, %table_options) = @_;
	my $database = create_database($name);
	return {
		queues => [ map { Bench::Queue->new($database, $_, $_) } @LAYOUTS ],
		tables => [ map { Bench::Table->new($database, $_, $_, %table_options) } @LAYOUTS ],
		products => [ Bench::Pgmq->new($database), Bench::Pgq->new($database), Bench::Pgque->new($database) ],
	};
}

# TARGETS maps `table`, or a product's label, to [must, aim].
sub _contest
{
	my ($title, $stores, $new_side, %targets) = @_;
	my ($queues, $tables, $products) = map { [ map { $new_side->($_) } @$_ ] } @$stores{qw(queues tables products)};
	%targets = $CONDITION ? %{ $CONDITION_TARGETS->{$title} // {} } : ((map { $_->{label} => [ 1, 2 ] } @$products), %targets);
	my $against = sub {
		my ($side, $rival, $target) = @_;
		return ratio($side, $rival, must => $target->[0], aim => $target->[1]);
	};

	my @ratios = map { $against->($queues->[$_], $tables->[$_], $targets{table}) } keys @$queues;
	for my $product (@$products)
	{
		push @ratios, map { $against->($_, $product, $targets{ $product->{label} }) } @$queues;
	}
	compare(join('; ', $title, $CONDITION // ()),
		[ $tables->[0], $queues->[0], @$products, $queues->[1], $tables->[1] ], @ratios);
	return;
}

sub compare_enqueue
{
	my $stores = _stores('enqueue', label => 'bare INSERT');
	_contest('Enqueue, 1 to a transaction', $stores, sub { producer(@_, 1) }, table => [ 0.9, 1 ]);
	_contest('Enqueue, 100', $stores, sub { producer(@_, 100) }, table => [ 0.8, 1.2 ]);
	return;
}

sub compare_dequeue
{
	my $stores = _stores('dequeue');
	_contest('Dequeue, 1', $stores, sub { consumer(@_, 'dequeue', 1) }, table => [ 1.1, 1.5 ]);
	_contest('Dequeue, 100', $stores, sub { consumer(@_, 'dequeue', 100) }, table => [ 2.5, 4 ]);
	return;
}

sub compare_lease
{
	my $stores = _stores('lease', label => 'UPDATE and DELETE', leases => 1);

	# With its pages half empty, a table's lease needs no index entry and little WAL.
	my $roomy = Bench::Table->new($stores->{tables}[0]{database},
		'roomy', 'packaged', label => 'UPDATE and DELETE, fillfactor 50', leases => 1, fillfactor => 50);
	push @{ $stores->{products} }, $roomy;
	_contest(
		'Receive and ack, 100', $stores, sub { consumer(@_, 'receive_and_ack', 100) },
		table => [1.3],
		$roomy->{label} => [1.3],
		pgmq => [ 2.5, 4 ]);
	return;
}

# Returns a workload that runs all three with other SETTINGS. The setting `targets` maps a title to those
# of _contest. Without it, a third of the rounds is enough.
sub other_conditions
{
	my ($condition, %settings) = @_;
	my $targets = delete $settings{targets};
	return {
		about => "enqueue, dequeue and leases with $condition",
		settings => { rounds => ceil($SETTING{rounds} / ($targets ? 1 : 3)), %settings },
		run => sub {
			local $CONDITION = $condition;
			local $CONDITION_TARGETS = $targets // {};
			compare_enqueue();
			compare_dequeue();
			compare_lease();
		},
	};
}

1;
