# A REQ client that speaks the wire protocol itself, over ipc or tcp.
#
#   my $client = DBQueue::Client->new($url, listener => 'a', secret => $secret);
#   $client->ask(op => 'fetch', max => 10);     # the decoded reply; dies if the connection ends
#   $client->send_request(op => 'fetch');       # or send_bytes(BYTES); returns at once
#   $client->reply;                             # the next reply, or undef if the connection ends
#   $client->has_reply(SECONDS);
#   $client->takes_more;                        # is there room to send without waiting?
#   $client->hang_up;
#
# new waits until the url is served; try_new returns undef instead. Their other arguments go into
# every request.
package DBQueue::Client;

use strict;
use warnings FATAL => 'all';

use Carp qw(croak);
use IO::Select;
use IO::Socket::INET;
use IO::Socket::UNIX;
use JSON::PP                qw(decode_json encode_json);
use PostgreSQL::Test::Utils ();
use Socket                  qw(MSG_NOSIGNAL);
use Time::HiRes             qw(sleep time);

my ($REQ, $REP) = map { pack 'a4nn', "\0SP\0", $_, 0 } 0x30, 0x31;

sub try_new
{
	my ($class, $url, %members) = @_;
	my ($scheme, $address) = split m{://}, $url;
	my $socket =
	  $scheme eq 'ipc' ? IO::Socket::UNIX->new(Peer => $address) : IO::Socket::INET->new($address);
	return if !$socket;

	my $self =
	  bless { socket => $socket, members => \%members, id => 0, prefix => $scheme eq 'ipc' ? "\1" : '' },
	  $class;
	$self->write_raw($REQ);
	return ($self->_read(length $REP) // '') eq $REP ? $self : undef;
}

sub new
{
	my ($class, $url, %members) = @_;
	my $deadline = time + $PostgreSQL::Test::Utils::timeout_default;

	while (time < $deadline)
	{
		my $self = $class->try_new($url, %members);
		return $self if $self;
		sleep 0.01;
	}
	croak "nobody listens on $url";
}

# This and the two that send are false if the connection has ended.
sub write_raw
{
	my ($self, $bytes) = @_;
	while (length $bytes)
	{
		my $sent = send($self->{socket}, $bytes, MSG_NOSIGNAL) or return 0;
		substr $bytes, 0, $sent, '';
	}
	return 1;
}

sub _read
{
	my ($self, $length) = @_;
	my $bytes = '';

	while (length $bytes < $length)
	{
		$self->has_reply($PostgreSQL::Test::Utils::timeout_default) or croak 'timed out reading';
		sysread($self->{socket}, $bytes, $length - length $bytes, length $bytes) or return;
	}
	return $bytes;
}

sub send_bytes
{
	my ($self, $bytes) = @_;
	return $self->write_raw(
		$self->{prefix} . pack('Q>N', 4 + length $bytes, 0x8000_0000 | ++$self->{id}) . $bytes);
}

sub send_request
{
	my ($self, %members) = @_;
	return $self->send_bytes(encode_json({ %{ $self->{members} }, %members }));
}

sub has_reply
{
	my ($self, $seconds) = @_;
	my @ready = IO::Select->new($self->{socket})->can_read($seconds // 0);
	return scalar @ready;
}

sub takes_more
{
	my ($self) = @_;
	my @ready = IO::Select->new($self->{socket})->can_write(0);
	return scalar @ready;
}

sub reply_bytes
{
	my ($self) = @_;
	my $header = $self->_read(8 + length $self->{prefix}) // return;
	my $frame  = $self->_read(unpack 'Q>', substr $header, -8) // return;
	return substr $frame, 4;
}

sub reply
{
	my ($self) = @_;
	my $bytes = $self->reply_bytes;
	return defined $bytes ? decode_json($bytes) : undef;
}

sub ask
{
	my ($self, %members) = @_;
	$self->send_request(%members);
	return $self->reply // croak 'the connection ended';
}

sub hang_up
{
	my ($self) = @_;
	close $self->{socket};
	return;
}

1;
