# pg_upgrade, with the library preloaded, keeps everything, and the services carry on by themselves.
use strict;
use warnings FATAL => 'all';

use DBQueue::Estate;
use DBQueue::Test           qw(new_node);
use DBQueue::Versions       qw(oldest_first other_server successor_of);
use File::Copy              qw(copy);
use PostgreSQL::Test::Utils qw(run_log slurp_file);
use Test::More;

my ($older, $newer) = oldest_first(other_server());

# The default for checksums changed in version 18, and pg_upgrade needs the two sides to agree.
my $old = new_node('hq', preload => 1, install_path => $older, init => { extra => ['--data-checksums'] });
my $estate = DBQueue::Estate->new($old, new_node('branch', preload => 1, install_path => $older));
my ($messages, $definitions) = ($estate->messages, $estate->definitions);

# Debian's 15.20 keeps a private option on each column of every table. The pg_upgrade of a release that
# does not know it copies it and then fails, with or without dbqueue.
if (slurp_file("$newer/bin/pg_dump") !~ /pg_attver/)
{
	$old->safe_psql($_, q{UPDATE pg_attribute SET attoptions = NULL WHERE attoptions::text ~ '^{pg_attver=\d+}$'})
	  for qw(postgres shop);
}
$old->stop;

my $new = successor_of($old, $newer);
$new->init(extra => [qw(--encoding=UTF8 --no-locale --data-checksums)]);
$old->append_conf('postgresql.conf', 'log_min_messages = debug1');
copy($old->data_dir . '/postgresql.conf', $new->data_dir) or die "could not copy the settings: $!";

my $logs = $new->data_dir . '/pg_upgrade_output.d/*/log';
ok( run_log(
	[
		"$newer/bin/pg_upgrade", '--no-sync', '--retain', '--socketdir=' . $new->host,
		"--old-bindir=$older/bin", '--old-datadir=' . $old->data_dir, '--old-port=' . $old->port,
		"--new-bindir=$newer/bin", '--new-datadir=' . $new->data_dir, '--new-port=' . $new->port
	]),
	'pg_upgrade passes')
  or die join "\n", map { slurp_file($_) =~ /^(.*\berror:.*(?:\n.*){0,20})/m } glob "$logs/*.log";
$new->start;

my $worker = qr/background worker (?:process )?"dbqueue/;
my ($upgrade_log) = glob "$logs/pg_upgrade_server.log";
unlike(slurp_file($upgrade_log), $worker, 'no worker is started during the upgrade');
like(slurp_file($new->logfile), $worker, 'but one is afterwards');

$estate->move_to($new);
cmp_ok($new->pg_version, '>', $old->pg_version, 'the server is newer');
is($estate->messages,    $messages,    'the messages are whole');
is($estate->definitions, $definitions, 'so are the definitions');
$estate->carries_on;

done_testing();
