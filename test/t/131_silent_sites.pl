# domain_health() returns within its wait, whatever fifty sites do, and leaves nothing behind.
# Group: extra
use strict;
use warnings FATAL => 'all';

use DBQueue::Database;
use DBQueue::Proxy;
use DBQueue::Session;
use DBQueue::Test           qw(memory_below new_node process_kilobytes wait_for);
use IO::Handle;
use POSIX                   qw(O_NONBLOCK O_WRONLY mkfifo);
use PostgreSQL::Test::Utils qw(system_or_bail);
use Test::More;
use Time::HiRes qw(time);

my $names = PostgreSQL::Test::Utils::tempdir_short();
my $node  = do {
	system_or_bail(qw(cc -D_GNU_SOURCE -shared -fPIC test/shim/resolver.c -o), "$names/shim.so");
	mkfifo("$names/slow.test", oct 600) or BAIL_OUT("mkfifo: $!");

	# The sanitizers need LD_PRELOAD for themselves.
	local @ENV{qw(LD_PRELOAD RESOLVER_FILES)} = ($ENV{SANITIZE} ? $ENV{LD_PRELOAD} // '' : "$names/shim.so", $names);
	new_node('main', preload => 1, conf => "max_connections = 70\nautovacuum = off\ndbqueue.remote_timeout = '1 d'");
};
my $hq    = DBQueue::Database->at($node, 'postgres');
my $proxy = DBQueue::Proxy->new($node);
my @sites = map { "s$_" } 10 .. 59;
my ($host, $port) = ($node->host, $node->port);

sub lead
{
	my ($to_host, $to_port, @servers) = @_;
	return $hq->query(join '', map { "ALTER SERVER $_ OPTIONS (SET host '$to_host', SET port '$to_port');" } @servers);
}

# Every site has one problem, which shows that it was heard.
my $model = DBQueue::Database->new($node, 'model');
$model->query(q{SELECT create_queue('full', capacity => 1); SELECT enqueue('full', '1')});
$hq->query(
	q{SELECT create_domain('retail', 'hq'), create_queue('full', capacity => 1); SELECT enqueue('full', '1');}
	  . join '', map { <<~"SQL" } @sites);
		CREATE DATABASE $_ TEMPLATE model STRATEGY file_copy;
		CREATE SERVER $_ FOREIGN DATA WRAPPER dbqueue OPTIONS (host '$host', port '$port', dbname '$_');
		CREATE USER MAPPING FOR CURRENT_USER SERVER $_;
		SELECT create_data_source('$_');
		SQL
is($hq->query(q{SELECT count(*) FROM implement() WHERE action = 'join'}), 50, 'fifty sites join');

my $caller = DBQueue::Session->new($node);
my $pid    = $caller->pid;
my $others = q{SELECT count(*) FROM pg_stat_activity WHERE application_name = 'dbqueue'};

# The number of data sources that were heard, and the names of the others.
sub survey
{
	my ($seconds) = @_;
	return <<~"SQL";
		SELECT count(*) FILTER (WHERE entity = 'full'), string_agg(data_source, ' ') FILTER (WHERE entity ~ '^data source')
		FROM dbqueue.domain_health('$seconds s')
		SQL
}

sub descriptors { return scalar(() = glob "/proc/$pid/fd/*"); }
sub sockets     { return scalar grep { (readlink($_) // '') =~ /^(socket|anon_inode)/ } glob "/proc/$pid/fd/*"; }

my $sockets = sockets();
my $began   = time;
is($caller->query(survey(170)), '51|', 'all are heard');

# A loaded machine needs a longer wait to hear fifty sites. Frozen ones make the call take all of it.
my $wait = int(time - $began) + 1;
my $lock = DBQueue::Session->new($node, dbname => 's12');
$lock->query('BEGIN; LOCK dbqueue._run');
lead($proxy->host, $proxy->port, qw(s10 s11 s30), $ENV{SANITIZE} ? 's59' : ());
lead('slow.test', $port, 's59') if !$ENV{SANITIZE};
$proxy->order('freeze');
wait_for(
	sub {
		$wait *= 2;
		note "the wait is $wait s";
		return $caller->query("SET statement_timeout = '$wait s'; " . survey($wait));
	},
	'46|s10 s11 s12 s30 s59',
	'five frozen sites are a row each, and the rest are heard within the wait');
$caller->query('RESET statement_timeout');

# A lookup's thread keeps its socket until the resolver returns.
wait_for(
	sub {
		close $_ for grep { sysopen $_, "$names/slow.test", O_WRONLY | O_NONBLOCK } IO::Handle->new;
		return sockets();
	},
	$sockets,
	'no socket stays open');
$proxy->order('cut');
$hq->await($others, 0, 'and no backend stays at a site, even behind a lock');

# The rest needs only a few sites.
$hq->query(join '', map { "SELECT drop_data_source('$_');" } grep { !/^s1[0-3]$/ } @sites);
lead($host, $port, 's11');
my $waiting = "$others AND wait_event_type = 'Lock'";

my $frozen = DBQueue::Session->new($node, dbname => 's10');
$frozen->query('BEGIN; LOCK dbqueue._run');
$caller->send_query(q{SELECT data_source FROM dbqueue.domain_health('1 h')});
$hq->await($waiting, 2, 'two sites are in mid-query');
$proxy->order('freeze');
$frozen->query('COMMIT');
$hq->query("SELECT pg_cancel_backend($pid)");
like($caller->wait_error, qr/canceling statement due to user request/, 'the call can be cancelled');
is(sockets(), $sockets, 'which closes its sockets');
$hq->await($waiting, 0, 'and ends its work at the site');
$lock->query('COMMIT');

my $problems = q{SELECT string_agg(data_source || ': ' || problem, '; ') FROM dbqueue.domain_health('%s') WHERE entity ~ '^data source'};
my $local    = DBQueue::Session->new($node);
$proxy->order('cut');
$local->query('BEGIN; LOCK dbqueue._run');
wait_for(
	sub { $caller->query(sprintf $problems, '2 s') },
	'hq: it could not be checked: reading its views took too long',
	"a lock in the catalog's own views is one row too");
$caller->send_query(sprintf $problems, '1 h');
$hq->await("SELECT count(*) FROM pg_locks WHERE pid = $pid AND NOT granted", 1, 'while it waits for that');
$hq->query("SELECT pg_cancel_backend($pid)");
like($caller->wait_error, qr/due to user request/, 'a cancel still ends the call');
like($hq->messages(q{SET statement_timeout = 500; SELECT domain_health('1 h')}), qr/statement timeout/, 'as a timeout does');
$local->query('COMMIT');

# Were they asked in turn, the second would not be asked while the first is silent.
my $accepted = $proxy->order('freeze');
lead($proxy->host, $proxy->port, 's11');
$caller->send_query(q{SELECT string_agg(state, ' ') FROM dbqueue.domain_status() WHERE kind = 'data_source'});
wait_for(sub { $proxy->order('count') - $accepted }, 2, 'domain_status also asks all sites at once');
$proxy->order('pass');
is($caller->wait_result, 'up up up up up', 'and hears them');

$hq->query(q{SELECT create_data_source('twin', 's13')});
like($caller->query(sprintf $problems, '3 min'), qr/\Atwin: [^;]*is already "retail:s13"[^;]*\z/, 'two data sources may share a server');
$hq->query(q{SELECT drop_data_source(name) FROM data_sources WHERE NOT is_local AND name <> 's10'});

$proxy->order('refuse');
my $many = q{SELECT count(*) FROM generate_series(1, %d) n, dbqueue.domain_health(n * interval '0 s' + '3 min') WHERE data_source = 's10'};
$caller->query(sprintf $many, 20);
my ($kilobytes, $open) = (process_kilobytes($pid)->{RssAnon}, descriptors());
is($caller->query(sprintf $many, 100), 100, 'a hundred calls fail to connect');
cmp_ok(descriptors(), '<=', $open + 5, 'and leak no descriptors');
memory_below(process_kilobytes($pid)->{RssAnon} - $kilobytes, 2000, 'or memory');
$_->quit for $caller, $lock, $frozen, $local;

# With so few descriptors, the sites take turns.
lead($host, $port, qw(s10 s11 s30 s59));
$hq->query(join '', map { "SELECT create_data_source('$_');" } @sites[ 1 .. 24 ]);
$node->append_conf('postgresql.conf', 'max_files_per_process = 64');
$node->restart;
is($hq->query(survey(170)), '26|', 'more sites than descriptors are all heard');

done_testing();
