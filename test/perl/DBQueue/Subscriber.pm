# nngcat as a subscriber to all frames at a url.
#
#   my $subscriber = DBQueue::Subscriber->new($url);
#   $subscriber->frames;    # all so far, each as {topic => TEXT, message => DECODED JSON}
#   $subscriber->quit;
package DBQueue::Subscriber;

use strict;
use warnings FATAL => 'all';

use Carp     qw(croak);
use IPC::Run ();
use JSON::PP qw(decode_json);

sub new
{
	my ($class, $url) = @_;
	my $self = bless { output => '', frames => [] }, $class;

	$self->{nngcat} =
	  IPC::Run::start([ qw(nngcat --sub --async --hex --subscribe), '', '--dial', $url ],
		'<', \undef, '>', \$self->{output});
	return $self;
}

sub frames
{
	my ($self) = @_;

	$self->{nngcat}->pump_nb;
	while ($self->{output} =~ s/\A"(.*)"\n//)
	{
		my $frame = pack 'H*', $1 =~ s/\\x//gr;
		my ($topic, $json) = $frame =~ /\A([^\0]*)\0(.*)\z/s or croak "malformed frame: $frame";
		push @{ $self->{frames} }, { topic => $topic, message => decode_json($json) };
	}
	return @{ $self->{frames} };
}

sub quit
{
	my ($self) = @_;
	$self->{nngcat}->kill_kill;
	return;
}

1;
