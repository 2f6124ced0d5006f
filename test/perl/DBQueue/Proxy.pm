# An unreliable network in front of a server. It has a host and a port, as a node does. Given the
# path of a Unix socket in place of a node, it stands in front of that, and listens on its own `path`.
#
#   my $proxy = DBQueue::Proxy->new($node);
#   $proxy->order('freeze');    # returns how many connections it has accepted so far
#
#   pass     relay everything; it starts so
#   trickle  relay about a megabyte a second
#   mute     relay to the server, and hold back its replies
#   freeze   relay nothing, also on new connections
#   strand   relay only on new connections; the others go on at the next order
#   refuse   close every connection, also new ones
#   cut      close every connection, and then pass
#   count    change nothing
package DBQueue::Proxy;

use strict;
use warnings FATAL => 'all';

use Carp       qw(croak);
use File::Temp qw(tempdir);
use IO::Select;
use IO::Socket::UNIX;
use IPC::Open2  qw(open2);
use Time::HiRes qw(sleep);

my $CHUNK_BYTES = 65_536;
my $PORT        = 5432;

sub new
{
	my ($class, $node) = @_;
	my $self = bless { host => tempdir(DIR => '/tmp', CLEANUP => 1) }, $class;

	$self->{pid} = open2($self->{answers}, $self->{orders}, $^X, __FILE__, $self->path,
		ref $node ? $node->host . '/.s.PGSQL.' . $node->port : $node);
	$self->order('pass');
	return $self;
}

sub host
{
	my ($self) = @_;
	return $self->{host};
}

sub port
{
	return $PORT;
}

sub path
{
	my ($self) = @_;
	return "$self->{host}/.s.PGSQL.$PORT";
}

sub order
{
	my ($self, $order) = @_;
	syswrite $self->{orders}, "$order\n";
	return 0 + (readline $self->{answers} // croak 'the proxy has ended');
}

# The rest runs in the proxy's own process, which ends with its input.
#
# A flow is one direction of a connection: {from, to, bytes, is_reply, is_stranded}.
my ($mode, $accepted, @flows) = ('pass', 0);

sub _accept
{
	my ($listener, $server_path) = @_;
	my $client = $listener->accept or return;
	$accepted++;
	return if $mode eq 'refuse';
	my $server = IO::Socket::UNIX->new(Peer => $server_path) or return;

	$_->blocking(0) for $client, $server;
	push @flows, { from => $client, to => $server, bytes => '' },
	  { from => $server, to => $client, bytes => '', is_reply => 1 };
	return;
}

sub _obey
{
	sysread(STDIN, my $order, 100) or exit;
	chomp $order;
	if ($order ne 'count')
	{
		@flows = () if $order eq 'cut' || $order eq 'refuse';
		$_->{is_stranded} = $order eq 'strand' for @flows;
		$mode = $order;
	}
	syswrite STDOUT, "$accepted\n";
	return;
}

sub _relay
{
	my ($flow) = @_;
	my $received;
	my $moved =
	  length $flow->{bytes}
	  ? syswrite($flow->{to}, $flow->{bytes})
	  : sysread($flow->{from}, $received, $CHUNK_BYTES);

	if (!$moved && (defined $moved || !$!{EAGAIN}))
	{
		@flows = grep { $_ != $flow && $_->{from} != $flow->{to} } @flows;
		return;
	}
	$flow->{bytes} = $received // substr $flow->{bytes}, $moved // 0;
	sleep length($received) / 1e6 if $mode eq 'trickle' && defined $received;
	return;
}

sub _serve
{
	my ($path, $server_path) = @_;
	my $listener = IO::Socket::UNIX->new(Local => $path, Listen => 100) or croak "$path: $!";
	local $SIG{PIPE} = 'IGNORE';

	while (1)
	{
		my @moving =
		  grep { $mode ne 'freeze' && !$_->{is_stranded} && !($mode eq 'mute' && $_->{is_reply}) } @flows;
		my ($readable, $writable) = IO::Select->select(
			IO::Select->new(\*STDIN, $listener, map { $_->{from} } grep { !length $_->{bytes} } @moving),
			IO::Select->new(map { $_->{to} } grep { length $_->{bytes} } @moving));
		my %can_read  = map { fileno($_) => 1 } @$readable;
		my %can_write = map { fileno($_) => 1 } @$writable;

		_relay($_)
		  for grep { length $_->{bytes} ? $can_write{ fileno $_->{to} } : $can_read{ fileno $_->{from} } }
		  @moving;
		_accept($listener, $server_path) if $can_read{ fileno $listener };
		_obey()                          if $can_read{ fileno STDIN };
	}
	return;
}

_serve(@ARGV) if !caller;

1;
