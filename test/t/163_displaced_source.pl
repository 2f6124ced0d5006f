# When another copy of a source has sent in a transfer's name, health gives the rewind to run.
use strict;
use warnings FATAL => 'all';

use DBQueue::Database;
use DBQueue::Test qw(new_node);
use Test::More;

my $node = new_node('main', preload => 1);
my ($source, $target) = map { DBQueue::Database->new($node, $_) } qw(source target);

# Resumes the transfer, and returns the remedy once it has blocked.
sub remedy_at
{
	my ($copy) = @_;
	$copy->query(q{SELECT resume('ship')});
	$copy->await('SELECT state FROM services', 'blocked', 'the transfer blocks in ' . $copy->name);
	return $copy->query(q{SELECT remedy FROM health WHERE entity = 'transfer ship'});
}

$target->query(q{SELECT create_domain('far', 'site'), create_queue('orders')});
$source->add_server(site => $target);
$source->query(<<~'SQL');
	SELECT create_data_source('far:site', 'site'), create_queue('orders', role => 'source');
	SELECT create_transfer('ship', 'orders', 'far:site:orders', retention => '1 day');
	SQL
$source->enqueue('orders', 1, 2);
$source->await('SELECT delivered FROM services', 2, 'two messages are sent');
$source->query(q{SELECT pause('ship')});
$source->enqueue('orders', 3, 4);
my $dump = $source->save;

# This copy takes a message of its own while the original is still at work.
my $early = $source->restore('early', $dump);
$early->enqueue('orders', 90, 90);
$source->query(q{SELECT resume('ship')});
$target->await_ids('orders', [ 1 .. 4 ], 'two more were unsent in the dump');
$node->restart;
$source->enqueue('orders', 5, 5);
$target->await_ids('orders', [ 1 .. 5 ], 'and one follows a restart');
$source->drop;

my $late = $source->restore('late', $dump);
$late->enqueue('orders', 6, 6);
my $remedy = remedy_at($late);
like($remedy, qr/run SELECT dbqueue.rewind\('ship', \d+\)\.\z/, 'health has one statement');
$late->query($remedy =~ /run (SELECT .*?\))/);
$target->await_ids('orders', [ 1 .. 6 ], 'after which the target has each message once');
$late->query(q{SELECT create_transfer('more', 'orders', 'far:site:orders', subject => 'none')});
is($late->query(q{SELECT count(*) FROM services WHERE state = 'held'}), 0, 'outside a domain, resume has taken over');
$late->drop;

$remedy = remedy_at($early);
like($remedy, qr/pass \d+ instead, or they arrive twice/, 'where the numbers leave doubt, health says so');
$early->query($remedy =~ /run (SELECT .*?\))/);
$target->await_ids('orders', [ 1 .. 6, 90 ], 'and its first statement loses nothing');

done_testing();
