# A running "dbqueue console", and requests to it.
package DBQueue::Console;

use strict;
use warnings FATAL => 'all';

use Carp qw(croak);
use HTTP::Tiny;
use IPC::Run ();
use JSON::PP;
use PostgreSQL::Test::Utils ();

my $json = JSON::PP->new->utf8->canonical;

# new(NODE, user => ROLE, token => TOKEN, flags => [FLAGS])
sub new
{
	my ($class, $node, %options) = @_;
	local %ENV = (%ENV, PGHOST => $node->host, PGPORT => $node->port, PGDATABASE => 'postgres');
	local $ENV{PGUSER}                = $options{user}  if $options{user};
	local $ENV{DBQUEUE_CONSOLE_TOKEN} = $options{token} if $options{token};

	my $output  = '';
	my $timer   = IPC::Run::timeout($PostgreSQL::Test::Utils::timeout_default);
	my $process = IPC::Run::start([ qw(dbqueue console), @{ $options{flags} // [] } ], '<', \undef, '>', \$output, $timer);
	$process->pump until $output =~ /\n/;
	$timer->reset;

	my ($address, $port, $token) = $output =~ m{\A(http://127\.0\.0\.1:(\d+)/\?token=(\S+))\n\z}
	  or croak "the console printed: $output";
	return bless { process => $process, address => $address, port => $port, token => $token }, $class;
}

sub address { my ($self) = @_; return $self->{address}; }
sub port    { my ($self) = @_; return $self->{port}; }
sub token   { my ($self) = @_; return $self->{token}; }

# request(METHOD, PATH, {OPTIONS OF HTTP::Tiny}) adds no token. A JSON answer is also in {json}.
sub request
{
	my ($self, $method, $path, $options) = @_;
	my $response = HTTP::Tiny->new(no_proxy => '127.0.0.1')
	  ->request($method, "http://127.0.0.1:$self->{port}$path", $options // {});
	$response->{json} = $json->decode($response->{content})
	  if ($response->{headers}{'content-type'} // '') eq 'application/json';
	return $response;
}

sub get
{
	my ($self, $path, %parameters) = @_;
	my $query = HTTP::Tiny->new->www_form_urlencode({ %parameters, token => $self->{token} });
	return $self->request('GET', "$path?$query");
}

# post('run' or 'preview', FUNCTION => {ARGUMENTS}, ...)
sub post
{
	my ($self, $action, @pairs) = @_;
	my @calls;
	while (my ($function, $arguments) = splice @pairs, 0, 2)
	{
		push @calls, { function => $function, arguments => $arguments };
	}
	return $self->request('POST', "/$self->{token}/api/$action", { content => $json->encode(\@calls) });
}

# with_ticket(ROUTE, TICKET, BODY) returns the JSON answer of a route that takes a ticket.
sub with_ticket
{
	my ($self, $route, $ticket, $body) = @_;
	return $self->request('POST', "/$self->{token}/api/$route?ticket=$ticket", { content => $json->encode($body // {}) })->{json};
}

# Sends the signal, and returns whether the console then ended with status 0.
sub stop
{
	my ($self, $signal) = @_;
	my $process = delete $self->{process};
	$process->signal($signal // 'TERM');
	return $process->finish;
}

sub DESTROY
{
	my ($self) = @_;
	local $? = $?;
	$self->{process}->kill_kill if $self->{process};
	return;
}

1;
