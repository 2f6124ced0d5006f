# accept_transfer, given parcels that are built here from the documented format.
use strict;
use warnings FATAL => 'all';

use DBQueue::Random qw(scaled seed);
use DBQueue::Session;
use DBQueue::Test qw(new_node);
use Test::More;

my $node    = new_node('main');
my $session = DBQueue::Session->new($node);
my $EPOCH   = q{'00000000-0000-0000-0000-000000000001'};
my $NO_TIME = -2**63;
my ($INT4, $TEXT, $JSON) = (23, 25, 114);

$session->query(<<~"SQL");
	SET client_encoding = UTF8;
	SELECT dbqueue.create_message_type('item', 'n int not null, name text');
	SELECT dbqueue.create_queue('orders', '{json,item}');
	SELECT dbqueue.create_message_type('paper', 'raw json not null');
	SELECT dbqueue.create_queue('papers', '{paper}', 'visible');
	SELECT dbqueue.create_queue('relay', role => 'source');
	CREATE FUNCTION verdict(parcel bytea, queue text = 'orders') RETURNS text LANGUAGE plpgsql AS \$\$
	BEGIN
		PERFORM dbqueue.accept_transfer(queue, gen_random_uuid(), NULL, 0, $EPOCH, 9, parcel);
		PERFORM dbqueue.flush();
		PERFORM m::text FROM dbqueue.browse(queue) m;
		RAISE SQLSTATE 'TAKEN';
	EXCEPTION WHEN OTHERS THEN
		RETURN SQLSTATE;
	END \$\$;
	SQL

my $string = sub { defined $_[0] ? pack 'N/a*', $_[0] : pack 'l>', -1 };
my $type   = sub {
	my ($name, @columns) = @_;
	return join '', 'T', $string->($name), pack('n', scalar @columns),
	  map { $string->($_->[0]) . pack 'Nl>', $_->[1], -1 } @columns;
};
my $message = sub {
	my %part = (
		kind => 'B', type => 0, attempts => 0, time => 0, sender => 'app', origin => 'a:b:c',
		values => ['{"a": 1}'], @_);
	return pack('anq>q>l>l>q>q>q>', @part{qw(kind type)}, 1, 7, 0, @part{qw(attempts time)}, $NO_TIME, $NO_TIME)
	  . join '', map { $string->($_) } @part{qw(subject sender origin route headers)}, @{ $part{values} };
};
my $json   = $type->('json');
my $item   = $type->('item', [ n => $INT4 ], [ name => $TEXT ]);
my $parcel = sub { pack('CN', 1, shift) . join '', @_ };
my $bytea  = sub { q{'\x} . unpack('H*', $_[0]) . q{'::bytea} };
my $one    = sub { $parcel->(1, $json, $message->(@_)) };
my $fields = sub { $parcel->(1, $item, $message->(kind => 'F', values => [@_])) };

my $good = $parcel->(
	2, $json, $message->(subject => 'rush', headers => '{"h": 1}'),
	$item, $message->(kind => 'F', type => 1, values => [ pack('N', 5), 'radio' ]));
my $accept = sub {
	return $session->query("SELECT outcome, at_no, delivered FROM dbqueue.accept_transfer("
		  . "'orders', $EPOCH, $_[0], $EPOCH, 2, " . $bytea->($good) . ')');
};
is($accept->('NULL, 0'),   'accepted|2|2',  'a parcel is accepted');
is($accept->('NULL, 0'),   'elsewhere|2|2', 'but not twice');
is($accept->("$EPOCH, 1"), 'elsewhere|2|2', 'nor from another place');
is( $session->query(
		q{SELECT msg_id, msg_type, msg_subject, msg_sender, msg_origin, msg_headers, body
		FROM dbqueue.dequeue('orders', 10)}),
	qq{7|json|rush|app|a:b:c|{"h": 1}|{"a": 1}\n7|item||app|a:b:c||{"n": 5, "name": "radio"}},
	'its messages are as described');

