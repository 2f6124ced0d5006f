# Looking into a site, and mending it, from the catalog.
use strict;
use warnings FATAL => 'all';

use DBQueue::Database;
use DBQueue::Proxy;
use DBQueue::Session;
use DBQueue::Test qw(new_node);
use Test::More;

my $node = new_node('main', preload => 1);
my ($hq, $site) = map { DBQueue::Database->new($node, $_) } qw(hq site);
my $proxy = DBQueue::Proxy->new($node);
$hq->add_server('site', $site);
$hq->query(<<~'SQL');
	SELECT create_domain('retail', 'hq'), create_data_source('site');
	SELECT create_queue('site:dead'), create_queue('site:in'), create_queue('site:out', role => 'source', dead_letter => 'dead');
	SELECT define('queue', 'site:odd', '{"key": "subject", "history": "1 day"}');
	SELECT create_transfer('move', 'site:out', 'site:in', retention => '1 day');
	SQL

my $ann = DBQueue::Session->new($node, dbname => 'hq');
my $bob = DBQueue::Session->new($node, dbname => 'hq');
$_->query('SET search_path = dbqueue') for $ann, $bob;
like($ann->query_error(q{SELECT browse('site:in')}), qr/55000: .* has not joined/, 'a site must have joined');
$hq->implement;

