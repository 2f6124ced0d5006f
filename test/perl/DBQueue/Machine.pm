# A make-believe Debian machine, for the scripts that choose a PostgreSQL and look for packages.
# Its sudo runs nothing, so no package is ever installed.
#
#   my $machine = DBQueue::Machine->new;
#   $machine->add_postgresql('15.4', qw(server headers));    # with neither, only the client
#   my ($status, $output) = $machine->run(qw(scripts/need-packages build));
package DBQueue::Machine;

use strict;
use warnings FATAL => 'all';

use Carp                    qw(croak);
use File::Basename          qw(dirname);
use File::Path              qw(make_path);
use IPC::Run                ();
use PostgreSQL::Test::Utils qw(run_command slurp_file);

# The copy that the tests run in has no headers, so the original answers for the rest.
my ($real_bindir) = run_command([ $ENV{PG_CONFIG} // 'pg_config', '--bindir' ]);

sub new
{
	my ($class) = @_;
	my $self = bless { root => PostgreSQL::Test::Utils::tempdir() }, $class;

	$self->add_program($_, 'exit 1') for qw(pg_config apt-get);
	$self->add_program(sudo => qq{echo "\$*" >>'$self->{root}/sudo.log'});
	$self->add_file('sudo.log', '');
	$self->offer();
	return $self;
}

# Returns the file's whole path.
sub add_file
{
	my ($self, $name, $text) = @_;
	my $path = "$self->{root}/$name";
	make_path(dirname($path));
	open my $file, '>', $path or croak "$path: $!";
	print {$file} $text;
	close $file or croak "$path: $!";
	chmod 0755, $path;
	return $path;
}

sub add_program
{
	my ($self, $name, $script) = @_;
	return $self->add_file("bin/$name", "#!/bin/sh\n$script\n");
}

# The packages that apt's lists have.
sub offer
{
	my ($self, @packages) = @_;
	my $list = $self->add_file('offered', join '', map { "$_\n" } @packages);
	$self->add_program('apt-cache', qq{grep -q -- "\$2" '$list' && echo '  Candidate: 1.0'});
	return;
}

# Returns its pg_config. As on Debian, every installation has PGXS, and the pg_config in PATH
# answers for the last one added. With the part "own", it is outside Debian's directory.
sub add_postgresql
{
	my ($self, $version, @parts) = @_;
	my %has  = map { $_ => 1 } @parts;
	my $home = ($has{own} ? 'own/' : 'postgresql/') . ($version =~ s/\D.*//r);

	$self->add_file("$home/bin/$_",             '') for $has{server} ? qw(postgres initdb) : ();
	$self->add_file("$home/include/postgres.h", '') if $has{headers};
	my $script = <<~"SH";
		case \$1 in
			--version) echo 'PostgreSQL $version' ;;
			--bindir) echo '$self->{root}/$home/bin' ;;
			--includedir-server) echo '$self->{root}/$home/include' ;;
			*) exec '$real_bindir/pg_config' "\$@" ;;
		esac
		SH
	$self->add_program(pg_config => $script);
	return $self->add_file("$home/bin/pg_config", "#!/bin/sh\n$script");
}

# Returns the exit status, and all that the command printed.
sub run
{
	my ($self, @command) = @_;
	local %ENV = (
		%ENV,
		PATH                      => "$self->{root}/bin:$ENV{PATH}",
		DBQUEUE_DEBIAN_POSTGRESQL => "$self->{root}/postgresql");
	delete @ENV{qw(PG_CONFIG MAKEFLAGS MAKELEVEL)};
	IPC::Run::run(\@command, '<', \undef, '>&', \my $output);
	return ($? >> 8, $output);
}

# The packages that the scripts have tried to install.
sub requested
{
	my ($self) = @_;
	return join ' ', slurp_file("$self->{root}/sudo.log") =~ /apt-install (.*)/g;
}

1;
