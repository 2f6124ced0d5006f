# A site's timeouts, and either end's settings, break neither the catalog's calls nor a transfer.
use strict;
use warnings FATAL => 'all';

use DBQueue::Database;
use DBQueue::Session;
use DBQueue::Test qw(new_node);
use Test::More;

my $node = new_node('main', preload => 1);
my ($hq, $odd, $slow) = map { DBQueue::Database->new($node, $_) } qw(hq odd slow);
my @settings = (
	q{default_transaction_isolation = serializable}, q{quote_all_identifiers = on},
	q{datestyle = 'German, DMY'},                    q{intervalstyle = sql_standard},
	q{timezone = 'Asia/Kathmandu'},                  q{array_nulls = off},
	q{standard_conforming_strings = off},            q{escape_string_warning = off},
	q{transform_null_equals = on},                   q{bytea_output = escape},
	q{extra_float_digits = -15},                     q{client_encoding = 'LATIN1'},
	q{row_security = off},                           q{plpgsql.extra_errors = 'all'});

$odd->query(join '', map { "ALTER DATABASE odd SET $_;" } @settings);
$_->add_server(hq => $hq) for $hq, $odd;
$hq->add_server($_->name => $_) for $odd, $slow;
unlike($hq->implement(<<~'SQL'), qr/:/, 'a site with odd settings is set up');
	SELECT create_domain('retail', 'hq'), create_data_source('odd'), create_data_source('slow');
	SELECT create_message_type('sale', 'day date, note text, price numeric(8,2)');
	SELECT create_queue('out', role => 'source'), create_queue('odd:till', '{sale,json}', role => 'source');
	SELECT create_queue('sales', '{sale,json}'), create_queue('odd:news'), create_queue('slow:news');
	SELECT create_transfer('up', 'odd:till', 'sales', retention => '1 mon 2 days 3 h', starts_at => '2020-03-04 05:06+07',
						   every => '1 day', duration => '25 h'),
		   create_transfer('down', 'out', 'odd:news');
	SQL
is($hq->implement, '', 'and matches');
is($hq->query(join('', map { "SET $_;" } @settings) . 'SELECT * FROM implement()'), '', 'also for such a caller');
$hq->enqueue('out', 1, 3);
$odd->query(q{SELECT enqueue('till', '{}', message_type => 'sale', id => 1)});
$odd->await_ids('news', [ 1 .. 3 ], 'messages arrive there');
$hq->await_ids('sales', [1], 'and from there');

# Under the site's own isolation level the request would fail once it had waited.
my ($rival, $caller) = map { DBQueue::Session->new($node, dbname => $_) } qw(odd hq);
$hq->query(q{SELECT set_option('queue', 'odd:news', 'capacity', 9)});
$rival->query('BEGIN; SELECT dbqueue.implement()');
$caller->send_query(q{SELECT entity, action, error FROM dbqueue.implement('{odd}')});
$hq->await('SELECT count(*) FROM pg_locks WHERE NOT granted', 1, 'a request waits at the site');
$rival->query('COMMIT');
is($caller->wait_result, 'news|alter|', 'and then succeeds');
$_->quit for $rival, $caller;

my $obstacle = DBQueue::Session->new($node, dbname => 'slow');
$obstacle->query(q{ALTER DATABASE slow SET statement_timeout = '300 ms'; BEGIN; LOCK dbqueue._implemented, dbqueue._run});
like(
	$hq->implement(q{SELECT create_queue('odd:more'), create_queue('slow:more')}),
	qr/\Aodd create queue more\nslow connect data_source slow: .*statement timeout[^\n]*\z/,
	"a site's timeout is one row of implement()");
like(
	$hq->query(q{SELECT data_source, state, problem FROM domain_status() WHERE kind = 'data_source'}),
	qr/\Ahq\|up\|\nodd\|up\|\nslow\|unreachable\|.*statement timeout/,
	'and of domain_status()');
like($hq->messages(q{SET statement_timeout = 100; SELECT implement('{slow}')}),
	qr/ERROR: +canceling statement/, "the caller's own timeout still ends the call");
$obstacle->query('COMMIT');

# Each message takes the target at least a millisecond.
$obstacle->query(<<~'SQL');
	CREATE FUNCTION dawdle(n bigint) RETURNS bigint IMMUTABLE LANGUAGE plpgsql
		AS 'BEGIN PERFORM pg_sleep(0.001); RETURN n; END';
	CREATE INDEX ON dbq.news (public.dawdle(msg_id));
	SQL
$obstacle->quit;
$hq->query(q{SELECT create_queue('bulk', role => 'source'), create_transfer('bulk', 'bulk', 'slow:news')});
$hq->enqueue('bulk', 1, 400);
$slow->await_ids('news', [ 1 .. 400 ], "parcels shrink until they fit into the target's statement_timeout");

done_testing();