for (
	[ 'a later format',           '0A000', "\x02\0\0\0\0" ],
	[ 'a huge count',             '22P03', $parcel->(2**31 - 1) ],
	[ 'a negative count',         '22P03', $parcel->(2**32 - 1) ],
	[ 'more than it counts',      '22P03', $one->() . $message->() ],
	[ 'a huge length',            '22P03', $parcel->(1, 'T', pack 'N', 2**31 - 1) ],
	[ 'a negative length',        '22P03', $parcel->(1, 'T', pack 'l>', -2) ],
	[ 'an unknown record',        '22P03', $one->(kind     => 'X') ],
	[ 'a type never described',   '22P03', $one->(type     => 1) ],
	[ 'negative attempts',        '22P03', $one->(attempts => -1) ],
	[ 'no time',                  '22P03', $one->(time     => $NO_TIME) ],
	[ 'no sender',                '22P03', $one->(sender   => undef) ],
	[ 'headers that are a list',  '22P03', $one->(headers  => '[]') ],
	[ 'fields for json',          '22P03', $one->(kind     => 'F') ],
	[ 'no body',                  '22P03', $one->(values   => [undef]) ],
	[ 'a body that is not JSON',  '22P02', $one->(values   => ['{']) ],
	[ 'text that is not UTF-8',   '22021', $one->(subject  => "\xff") ],
	[ 'a zero byte in text',      '22021', $one->(subject  => "a\0b") ],
	[ 'a value that is too long', '22P03', $fields->('12345', undef) ],
	[ 'a NULL that is forbidden', '42804', $fields->(undef,   'radio') ],
	[ 'an unknown type',          '42704', $parcel->(1, $type->('other'), $message->()) ],
	[ 'too many types',           '54000', $parcel->(1, $json x 4097,     $message->()) ])
{
	my ($name, $state, $bytes) = @$_;
	is($session->query('SELECT verdict(' . $bytea->($bytes) . ')'), $state, "refused: $name");
}
is($session->query('SELECT verdict(' . $bytea->($parcel->(1, $json x 4096, $message->())) . ')'),
	'TAKEN', 'but not the most that are allowed');
is($session->query('SELECT verdict(' . $bytea->($one->(origin => 'default:local:relay')) . ", 'relay')"),
	'22023', 'refused: a message that comes back to its first queue');

for ([ '"\u0000"', '22P05' ], [ '1e999999', '22003' ], [ 'null', '42804' ])
{
	my ($value, $state) = @$_;
	my $bytes =
	  $parcel->(1, $type->('paper', [ raw => $JSON ]), $message->(kind => 'F', values => [$value]));
	like(
		$session->query_error(
			"SELECT dbqueue.accept_transfer('papers', $EPOCH, NULL, 0, $EPOCH, 1, " . $bytea->($bytes) . ')'),
		qr/^ERROR:  $state/,
		"refused: the json $value, which a body could not carry");
}

my ($whole, $length) = ($bytea->($good), length $good);
is($session->query("SELECT DISTINCT verdict(substr($whole, 1, n)) FROM generate_series(0, $length - 1) n"),
	'22P03', 'a parcel that ends early is malformed, wherever that is');

seed();
my $damage = join ',', map { sprintf '(%d,%d)', rand $length, rand 256 } 1 .. scaled(3000);
is($session->query(<<~"SQL"), 't|0', 'a damaged byte never causes an internal error');
	SELECT count(DISTINCT v) > 3, count(*) FILTER (WHERE v ~ '^(XX|53|58)')
	FROM (VALUES $damage) d (place, byte), verdict(set_byte($whole, place, byte)) v
	SQL

for my $missing (0, 1, 4, 5)
{
	my @arguments = (q{'orders'}, 'gen_random_uuid()', 'NULL', 0, $EPOCH, 2, $whole);
	$arguments[$missing] = 'NULL';
	like($session->query_error('SELECT dbqueue.accept_transfer(' . join(', ', @arguments) . ')'),
		qr/^ERROR:  22004/, "argument $missing must not be NULL");
}
is($session->query('SELECT count(*) FROM dbq.orders'), 0, 'nothing refused was enqueued');

$session->quit;
done_testing();
