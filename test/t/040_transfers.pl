# Transfers within one database: their shapes, filters and layouts.
use strict;
use warnings FATAL => 'all';

use DBQueue::Session;
use DBQueue::Test qw(drain_ids enqueue_ids new_node wait_for_ids wait_for_query);
use Test::More;

my $node    = new_node('main');
my $session = DBQueue::Session->new($node);

$session->query(<<~'SQL');
	SELECT dbqueue.create_queue(name, role => 'source') FROM unnest('{east,west,hub}'::text[]) name;
	SELECT dbqueue.create_queue(name) FROM unnest('{audit,plant}'::text[]) name;
	SQL
enqueue_ids($node, 'east', 1, 3);
$session->query(<<~'SQL');
	BEGIN;
	SELECT dbqueue.create_transfer('east_audit', 'east', 'audit');
	SELECT dbqueue.create_transfer('east_hub', 'east', 'hub');
	SELECT dbqueue.create_transfer('west_hub', 'west', 'hub');
	SELECT dbqueue.create_transfer('hub_plant', 'hub', 'plant');
	COMMIT;
	SQL
wait_for_ids(
	$node, 'plant',
	[ 1 .. 3 ],
	'a new transfer starts at the oldest message, over two hops');
enqueue_ids($node, 'west', 4, 5);
wait_for_ids($node, 'plant', [ 1 .. 5 ], 'two sources fan in');
wait_for_ids($node, 'audit', [ 1 .. 3 ], 'one fans out');
is( $session->query('SELECT DISTINCT msg_origin FROM dbq.plant ORDER BY 1'),
	"default:local:east\ndefault:local:west",
	'the origin is the first queue');
wait_for_query(
	$node,
	'SELECT name, state, backlog, delivered FROM dbqueue.services ORDER BY 1',
	"east_audit|running|0|3\neast_hub|running|0|3\nhub_plant|running|0|5\nwest_hub|running|0|2",
	'the view counts what each has delivered');
drain_ids($node, $_) for qw(audit plant);

$session->query(q{BEGIN; SELECT dbqueue.enqueue('west', '1', id => 1)});
enqueue_ids($node, 'west', 2, 2);
wait_for_ids($node, 'plant', [2], 'an open transaction holds up no other');
$session->query('COMMIT');
wait_for_ids($node, 'plant', [ 2, 1 ], 'and its message follows when it commits');

$session->query(q{BEGIN; SELECT dbqueue.enqueue('west', '3', id => 3), dbqueue.flush()});
enqueue_ids($node, 'west', 4, 4);
enqueue_ids($node, 'east', 5, 5);
wait_for_ids($node, 'plant', [ 2, 1, 5 ], 'after flush() it holds up its own queue alone');
$session->query('COMMIT');
wait_for_ids($node, 'plant', [ 2, 1, 5, 3, 4 ], 'and then keeps its place');

$session->query(<<~'SQL');
	SELECT dbqueue.create_message_type('item',
		'name text not null, price numeric(8,2), tags text[]');
	SELECT dbqueue.create_queue('mixed', '{json,item}', role => 'source');
	SELECT dbqueue.create_queue(name, '{json,item}')
	FROM unnest('{one_word,any_words}'::text[]) name;
	SELECT dbqueue.create_queue('typed', '{item}', layout => 'visible', role => 'source');
	SELECT dbqueue.create_queue('typed_end', '{item}', layout => 'visible');
	SELECT dbqueue.create_queue('packed_end', '{item}');
	SELECT dbqueue.create_transfer('one_word', 'mixed', 'one_word', subject => 'eu.*.new');
	SELECT dbqueue.create_transfer('any_words', 'mixed', 'any_words', subject => 'eu.>');
	SELECT dbqueue.create_transfer('unpack', 'mixed', 'typed', message_types => '{item}');
	SELECT dbqueue.create_transfer('copy', 'typed', 'typed_end');
	SELECT dbqueue.create_transfer('pack', 'typed', 'packed_end');
	SELECT dbqueue.enqueue('mixed', '0', 'json', subject, id)
	FROM unnest('{eu.fr.new,eu.new,eu,NULL,eu.fr.x.new,europe.fr.new,eu.de.new}'::text[])
		WITH ORDINALITY s (subject, id);
	SQL
wait_for_ids($node, 'one_word', [ 1, 7 ], '* matches one word');
wait_for_ids($node, 'any_words', [ 1, 2, 5, 7 ], '> matches one or more');

my $body   = '{"name": "Zoë", "tags": ["a,b", null], "price": 39.90}';
my $header = 'msg_id, msg_type, msg_subject, msg_priority, msg_time, msg_sender, msg_headers, '
  . 'msg_due, msg_expires, msg_attempts';
my $sent = $session->query(<<~"SQL");
	BEGIN;
	SELECT FROM dbqueue.enqueue('mixed', '$body', 'item', 'us', 8, priority => 3,
		headers => '{"trace": 1}', delay => '1 hour', ttl => '1 day');
	SELECT FROM dbqueue.flush();
	SELECT $header FROM dbq.mixed WHERE msg_id = 8;
	COMMIT
	SQL
$sent =~ s/^\s+//;
wait_for_query(
	$node,
	"SELECT $header, name, price, tags FROM dbq.typed_end",
	qq{$sent|Zoë|39.90|{"a,b",NULL}},
	'packaged feeds visible, and that visible, with the header whole');
wait_for_query($node, "SELECT $header, body FROM dbq.packed_end",
	"$sent|$body", 'visible feeds packaged');
is(drain_ids($node, 'packed_end'), '', 'a delay takes effect in the target');

$session->query(<<~'SQL');
	SELECT dbqueue.add_message_column('item', 'colour text');
	SELECT dbq.enq_typed('radio', msg_id => 9, colour => 'red');
	SQL
wait_for_query(
	$node,       'SELECT msg_id, colour FROM dbq.typed_end ORDER BY msg_no',
	"8|\n9|red", 'a running transfer picks up an added column');

$session->query(<<~'SQL');
	CREATE TABLE large AS
	SELECT string_agg(md5(n::text), '') AS text FROM generate_series(1, 60000) n;
	SELECT dbq.enq_typed(text, msg_id => 10) FROM large, generate_series(1, 10);
	SQL
wait_for_query($node, 'SELECT count(*) FROM dbq.typed', 0, 'large values leave the source');
$session->query('VACUUM dbq.typed');
is($session->query('SELECT count(*) FROM dbq.typed_end, large WHERE name = text'),
	10, 'and the target has copies of its own');

$session->quit;
done_testing();
