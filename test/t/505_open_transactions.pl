# Open and prepared transactions hold up no service of any kind, and a restart changes nothing in that.
use strict;
use warnings FATAL => 'all';

use DBQueue::Session;
use DBQueue::Shop;
use DBQueue::Test qw(crash new_node wait_for wait_for_ids wait_for_query);
use Test::More;

my $node = new_node('main', preload => 1);
my $shop = DBQueue::Shop->new($node, 'shop');
my @sold;

sub all_have
{
	my ($when, @ids) = @_;
	push @sold, @ids;
	wait_for_ids($node, 'plant',  \@sold, "$when: the local transfer",  dbname => 'shop');
	wait_for_ids($node, 'orders', \@sold, "$when: the remote transfer", dbname => 'far');
	wait_for(sub { join ' ', map { $_->{msg_id} } @{ $shop->listener('quick')->ask(op => 'fetch')->{messages} } },
		"@sold", "$when: the listener");

	my $sorted = join "\n", sort { $a <=> $b } @sold;
	wait_for_query($node, 'SELECT id FROM booked ORDER BY 1',
		$sorted, "$when: the poller and the handler", dbname => 'shop');
	is($node->safe_psql('shop', q{SELECT body #> '{new,id}' FROM dbqueue.browse('changes') ORDER BY 1}),
		$sorted, "$when: the capture");
	return;
}

my @bystanders = map { DBQueue::Session->new($node, dbname => $_) } qw(postgres shop far);
$_->query('BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT pg_current_xact_id()') for @bystanders;
my $slow = DBQueue::Session->new($node, dbname => 'shop');
$slow->query('BEGIN; ' . $shop->sale(1));
$node->safe_psql('shop', $shop->sale(2));
all_have('past open transactions, here and in other databases', 2);
$slow->query('COMMIT');
all_have('a late commit is not skipped', 1);
$_->quit for $slow, @bystanders;

$node->safe_psql('shop', "BEGIN; @{[ $shop->sale($_) ]} PREPARE TRANSACTION 'sale $_'") for 3, 4;
crash($node);
$node->safe_psql('shop', $shop->sale(5));
all_have('past prepared transactions, after a crash', 5);

$node->safe_psql('shop', q{ROLLBACK PREPARED 'sale 3'; COMMIT PREPARED 'sale 4'});
all_have('only the one that commits', 4);

done_testing();
