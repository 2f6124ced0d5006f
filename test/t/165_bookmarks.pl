# A bookmark repeats nothing after a rename, and does not let a copy send in its original's name.
use strict;
use warnings FATAL => 'all';

use DBQueue::Database;
use DBQueue::Test qw(new_node);
use Test::More;

my $node = new_node('main', preload => 1, conf => 'max_worker_processes = 24');
my ($shop, $plant) = map { DBQueue::Database->new($node, $_) } qw(shop plant);
my $ship = q{create_transfer('ship', 'orders', 'far:plant:jobs')};

$plant->query(q{SELECT create_domain('far', 'plant'), create_queue('jobs'), create_queue('spare')});
$shop->add_server('plant', $plant);
$shop->query(<<~"SQL");
	SELECT create_data_source('far:plant', 'plant'), create_queue('orders', role => 'source'), create_queue('books');
	SELECT $ship, create_transfer('keep', 'orders', 'books', retention => '1 day');
	SELECT create_queue('idle', role => 'source'), create_transfer('idle', 'idle', 'far:plant:spare');
	SQL
$shop->enqueue('orders', 1, 1);
$shop->await_ids('books', [1], 'a message is kept');
$plant->await_ids('jobs', [1], 'and shipped');

$shop->query('ALTER TABLE dbq.books RENAME TO ledger');
$shop->enqueue('orders', 2, 2);
$shop->query(q{SELECT drop_service('keep', force => true), create_transfer('keep', 'orders', 'ledger', retention => '1 day')});
$shop->await_ids('ledger', [ 1, 2 ], 'a transfer that is made again for a renamed target goes on');

my %preparations = (
	'resuming another transfer' => q{SELECT drop_service('ship', force => true); SELECT resume('idle'), pause('idle')},
	'making the data source again' =>
	  q{SELECT drop_data_source('far:plant', force => true); SELECT create_data_source('far:plant', 'plant')});
for my $way (sort keys %preparations)
{
	my $copy = $shop->restore('staging');
	like($copy->messages("BEGIN; $preparations{$way}; SELECT $ship; COMMIT"), qr/transfer "ship" is held/, "in a copy, after $way");
	is($copy->query(q{SELECT state FROM services WHERE name = 'ship'}), 'held', 'the transfer sends nothing');
	$copy->drop;
}

$shop->query("SELECT drop_service('ship', force => true), $ship");
$shop->enqueue('orders', 3, 3);
$plant->await_ids('jobs', [ 1 .. 3 ], 'in the original it goes on');

done_testing();
