# Values cross unchanged between databases that differ in encoding and settings, or fail by name.
use strict;
use warnings FATAL => 'all';

use DBQueue::Session;
use DBQueue::Sites qw(add_server wait_for_status);
use DBQueue::Test  qw(new_node wait_for);
use Test::More;

my %SAMPLES = (
	bit => '101', bool => 't', box => '(1,1),(0,0)', bpchar => 'é ', bytea => '\x00ff',
	char => 'x', cid => '5', cidr => '192.0.2.0/24', circle => '<(0,0),1>', date => '2020-01-02',
	datemultirange => '{[2020-01-02,)}', daterange => '[2020-01-02,2020-03-04)',
	float4 => '1.2345678', float8 => '0.30000000000000004', inet => '192.0.2.1/24', int2 => '-7',
	int2vector => '1 2', int4 => '-2147483648', int4multirange => '{[1,2),[4,5)}',
	int4range => '[1,3)', int8 => '9223372036854775807', int8multirange => '{}',
	int8range => 'empty', interval => '-1 month +2 days -3 s', json => '{"é": [1]}',
	jsonb => '{"é": 1.50}', jsonpath => '$."é"', line => '{1,2,3}', lseg => '[(0,0),(1,1)]',
	macaddr => '08:00:2b:01:02:03', macaddr8 => '08:00:2b:01:02:03:04:05', money => '12.34',
	name => 'é', numeric => '1.500', nummultirange => '{(1.5,2)}', numrange => '(1.5,)',
	oid => '42', oidvector => '1 2', path => '[(0,0),(1,1)]', pg_lsn => '1/2',
	pg_snapshot => '1:3:2', point => '(0.30000000000000004,2)', polygon => '((0,0),(1,1),(1,0))',
	refcursor => 'é', text => 'é"\\', tid => '(1,2)', time => '12:00:00.6',
	timestamp => '0044-03-02 03:04:05.678901 BC', timestamptz => '2020-01-02 03:04+09',
	timetz => '12:00+05:30', tsmultirange => '{[2020-01-02,)}', tsquery => 'é & b',
	tsrange => '[2020-01-02,)', tstzmultirange => '{[2020-01-02 00:00+09,)}',
	tstzrange => '[2020-01-02 00:00+09,)', tsvector => 'é:1 b', txid_snapshot => '1:3:2',
	uuid => 'a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11', varbit => '10', varchar => 'é', xid => '5',
	xid8 => '5', xml => 'é<a/>');

my %node = (
	east => new_node('east', conf => <<~'CONF'),
		timezone = 'Asia/Kolkata'
		datestyle = 'German, DMY'
		intervalstyle = sql_standard
		extra_float_digits = -5
		bytea_output = escape
		CONF
	west => new_node('west', install_path => $ENV{DBQUEUE_WEST_SERVER}, conf => <<~'CONF'));
		timezone = 'America/St_Johns'
		datestyle = 'SQL, MDY'
		intervalstyle = iso_8601
		extra_float_digits = 0
		xmloption = document
		default_transaction_isolation = serializable
		CONF
my %other = (east => 'west', west => 'east');
my %session;

$node{east}->safe_psql('postgres', q{CREATE DATABASE site});
$node{west}->safe_psql('postgres', q{CREATE DATABASE site ENCODING LATIN1 TEMPLATE template0});
for my $name (qw(east west))
{
	$session{$name} = DBQueue::Session->new($node{$name}, dbname => 'site');
	$session{$name}->query(<<~"SQL");
		SET client_encoding = UTF8; SET timezone = UTC; SET datestyle = 'ISO, YMD';
		SET intervalstyle = postgres; SET extra_float_digits = 1; SET bytea_output = hex;
		SET xmloption = content; SET default_transaction_isolation = 'read committed';
		CREATE EXTENSION dbqueue;
		SELECT dbqueue.create_domain('$name', 'site');
		SQL
}
my ($east, $west) = @session{qw(east west)};
for my $name (qw(east west))
{
	add_server($node{$name}, 'site', $node{ $other{$name} }, dbname => 'site', at => 'site');
	$session{$name}->query("SELECT dbqueue.create_data_source('$other{$name}:site', 'site')");
}

my $route = sub {
	my ($from, $name, $type, $source_layout, $target_layout) = @_;
	$session{ $other{$from} }->query("SELECT dbqueue.create_queue('$name', '{$type}', '$target_layout')");
	$session{$from}->query(<<~"SQL");
		SELECT dbqueue.create_queue('$name', '{$type}', '$source_layout', 'source');
		SELECT dbqueue.create_transfer('$name', '$name', '$other{$from}:site:$name', retention => '1 day');
		SQL
};
my $status = sub { wait_for_status($node{ shift() }, @_, dbname => 'site') };

delete $SAMPLES{xml} if $east->query_error(q{SELECT xml 'a'});
my @types = sort keys %SAMPLES;
is( join(' ',
		grep { !exists $SAMPLES{$_} && $_ ne 'xml' }
		grep { !$east->query_error(qq{BEGIN; SELECT dbqueue.create_message_type('t', 'v "$_"'); ROLLBACK}) }
		  split /\n/, $east->query(<<~'SQL')),
		SELECT typname FROM pg_type
		WHERE typnamespace = 'pg_catalog'::regnamespace AND typtype IN ('b', 'r', 'm') AND typname !~ '^_'
		SQL
	'', 'there is a sample of every type that a column can have');

