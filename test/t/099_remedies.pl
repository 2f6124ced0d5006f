# Rows and remedies that depend on more than one entity: purges, blockers, skipped messages, and what a catalog can paste.
use strict;
use warnings FATAL => 'all';

use DBQueue::Database;
use DBQueue::Session;
use DBQueue::Test           qw(new_node);
use PostgreSQL::Test::Utils qw(slurp_file);
use Test::More;

my $node = new_node('main', preload => 1, conf => "dbqueue.health_max_age = 0\nmax_prepared_transactions = 2");
my ($hq, $site) = map { DBQueue::Database->new($node, $_) } qw(hq site);
my $sockets = PostgreSQL::Test::Utils::tempdir_short();

# The first statement of a remedy that calls that function.
sub statement
{
	my ($remedy, $function) = @_;
	return $remedy =~ /(SELECT (?:dbqueue\.)?$function\(.*?)\.(?: |\z)/ ? $1 : "no $function in: $remedy";
}

sub domain_row
{
	my ($column, $entity, $problem) = @_;
	return "SELECT $column FROM domain_health('3 min') WHERE entity = '$entity' AND problem ~ '$problem'";
}

subtest 'calls in remedies' => sub {
	my $needs_arguments = $hq->query(q{SELECT string_agg(proname, '|') FROM pg_proc
		WHERE pronamespace = 'dbqueue'::regnamespace AND pronargs > pronargdefaults});
	is_deeply([ map { slurp_file($_) =~ s/^\s*--.*//mgr =~ /dbqueue\.($needs_arguments)\(\)/g } glob 'sql/health/*.sql' ],
		[], 'none lacks its arguments');
};

subtest 'a purge' => sub {
	my $rows  = q{SELECT entity, problem FROM health WHERE problem ~ 'purged'};
	my $event = q{SELECT detail FROM events WHERE action = 'purge' ORDER BY at DESC LIMIT 1};
	$hq->query(<<~"SQL");
		CREATE ROLE clerk;
		SELECT create_message_type('memo', 'n int'), create_queue('news', '{json,memo}', role => 'source'), create_queue('copy');
		GRANT SELECT, DELETE ON dbq.news TO clerk;
		SELECT create_subscription('early', 'news', retention => '1 day'), create_subscription('some', 'news', subject => 'a.*');
		SELECT create_subscription('memos', 'news', message_types => '{memo}');
		SELECT enqueue('news', '1', 'json');
		SELECT consume('early');
		SELECT purge('news');
		SQL
	is($hq->query("$event; $rows"), '1 message', 'of what is only retained loses nothing');

	$hq->query(<<~"SQL");
		SELECT create_transfer('ship', 'news', 'copy', message_types => '{json}'), pause('ship');
		SELECT create_publisher('feed', 'news', 'ipc://$sockets/feed', true), add_listener('feed', 'billing');
		SELECT enqueue('news', '1', 'json', subject) FROM unnest('{b,a.b,a.b.c}'::text[]) subject;
		SELECT consume('early', 1);
		SQL
	my ($one, $two, $three) = split /\n/, $hq->query(q{SELECT msg_no FROM browse('news')});
	like($hq->messages(q{SET ROLE clerk; SELECT purge('news')}), qr/WARNING: +3 of the purged/, 'of unsent messages warns');
	is($hq->query("$event; $rows"), <<~"ROWS" =~ s/\n\z//r, 'and each reader has a row for what it was owed');
		3 messages, 3 of them unsent
		publisher feed|listener "billing" has missed 3 messages from $one to $three, since its source was purged
		subscription early|it has missed 2 messages from $two to $three, since its source was purged
		subscription some|it has missed 1 message from $two to $two, since its source was purged
		transfer ship|it has missed 3 messages from $one to $three, since its source was purged
		ROWS
	$hq->query(q{SELECT enqueue('news', '1', 'json'); SELECT purge('news')});
	like($hq->query("$rows AND entity = 'transfer ship'"), qr/missed 4 messages from $one /, 'a second adds to it');
	is($hq->query("SELECT FROM services, resume(name); $rows") =~ s/\s//gr, '', 'resume clears it');
	$hq->query(q{SELECT drop_queue('news', force => true)});
};

subtest 'a handler that waits for a lock' => sub {
	my ($blocker, $between) = map { DBQueue::Session->new($node, dbname => 'hq') } 1 .. 2;
	my $all  = "handler price\npoller sweep\nprices\nqtm side";
	my $pid  = $blocker->pid;
	$hq->query(<<~'SQL');
		CREATE TABLE products AS SELECT 0 AS n;
		CREATE FUNCTION price(m dbqueue.message) RETURNS void LANGUAGE sql AS 'UPDATE public.products SET n = n + 1';
		SELECT create_queue('prices'), define('handler', 'price', '{"queue": "prices", "function": "price", "timeout": "1 h"}');
		CREATE TABLE outbox (id int PRIMARY KEY);
		CREATE FUNCTION touch() RETURNS trigger LANGUAGE plpgsql SET lock_timeout = 0
			AS 'BEGIN UPDATE public.products SET n = n; RETURN NULL; END';
		CREATE TRIGGER touch AFTER UPDATE ON outbox FOR EACH ROW EXECUTE FUNCTION touch();
		ALTER TABLE outbox ADD sent boolean DEFAULT false;
		SELECT create_queue('polled'), create_qtm('side');
		SELECT create_poller('sweep', 'outbox', 'polled', status_column => 'sent', unread_value => 'false', read_value => 'true',
							 polling_interval => '100 ms', qtm => 'side');
		SQL
	$hq->await(q{SELECT count(*) FROM services WHERE state = 'running'}, 2, 'a handler and a poller run');
	my $naming = sub { "SELECT DISTINCT entity FROM health WHERE problem ~ 'for a lock of $_[0]' AND remedy ~ '$_[1]' ORDER BY 1" };

	$blocker->query('BEGIN; SELECT FROM products FOR UPDATE');
	$between->send_query('SELECT FROM products FOR UPDATE');
	$hq->await('SELECT count(*) FROM pg_locks WHERE NOT granted', 1, 'another session waits first');
	$hq->enqueue('prices', 1, 2);
	$hq->query('INSERT INTO outbox VALUES (1)');
	$hq->await($naming->("the open transaction of pid $pid ", "pg_terminate_backend[(]${pid}[)]"), $all, 'the rows name the blocker');
	is($hq->query(qq{SELECT remedy FROM health WHERE remedy ~ 'too slow|terminate_backend[(](?!${pid}[)])'}), '', 'and blame no other');

	$blocker->query(q{PREPARE TRANSACTION 'left'});
	$hq->await($naming->(q{prepared transaction ''left''}, 'ROLLBACK PREPARED'), $all, 'also if it is prepared');
	$blocker->query(q{ROLLBACK PREPARED 'left'});
	$between->wait_result;
	$hq->await('TABLE products', 2, 'the handler then goes on');
	$hq->query(q{SELECT drop_service('sweep')});
	$_->quit for $blocker, $between;
};

$_->add_server(hq => $hq) for $hq, $site;
$hq->add_server(site => $site);
$hq->implement(<<~'SQL');
	SELECT create_domain('retail', 'hq'), create_data_source('site');
	SELECT create_queue('site:dead'), create_queue('site:till', role => 'source', dead_letter => 'dead'), create_queue('sales');
	SELECT create_transfer('up', 'site:till', 'sales');
	SELECT define('queue', 'site:keyed', '{"key": "queue", "backoff": ["1 day"]}');
	SELECT define('cron', 'site:yearly', '{"cron": "0 0 1 1 *", "queue": "keyed"}');
	SQL

subtest 'skipped messages' => sub {
	for my $case ([ 1, 'redrive' ], [ 2, 'redrive_messages' ])
	{
		my ($id, $function) = @$case;
		$hq->query("CREATE INDEX picky ON dbq.sales ((1 / (msg_id - $id)))");
		$site->enqueue('till', $id, $id);
		$site->await(q{SELECT state FROM services WHERE name = 'up'}, 'blocked', 'a transfer is blocked');
		$hq->query(q{SELECT skip('up'); DROP INDEX dbq.picky});

		my $remedy = $hq->query(domain_row('remedy', 'dead', 'dead letters'));
		like($remedy, qr/\ASee why .* All the readers .* At data source site: To give them up/, 'only the purge is for the site');
		is($hq->query(statement($remedy, $function)), 1, "$function works as pasted");
		$hq->await_ids('sales', [ 1 .. $id ], 'and the message arrives');
		$site->query(<<~'SQL') if $id == 1;
			SELECT create_queue('jobs', dead_letter => 'dead'), enqueue('jobs', '0', id => 9);
			SELECT nack('jobs', receipt, retry => false) FROM receive('jobs');
			SQL
	}
	$site->await_ids('dead', [9], "without another queue's dead letter");
};

subtest "a key's head in its backoff" => sub {
	$site->enqueue('keyed', 1, 2);
	$site->query(q{SELECT nack('keyed', receipt) FROM receive('keyed')});
	like($hq->query(q{SELECT problem FROM domain_status() WHERE entity = 'keyed'}), qr/was sent \d\d:\d\d:\d\d ago/, 'has a plain age');
	my $remedy = $hq->query(domain_row('remedy', 'keyed', 'is retrying'));
	unlike($remedy, qr/At data source/, 'and a remedy for the catalog');
	is($hq->query(statement($remedy, 'reschedule')),        1, 'which reschedules it');
	is($site->query(q{SELECT msg_id FROM dequeue('keyed')}), 1, 'for now');
	is($hq->query(q{SELECT cancel('site:keyed', 2), cancel('site:keyed', 2)}), '1|0', 'cancel reaches a site too');
};

subtest 'a full target' => sub {
	my $events = q{SELECT string_agg(action, ' ' ORDER BY at) FROM events WHERE entity = 'transfer %s' AND login IS NULL};
	$hq->query(<<~'SQL');
		SELECT create_queue('wide', role => 'source'), create_queue('narrow', capacity => 1), create_transfer('squeeze', 'wide', 'narrow');
		DO $$ BEGIN
			FOR round IN 1 .. 12 LOOP
				PERFORM enqueue('wide', '0'), enqueue('wide', '0');
				COMMIT;
				FOR taken IN 1 .. 2 LOOP
					PERFORM pg_sleep(0.01), dequeue('narrow', wait => '3 min');
					COMMIT;
				END LOOP;
			END LOOP;
		END $$;
		SQL
	unlike($hq->query(sprintf $events, 'squeeze'), qr/flapping/, 'is no trouble while it keeps making room');

	$hq->query(q{SELECT set_option('queue', 'sales', 'capacity', 2)});
	$site->enqueue('till', 3, 3);
	$hq->await(domain_row('remedy', 'transfer up', 'full'), qr/\AAt data source hq: Make room in queue "sales".*capacity/, 'has its remedy there');
	$site->await(q{SELECT count(*) FROM events WHERE action = 'retrying' AND detail ~ 'full'}, 1, 'and an event once it lasts');
};

subtest "a site's own doing" => sub {
	$site->query(q{SELECT pause('yearly'), pause('up'); SELECT purge('till')});
	is($hq->query(domain_row('problem', 'cron yearly', '')),                        '',       'a pause that holds up nothing is no problem');
	is($hq->query(q{SELECT state FROM domain_status() WHERE entity = 'yearly'}), 'paused', 'but shows in the status');
	like($hq->query(domain_row('remedy', 'transfer up', 'purged')), qr/\AIf they matter.*resume\('site:up'\); .*implement\('\{site\}'\)\.\z/,
		'a loss is cleared from the catalog');
};

done_testing();