# Values
my $plain = q{SET datestyle = ISO; SET timezone = UTC; SET intervalstyle = postgres};
$site->query(<<~'SQL');
	SELECT enqueue('odd', body, subject => subject, id => 9223372036854775807, headers => '{"a": null}', ttl => '40 days')
	FROM (VALUES ('null'::jsonb, NULL), ('"NULL"', ''), ('{"n": 1.10000000000000000000001, "t": "\\ \" (,) {é}\n"}', 'NULL'),
				 (to_jsonb(repeat('x"', 500000)), 'a "b" \')) v (body, subject);
	ALTER DATABASE site SET datestyle = 'SQL, DMY';
	ALTER DATABASE site SET timezone = 'Asia/Kolkata';
	ALTER DATABASE site SET intervalstyle = sql_standard;
	ALTER DATABASE site SET default_transaction_isolation = serializable;
	SQL
$ann->query(<<~'SQL');
	SET datestyle = 'SQL, MDY'; SET timezone = 'America/Lima'; SET array_nulls = off;
	CREATE TEMP TABLE seen AS SELECT * FROM browse('site:odd');
	SQL
my $digest = q{SELECT count(*), md5(string_agg(m::text, '' ORDER BY msg_no)) FROM};
is($ann->query("$plain; $digest seen m"), $site->query("$plain; $digest browse('odd') m"), 'values arrive intact');
is($ann->query(q{SELECT (browse('retail:site:odd', 1, subject => 'NULL')).msg_subject}), 'NULL', 'and so do arguments');
is($ann->query(q{SELECT count(*) FROM browse('site:odd', after => (SELECT min(msg_no) FROM seen))}), 3, 'it pages');
is($ann->query(q{SELECT count(*) FROM inspect('site:odd') WHERE state = 'ready'}), 4, 'inspect works');
is($ann->query(q{SELECT waiting FROM keys('site:odd', key => 'NULL')}),            1, 'keys too');
is($ann->query(q{SELECT discard('site:odd', min(msg_no)), discard('site:odd', 1) FROM seen}), 't|f', 'and discard');
is($ann->query(q{SELECT outcome, body FROM history('site:odd', before => now() + '1 h')}), 'cancelled|null', 'and history');

like($ann->query_error(q{SELECT browse('site:missing')}),  qr/42704: server "site" says/, "an error keeps the site's SQLSTATE");
like($ann->query_error(q{SELECT rewind('move', -1)}),      qr/22023: .*cannot rewind/,    'whichever it is');
like($ann->query_error(q{SELECT browse('elsewhere:odd')}), qr/42704: .*not in this/,      'an unknown place is not asked');
like($ann->query_error(q{SELECT _call_site('purge', 'retail:site:odd')}), qr/0A000/, 'nor is any other function called');
like($ann->query_error(q{BEGIN READ ONLY; SELECT run_now('move'); ROLLBACK}), qr/25006/, 'a read-only caller changes nothing');

# A blocked transfer
$site->query('CREATE INDEX picky ON dbq.in ((1 / ((msg_id - 2) * (msg_id - 3))))');
$site->enqueue('out', 1, 4);
my @number = (undef, split /\n/, $ann->query(q{SELECT msg_no FROM browse('site:out')}));

sub blocked_with
{
	my ($backlog) = @_;
	return $site->await(q{SELECT state, backlog FROM services WHERE name = 'move'}, "blocked|$backlog", "$backlog are blocked");
}

blocked_with(3);
is($ann->query_error("SELECT skip_message('site:move', $number[2])"), '', 'a message is skipped');
blocked_with(2);
like($bob->query_error("SELECT skip_message('site:move', $number[2])"),
	qr/55000: .*\nDETAIL: +Message $number[3] blocks/, 'a second call does not skip the next');
$site->await_ids('dead', [2], 'so there is one dead letter');

my @rivals = map { DBQueue::Session->new($node, dbname => 'site') } 1 .. 2;
my $skip   = "SELECT dbqueue.skip_message('move', $number[3])";
my $waiter = q{SELECT count(*) FROM pg_stat_activity WHERE datname = 'site' AND wait_event_type = 'Lock' AND query ~ 'skip|rewind'};
$rivals[0]->query("BEGIN ISOLATION LEVEL READ COMMITTED; $skip");
$rivals[1]->send_query("SET default_transaction_isolation = 'read committed'; $skip");
$site->await($waiter, 1, 'of two calls at once, one waits');
$rivals[0]->query('COMMIT');
like($rivals[1]->wait_error, qr/55000/, 'and then fails');
$site->await_ids('in', [ 1, 4 ], 'the transfer goes on');

$site->query('DROP INDEX dbq.picky');
like($ann->query_error(q{SELECT redrive('site:dead')}), qr/22023: .*no queue to go back to/, 'a skipped message has no home');
is($ann->query(q{SELECT redrive('site:dead', 1, to_queue => 'in'), redrive('site:dead', 0)}), '1|0', 'but can be given one');
is($ann->query(q{SELECT redrive_messages('site:dead', array_agg(msg_no), 'site:in') FROM browse('site:dead')}), 1, 'by number too');
$ann->query("SELECT rewind('move', $number[4]), run_now('site:move')");
$site->await_ids('in', [ 1, 4, 2, 3, 4 ], 'a rewind sends again');
is($ann->query(q{SELECT rewind_to('move', 'infinity') IS NULL}), 't', 'rewind_to may find nothing');

$site->query(q{SELECT create_queue('own', role => 'source'), create_qtm('own'), create_subscription('own', 'own')});
$site->enqueue('own', 1, 1);
$site->query(q{BEGIN ISOLATION LEVEL READ COMMITTED; SELECT consume('own'); COMMIT; DELETE FROM dbq.own});
$ann->query(q{SELECT rewind('site:own', 0), pause('site:own'), stop_qtm('site:own')});
like($ann->notices, qr/NOTICE: .*server "site" says: .*holds no message.*\nDETAIL/, "the site's notices are passed on");
is($site->query(q{SELECT state, is_stopped FROM services JOIN _qtm USING (name)}), 'paused|t', "the site's own entities obey at once");
is( $hq->query(q{SELECT string_agg(action || ' ' || entity, ', ' ORDER BY at) FROM events WHERE action !~ 'create|implement'}),
	'skip transfer site:move, redrive queue site:dead, redrive queue site:dead, rewind transfer site:move, '
	  . 'run_now transfer site:move, rewind service site:own, pause service site:own, stop qtm site:own',
	'the catalog records each act that did something');

$site->query(q{INSERT INTO _omission SELECT id, '', '[5,6]' FROM _service WHERE name = 'move'});
my ($remedy) = $hq->query(q{SELECT remedy FROM domain_health('3 min') WHERE entity = 'transfer move'}) =~ /(SELECT dbqueue.resume.*'\{site\}'\))/;
$hq->query($remedy);
is($site->query(q{SELECT count(*) FROM health WHERE entity = 'transfer move'}), 0, 'a note of lost messages is cleared from here');

# A call that is given up takes no effect later, even if its transaction goes on to use the site.
$site->await(q{SELECT backlog FROM services WHERE name = 'move'}, 0, 'the transfer is idle');
$rivals[0]->query(q{BEGIN ISOLATION LEVEL READ COMMITTED; SELECT dbqueue.pause('move')});
$ann->query(q{BEGIN; SELECT count(*) FROM browse('site:in'); SAVEPOINT trying});
$ann->send_query(q{SELECT rewind('move', 0)});
$site->await($waiter, 1, 'a rewind waits at the site');
$hq->query('SELECT pg_cancel_backend(' . $ann->pid . ')');
like($ann->wait_error, qr/57014/, 'and can be cancelled');
$rivals[0]->query('COMMIT');
is($ann->query(q{ROLLBACK TO trying; SELECT count(*) FROM browse('site:in'); COMMIT}), 5, 'the site can be asked again');
$site->await(q{SELECT count(*) FROM pg_stat_activity WHERE application_name = 'dbqueue' AND backend_type = 'client backend'},
	0, 'its connections end');
is($site->query(q{SELECT backlog FROM services WHERE name = 'move'}), 0, 'and nothing was rewound');

$ann->query(sprintf q{BEGIN; ALTER SERVER site OPTIONS (SET host '%s', SET port '%s'); SET LOCAL dbqueue.remote_timeout = '1 s'},
	$proxy->host, $proxy->port);
$proxy->order('freeze');
like($ann->query_error(q{SELECT browse('site:in'); ROLLBACK}), qr/ 08...: could not reach/, 'a frozen site has a deadline');

# Rights
$hq->query('CREATE ROLE clerk; CREATE ROLE agent LOGIN');
my $as_clerk = sub { $bob->query_error("BEGIN; SET LOCAL ROLE clerk; SELECT $_[0]; ROLLBACK") };
$hq->query(q{CREATE USER MAPPING FOR clerk SERVER site OPTIONS (user 'agent', password_required 'false')});
like($as_clerk->(q{browse('site:in')}), qr/42501: permission denied for server/, 'a caller needs the server');
$hq->query('GRANT USAGE ON FOREIGN SERVER site TO clerk');
like($as_clerk->($_), qr/42501: server "site" says/, "and has only its mapped user's rights: $_")
  for q{browse('site:in')}, q{rewind('move', 0)};
$site->query('GRANT SELECT ON dbq.in TO agent');
is($as_clerk->(q{browse('site:in')}), '', 'which may be enough');

# Copies
$_->quit for $ann, $bob, @rivals;
my $staging = $hq->clone('staging');
like($staging->messages("SELECT $_"), qr/is a copy .* connects to no site/, "a copy of the catalog is refused: $_")
  for q{browse('site:in')}, q{rewind('move', 0)}, q{resume('site:own')};
$site->clone('again');
$hq->query(q{ALTER SERVER site OPTIONS (SET dbname 'again')});
is($hq->query(q{SELECT count(*) FROM browse('site:in')}), 5, 'a copy of a site can be read');
like($hq->messages(q{SELECT rewind('move', 0)}), qr/takes no orders/, 'but not changed');
$hq->query(q{ALTER SERVER site OPTIONS (SET dbname 'staging')});
like($hq->messages(q{SELECT browse('site:in')}), qr/is already "retail:hq"/, 'and another database is not taken for the site');

done_testing();
