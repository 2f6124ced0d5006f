# A value that PostgreSQL can make and will not read either arrives, or is refused at enqueue.
use strict;
use warnings FATAL => 'all';

use DBQueue::Session;
use DBQueue::Sites qw(reach);
use DBQueue::Test  qw(new_node wait_for_query);
use Test::More;

my $ODD_ZONE = q{timetz '12:00+00' AT TIME ZONE interval '20 hours'};
my $PAST_END = q{'294276-12-31 23:59:59.9'::timestamp(0)};
my %ODD      = (
	zone   => $ODD_ZONE,
	zones  => "ARRAY[NULL, $ODD_ZONE]",
	stamp  => $PAST_END,
	stamps => "tsmultirange(tsrange(NULL, $PAST_END))",
	words  => q{array_to_tsvector(ARRAY[repeat('x', 2047)])},
	doc    => q{ARRAY['"\u0000"'::json]});
my %ARRIVING = (
	small  => q{''},
	oids   => q{''},
	smalls => q{'{"",1 2}'},
	stamp  => q{'infinity'},
	zones  => q{'{NULL,12:00+15:59}'},
	words  => q{to_tsvector('simple', chr(955))});

my $node = new_node('main', preload => 1);
my $type = q{SELECT dbqueue.create_message_type('odd', 'small int2vector, oids oidvector, smalls int2vector[],
	zone timetz, zones timetz[], stamp timestamp, stamps tsmultirange, words tsvector, doc json[]');};

$node->safe_psql('postgres', 'CREATE DATABASE site');
$node->safe_psql('site', <<~"SQL");
	CREATE EXTENSION dbqueue;
	SELECT dbqueue.create_domain('far', 'site');
	$type
	SELECT dbqueue.create_queue('inbox', '{odd}', 'visible');
	SQL
reach($node, 'site', $node, dbname => 'site');

my $session = DBQueue::Session->new($node);
$session->query(<<~"SQL");
	$type
	SELECT dbqueue.create_queue('outbox', '{odd}', 'visible', 'source');
	SELECT dbqueue.create_transfer('t', 'outbox', 'far:site:inbox', retention => '1 h');
	SET client_encoding = LATIN1;
	SQL

# Which of them a server can make, and can read, differs even between minor versions. One that is
# accepted must arrive, or it would block those behind it.
for my $field (grep { !$session->query_error("SELECT $ODD{$_}") } sort keys %ODD)
{
	my $error = $session->query_error("SELECT dbq.enq_outbox($field => $ODD{$field})") or next;
	like($error, qr/^ERROR:  22\w+: invalid value for field "$field"/, "$field is refused by name");
}
$session->query("SELECT dbq.enq_outbox($_ => $ARRIVING{$_})") for sort keys %ARRIVING;

my $contents = 'SELECT small, oids, smalls, stamp, stamps, zone, zones, words, doc, small IS NULL, oids IS NULL
	FROM dbq.%s ORDER BY msg_no';
wait_for_query($node, sprintf($contents, 'inbox'), $node->safe_psql('postgres', sprintf $contents, 'outbox'),
	'the others arrive as they were', dbname => 'site');

$session->quit;
done_testing();
