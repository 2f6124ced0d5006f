# Tools that rewrite a site's tables while it is in use.
package Torture::Maintenance;

use strict;
use warnings FATAL => 'all';

use DBQueue::Test qw(wait_for);
use IPC::Run      ();

# The tool may wait for a prepared transaction, which ends only while the clients are looked after.
sub _run
{
	my ($site, $program, @options) = @_;
	my @server  = ('--host', $site->node->host, '--port', $site->node->port, qw(--dbname postgres));
	my $process = IPC::Run::start([ $program, @options, @server ], '>&', \my $output);

	wait_for(sub { $site->keep_busy; $process->pump_nb; $process->pumpable ? 'running' : 'over' },
		'over', $site->name . ": $program @options");
	$process->finish;
	return $output // '';
}

sub _some_queue
{
	my ($site, $choice) = @_;
	my @queues = split /\n/,
	  $site->query(q{SELECT oid::regclass FROM pg_class WHERE relnamespace = 'dbq'::regnamespace AND relkind = 'r' ORDER BY 1});
	return $queues[ $choice % @queues ];
}

# These are true if the tool did its work.

sub vacuum_full
{
	my ($site, $choice) = @_;
	local $ENV{PGOPTIONS} = '-c lock_timeout=500ms';
	return _run($site, qw(vacuumdb --full --quiet --table), _some_queue($site, $choice)) eq '';
}

# Whether the queue itself is refused or repacked, the books must agree afterwards.
sub repack
{
	my ($site, $choice) = @_;
	my @repack = qw(pg_repack --no-kill-backend --wait-timeout=1);
	my $queue  = _some_queue($site, $choice);

	return 0 if !$site->query(q{SELECT 1 FROM pg_available_extensions WHERE name = 'pg_repack'});
	$site->query('SET client_min_messages = warning; CREATE EXTENSION IF NOT EXISTS pg_repack');
	_run($site, @repack, '--table', $queue);
	my $output = _run($site, @repack, '--table', $queue, '--only-indexes') . _run($site, @repack, qw(--table polled));
	return $output !~ /ERROR|WARNING/;
}

1;
