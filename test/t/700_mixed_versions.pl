# Transfers and domains work in both directions between two major versions of PostgreSQL.
use strict;
use warnings FATAL => 'all';

use DBQueue::Estate;
use DBQueue::Sites    qw(wait_for_status);
use DBQueue::Test     qw(crash enqueue_ids new_node wait_for_ids wait_for_query);
use DBQueue::Versions qw(oldest_first other_server);
use Test::More;

my %install;
@install{qw(older newer)} = oldest_first(other_server());
my ($older, $newer) = map { new_node($_, preload => 1, install_path => $install{$_}) } qw(older newer);
my ($older_major, $newer_major) = map { $_->safe_psql('postgres', 'SHOW server_version') =~ /(\d+)/ } $older, $newer;
cmp_ok($older_major, '<', $newer_major, "the servers are of versions $older_major and $newer_major");

my $estate = DBQueue::Estate->new($older, $newer);
$estate->carries_on;

for my $victim ($older, $newer)
{
	my $sent = $victim == $older ? 0 : 5000;
	enqueue_ids($older, 'orders', 11 + $sent, 5010 + $sent, dbname => 'shop');
	enqueue_ids($newer, 'till', 7 + $sent, 5006 + $sent);
	crash($victim);
}
wait_for_ids($newer, 'orders', [ 1 .. 10_010 ], 'older to newer: once and in order, through crashes');
wait_for_ids($older, 'takings', [ 1 .. 10_006 ], 'newer to older: likewise', dbname => 'shop');

SKIP:
{
	skip 'both servers agree on infinite intervals', 3 if $older_major >= 17 || $newer_major < 17;

	$estate->query(<<~'SQL');
		SELECT dbqueue.create_message_type('span', 'length interval');
		SELECT dbqueue.create_queue('spans', '{span}', 'visible');
		SELECT dbqueue.create_queue('branch:lost');
		SELECT dbqueue.create_queue('branch:spans', '{span}', 'visible', 'source', dead_letter => 'branch:lost');
		SELECT dbqueue.create_transfer('spans', 'branch:spans', 'spans');
		SELECT dbqueue.implement();
		SQL
	$newer->safe_psql('postgres', <<~'SQL');
		SELECT dbq.enq_spans(length, msg_id => n)
		FROM unnest('{1 day,infinity,2 days}'::interval[]) WITH ORDINALITY u (length, n)
		SQL
	wait_for_status($newer, 'spans', qr/^blocked\|2\|message 2: .*interval/,
		'a value that the older server cannot hold fails that message by name');
	$newer->safe_psql('postgres', q{SELECT dbqueue.skip('spans')});
	wait_for_query($older, 'SELECT length FROM dbq.spans ORDER BY msg_no',
		"1 day\n2 days", 'the others arrive', dbname => 'shop');
	is($newer->safe_psql('postgres', 'SELECT body FROM dbq.lost'), '{"length": "infinity"}', 'and it is kept');
}

done_testing();