my %shape = (
	scalars => [ sub { $_[0] }, sub { $_[0] } ],
	arrays  => [ sub { "$_[0]\[]" }, sub { "ARRAY[$_[0], NULL]" } ]);
my $header = 'msg_id, msg_type, msg_subject, msg_priority, msg_time, msg_sender, msg_headers, '
  . 'msg_due, msg_expires, msg_attempts';
for my $type (sort keys %shape)
{
	my ($declare, $write) = @{ $shape{$type} };
	my @held = grep { $type eq 'scalars' || !/vector$/ || /^ts/ } @types;
	my $sql_type = sub { $_[0] eq 'bit' ? 'bit(3)' : qq{"$_[0]"} };
	my $columns = join ', ', map { "c_$_ " . $declare->($sql_type->($_)) } @held;
	my $values  = join ', ',
	  map { $write->("'$SAMPLES{$_}'::" . $sql_type->(s/^money$/numeric/r)) } @held;
	my $fields  = join ', ', map { "c_$_" } @held;
	$_->query(<<~"SQL") for $east, $west;
		SELECT dbqueue.create_message_type('$type', '$columns');
		SELECT dbqueue.create_queue('$type', '{$type}', 'visible');
		SELECT dbq.enq_$type($values), dbq.enq_$type();
		SQL
	my $wanted = $east->query("SELECT $fields FROM dbq.$type ORDER BY msg_no");

	for my $from (qw(east west))
	{
		for my $layouts (map { ([ $_, 'visible' ], [ $_, 'packaged' ]) } qw(visible packaged))
		{
			my $name = join '_', $from, $type, @$layouts;
			my $to   = $session{ $other{$from} };
			my $rows =
			  $layouts->[1] eq 'visible'
			  ? "dbq.$name"
			  : "dbq.$name, jsonb_populate_record(NULL::dbq_type.$type, body)";

			$route->($from, $name, $type, @$layouts);
			$session{$from}->query(<<~"SQL");
				SELECT dbqueue.enqueue('$name', body, subject => 'é', priority => -3,
				                       headers => '{"é": 1}', delay => '1 h', ttl => '1 day')
				FROM dbqueue.browse('$type')
				SQL
			wait_for(
				sub { $to->query("SELECT $header, msg_origin FROM dbq.$name ORDER BY msg_no") },
				$session{$from}->query("SELECT $header, '$from:site:$name' FROM dbq.$name ORDER BY msg_no"),
				"$name: the header is kept");
			is($to->query("SELECT $fields FROM $rows ORDER BY msg_no"), $wanted, "$name: so are the values");
		}
	}
}

$route->($_, "from_$_", 'json', 'packaged', 'packaged') for qw(east west);
$west->query(q{SELECT dbqueue.enqueue('from_west', '"é"', id => 1)});
$status->('west', 'from_west', 'running|0|', 'a database that is not in UTF8 sends');
$west->query('SELECT pg_reload_conf()');
wait_for(sub { $west->query(q{SELECT pg_conf_load_time() > pg_postmaster_start_time()}) }, 't', 'reloads');
$west->query(q{SELECT dbqueue.enqueue('from_west', '"ü"', id => 2)});
wait_for(sub { $east->query('SELECT body FROM dbq.from_west ORDER BY msg_no') },
	qq{"é"\n"ü"}, 'and still sends');

$east->query(q{SELECT dbqueue.enqueue('from_east', to_jsonb(t), id => n)
	FROM unnest('{é,€,ü}'::text[]) WITH ORDINALITY u (t, n)});
$status->(
	'east', 'from_east',
	qr/^blocked\|2\|message 2: .*LATIN1/,
	'a character that the target lacks fails that one message');

for my $layout (qw(visible packaged))
{
	my $type = "grown_$layout";
	$_->query("SELECT dbqueue.create_message_type('$type', 'name text')") for $east, $west;
	$route->('east', $type, $type, $layout, $layout);
	$east->query(<<~"SQL");
		SELECT dbqueue.add_message_column('$type', 'added int');
		SELECT dbqueue.enqueue('$type', '{"name": "a", "added": null}', id => 1);
		SELECT dbqueue.enqueue('$type', '{"name": "b", "added": 2}', id => 2);
		SQL
	$status->(
		'east', $type,
		qr/^blocked\|1\|.*lacks column "added" at the target/,
		"$layout: a column that the target lacks passes while NULL, and then blocks by name");
	$west->query("SELECT dbqueue.add_message_column('$type', '$_')") for 'more text', 'added int';
	wait_for(
		sub { $west->query("SELECT body ->> 'name', body ->> 'added' FROM dbqueue.browse('$type')") },
		"a|\nb|2", "$layout: until it is added there, in whatever place");

	for ([ 'retyped', 'price numeric(8,0)', 'price' ], [ 'stricter', 'price numeric(8,2), tax int not null', 'tax' ])
	{
		my ($name, $columns, $culprit) = ("$_->[0]_$layout", @$_[ 1, 2 ]);
		$east->query("SELECT dbqueue.create_message_type('$name', 'price numeric(8,2)')");
		$west->query("SELECT dbqueue.create_message_type('$name', '$columns')");
		$route->('east', $name, $name, $layout, $layout);
		$east->query(qq{SELECT dbqueue.enqueue('$name', '{"price": 1.25}')});
		$status->('east', $name, qr/^blocked\|1\|.*"$culprit"/, "$name: the transfer blocks on the column");
	}
}

$_->quit for $east, $west;
done_testing();
