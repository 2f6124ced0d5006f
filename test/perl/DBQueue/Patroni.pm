# Two servers under Patroni, with a Raft controller as its store, all on loopback.
#
#   my $cluster = DBQueue::Patroni->new('source');    # returns at once
#   $cluster->wait_until_ready;                       # a leader, and a synchronous standby
#   $cluster->sql('SELECT 1');                        # on whichever is the primary
#   $cluster->switch_over;
#   $cluster->hosts, $cluster->ports, $cluster->connstr
#
# Its processes end with the test.
# Needs: patroni
package DBQueue::Patroni;

use strict;
use warnings FATAL => 'all';

use Carp          qw(croak);
use DBQueue::Test qw(wait_for);
use HTTP::Tiny;
use IPC::Run ();
use JSON::PP qw(decode_json encode_json);
use PostgreSQL::Test::Cluster;
use PostgreSQL::Test::Utils qw(append_to_file run_command);

my $HOST = '127.0.0.1';

# The first version of Patroni for each of PostgreSQL.
my %FIRST_PATRONI = (15 => v2.1.5, 16 => v3.0.3, 17 => v3.3.1, 18 => v4.1.0);

# No lease runs out on a busy machine, so that the only change of leader is the one asked for.
my %CLUSTER_SETTINGS = (
	loop_wait               => 1,
	ttl                     => 600,
	retry_timeout           => 60,
	synchronous_mode        => JSON::PP::true,
	synchronous_mode_strict => JSON::PP::true,
	postgresql              => {
		parameters => {
			shared_preload_libraries => 'dbqueue',
			shared_buffers           => '32MB',
			fsync                    => 'off',
		}
	});

my @processes;

# Why the installed Patroni cannot run this PostgreSQL, or nothing.
sub obstacle
{
	my ($major)   = (run_command([qw(postgres --version)]))[0] =~ /(\d+)/;
	my ($patroni) = (run_command([qw(patroni --version)]))[0]  =~ /([\d.]+)/
	  or croak 'patroni does not run';
	return if pack('W*', split /\./, $patroni) ge $FIRST_PATRONI{$major};
	return "Patroni $patroni does not support PostgreSQL $major";
}

sub _free_address
{
	return "$HOST:" . PostgreSQL::Test::Cluster::get_free_port();
}

# JSON is also YAML.
sub _launch
{
	my ($self, $program, $name, $settings) = @_;
	my $file = "$self->{directory}/$name.yml";
	my $log  = $PostgreSQL::Test::Utils::test_logfile =~ s/regress_log_([^\/]+)$/$1_$name.log/r;

	append_to_file($file, encode_json($settings));
	delete local @ENV{ grep { /^(?:PATRONI_|PG[A-Z])/ } keys %ENV };
	push @processes, IPC::Run::start([ $program, $file ], '<', '/dev/null', '>', $log, '2>&1');
	return;
}

sub _launch_member
{
	my ($self, $name, $store) = @_;
	my ($api, $server) = (_free_address(), _free_address());

	$self->{members}{$name} = { api => $api, port => $server =~ s/.*://r };
	$self->_launch(
		'patroni', $name,
		{
			scope     => $self->{scope},
			name      => $name,
			raft      => { partner_addrs => [$store] },
			restapi   => { listen => $api, connect_address => $api },
			watchdog  => { mode => 'off' },
			bootstrap => {
				dcs    => \%CLUSTER_SETTINGS,
				initdb => [ 'no-sync', 'no-locale', { encoding => 'UTF8' }, { auth => 'trust' } ],
			},
			postgresql => {
				listen          => $server,
				connect_address => $server,
				data_dir        => "$self->{directory}/$name",
				pgpass          => "$self->{directory}/$name.pgpass",
				basebackup      => [ 'no-sync', { checkpoint => 'fast' } ],
				parameters      => { unix_socket_directories => $self->{directory} },
				authentication  => { map { $_ => { username => 'postgres' } } qw(superuser replication) },
			},
		});
	return;
}

sub new
{
	my ($class, $scope) = @_;
	my $self  = bless { scope => $scope, directory => PostgreSQL::Test::Utils::tempdir_short() }, $class;
	my $store = _free_address();

	$self->_launch('patroni_raft_controller', "${scope}_store",
		{ raft => { self_addr => $store, data_dir => "$self->{directory}/store" } });
	$self->_launch_member("${scope}_$_", $store) for 1, 2;
	return $self;
}

sub hosts
{
	return "$HOST,$HOST";
}

sub ports
{
	my ($self) = @_;
	return join ',', map { $self->{members}{$_}{port} } sort keys %{ $self->{members} };
}

sub connstr
{
	my ($self) = @_;
	return sprintf 'host=%s port=%s user=postgres dbname=postgres target_session_attrs=read-write',
	  $self->hosts, $self->ports;
}

sub sql
{
	my ($self, $sql) = @_;
	my @psql = (qw(psql --no-psqlrc --no-align --tuples-only --quiet --set=ON_ERROR_STOP=1), $self->connstr);
	my ($rows, $error);

	IPC::Run::run(\@psql, \$sql, \$rows, \$error) or croak "$error\nwhile running: $sql";
	chomp $rows;
	return $rows;
}

sub _request
{
	my ($self, $method, $path, @options) = @_;
	my $http = HTTP::Tiny->new(map { $_ => undef } qw(proxy http_proxy https_proxy));
	my $api  = $self->{members}{"$self->{scope}_1"}{api};
	return $http->request($method, "http://$api/$path", @options);
}

# The name of the running member in each role.
sub roles
{
	my ($self) = @_;
	my $members = decode_json($self->_request(GET => 'cluster')->{content})->{members};
	return { map { $_->{role} => $_->{name} } grep { ($_->{state} // '') =~ /^(?:running|streaming)$/ } @$members };
}

sub wait_until_ready
{
	my ($self, $leader) = @_;
	my $name = $leader // qr/\w+/;

	return wait_for(
		sub { join ' ', %{ $self->roles }{qw(leader sync_standby)} },
		qr/^leader $name sync_standby \w/,
		"$self->{scope} has @{[ $leader // 'a server' ]} as its leader, and a synchronous standby");
}

# Patroni may stop waiting for the outcome, so only the roles tell it.
sub switch_over
{
	my ($self) = @_;
	my ($old, $new) = @{ $self->roles }{qw(leader sync_standby)};
	my $reply =
	  $self->_request(POST => 'switchover', { content => encode_json({ leader => $old, candidate => $new }) });

	croak "Patroni refuses: $reply->{content}" if $reply->{status} =~ /^4/;
	return $self->wait_until_ready($new);
}

# Members need their store to shut down, so it goes last.
END
{
	local $? = $?;
	$_->kill_kill(grace => 30) for reverse @processes;
}

1;
