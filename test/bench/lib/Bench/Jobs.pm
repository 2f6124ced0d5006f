# A dbqueue queue of jobs: it may keep a history, and its messages may have unique keys.
package Bench::Jobs;

use strict;
use warnings FATAL => 'all';

use parent 'Bench::Queue';

use Bench::Server qw(sql);

# new(DATABASE, NAME, LAYOUT, label => NAME, history => INTERVAL)
sub new
{
	my ($class, $database, $name, $layout, %options) = @_;
	my $self = $class->SUPER::new($database, $name, $layout);
	$self->{label} = $options{label} // $name;
	$self->keep_history($options{history}) if $options{history};
	return $self;
}

sub keep_history
{
	my ($self, $interval) = @_;
	sql($self->{database}, "SELECT dbqueue.set_option('queue', '$self->{name}', 'history', '$interval')");
	$self->{history} = qq{dbq."$self->{name}\$history"};
	return;
}

sub clear
{
	my ($self) = @_;
	sql($self->{database}, 'TRUNCATE ' . join ', ', $self->{table}, $self->{history} // (), 'dbqueue._unique_key');
	return;
}

# In FROM, a call that does not mention i would be made only once.
sub _calls
{
	my ($count, $call) = @_;
	return $count > 1 ? "SELECT count($call) FROM generate_series(1, $count) i;" : "SELECT * FROM $call;";
}

# A script with COUNT calls of dbqueue.enqueue.
sub plain_calls
{
	my ($self, $count) = @_;
	return _calls($count, "dbqueue.enqueue('$self->{name}', :json)");
}

# The same with enqueue_unique, and keys that this run of pgbench has not used. ARGUMENTS follow the body.
sub unique_calls
{
	my ($self, $count, @arguments) = @_;
	my $key = $count > 1 ? q{:key::text || '.' || i} : ':key';
	return join "\n", '\set key :n * :clients + :client_id', '\set n :n + 1',
	  _calls($count, 'dbqueue.enqueue_unique(' . join(', ', "'$self->{name}'", $key, ':json', @arguments) . ')');
}

1;
