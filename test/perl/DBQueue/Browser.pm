# Headless Chromium, driven through ChromeDriver. Elements are named by XPath.
# Needs: browser
package DBQueue::Browser;

use strict;
use warnings FATAL => 'all';

use Carp qw(croak);
use HTTP::Tiny;
use IPC::Run ();
use JSON::PP;
use PostgreSQL::Test::Cluster;
use PostgreSQL::Test::Utils ();
use Time::HiRes qw(sleep time);

my $json    = JSON::PP->new->utf8;
my $timeout = $PostgreSQL::Test::Utils::timeout_default;
my @open;

# The pages are live, so an element may be absent or replaced for a moment.
sub patiently
{
	my ($action) = @_;
	my $deadline = time + $timeout;
	my $result;
	until (eval { $result = $action->(); 1 })
	{
		croak $@ if time > $deadline;
		sleep 0.05;
	}
	return $result;
}

sub new
{
	my ($class) = @_;
	my $port = PostgreSQL::Test::Cluster::get_free_port();
	local $ENV{HOME} = PostgreSQL::Test::Utils::tempdir_short();
	local $ENV{TMPDIR} = $ENV{HOME};
	my $self = bless {
		driver => IPC::Run::start([ 'chromedriver', "--port=$port" ], '<', \undef),
		http   => HTTP::Tiny->new(no_proxy => '127.0.0.1', timeout => $timeout),
		url    => "http://127.0.0.1:$port"
	}, $class;
	push @open, $self;
	patiently(sub { $self->command('GET', '/status') });

	my @flags = qw(--headless --disable-gpu --disable-quic --disable-dev-shm-usage --no-first-run
	  --disable-background-networking --disable-component-update --disable-sync --no-proxy-server);
	push @flags, '--window-size=1280,1000', '--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1';

	# Chromium's sandbox does not start for root, who runs the tests as "nobody", in a container.
	push @flags, '--no-sandbox' if $> == 0 || getpwuid($>) eq 'nobody';
	my $wishes = { 'goog:chromeOptions' => { args => \@flags }, 'goog:loggingPrefs' => { browser => 'ALL' } };
	my $session = $self->command('POST', '/session', { capabilities => { alwaysMatch => $wishes } });
	$self->{url} .= "/session/$session->{sessionId}";
	return $self;
}

sub command
{
	my ($self, $method, $path, $body) = @_;
	my $response = $self->{http}
	  ->request($method, $self->{url} . $path, $body ? { content => $json->encode($body) } : {});
	croak "$method $path: " . substr($response->{content}, 0, 400) if !$response->{success};
	return $json->decode($response->{content})->{value};
}

sub on_element
{
	my ($self, $xpath, $method, $action, $body) = @_;
	my ($id) = values %{ $self->command('POST', '/element', { using => 'xpath', value => $xpath }) };
	return $self->command($method, "/element/$id/$action", $body);
}

sub visit
{
	my ($self, $url) = @_;
	return $self->command('POST', '/url', { url => $url });
}

sub click
{
	my ($self, $xpath) = @_;
	return patiently(sub { $self->on_element($xpath, 'POST', 'click', {}) });
}

# Replaces what the control holds.
sub type
{
	my ($self, $xpath, $text) = @_;
	patiently(sub { $self->on_element($xpath, 'POST', 'clear', {}) });
	return $self->on_element($xpath, 'POST', 'value', { text => "$text" });
}

# Dies if there is no such element.
sub text
{
	my ($self, $xpath) = @_;
	return $self->on_element($xpath, 'GET', 'text');
}

sub evaluate
{
	my ($self, $expression) = @_;
	return $self->command('POST', '/execute/sync', { script => "return $expression", args => [] });
}

# Uncaught exceptions, and what the content security policy has stopped.
sub script_errors
{
	my ($self) = @_;
	return map { $_->{message} }
	  grep { $_->{level} eq 'SEVERE' && $_->{source} ne 'network' }
	  @{ $self->command('POST', '/se/log', { type => 'browser' }) };
}

END
{
	local $? = $?;
	for my $browser (@open)
	{
		$browser->{http}->delete($browser->{url});
		$browser->{driver}->kill_kill;
	}
}

1;
