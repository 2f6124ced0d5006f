# Running dbqueue work with a shell script as its command.
#
#   my $worker = work([qw(--queue jobs)], gated('a'), secret => $secret);
#   wait_until_started($worker, 1, 'the command runs');
#   open_gate('a');
package DBQueue::Work;

use strict;
use warnings FATAL => 'all';

use DBQueue::Command;
use DBQueue::Test           qw(wait_for);
use Exporter                qw(import);
use PostgreSQL::Test::Utils qw(append_to_file);

our @EXPORT_OK = qw(gate gated open_gate script_file wait_until_started work);

my $directory = PostgreSQL::Test::Utils::tempdir_short();

sub work
{
	my ($arguments, $script, @options) = @_;
	return DBQueue::Command->start([ 'work', @$arguments, qw(-- sh -c), $script ], @options);
}

# A script that waits until its gate is opened, or the test has ended.
sub gate
{
	my ($name) = @_;
	return "while [ -d $directory ] && [ ! -e $directory/$name ]; do sleep 0.05; done";
}

# A script that prints its message first.
sub gated { my ($name) = @_; return 'cat; ' . gate($name); }

sub open_gate { my ($name) = @_; append_to_file("$directory/$name", ''); return; }

# Writes an executable file, and returns its path.
sub script_file
{
	my ($name, $text) = @_;
	append_to_file("$directory/$name", $text);
	chmod 0755, "$directory/$name";
	return "$directory/$name";
}

# Waits until the worker's commands have printed that many messages.
sub wait_until_started
{
	my ($worker, $count, $name) = @_;
	local $Test::Builder::Level = $Test::Builder::Level + 1;
	return wait_for(sub { scalar(() = $worker->out =~ /"receipt"/g) }, $count, $name);
}

1;
