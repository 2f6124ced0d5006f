# Each trouble of docs/troubles.md, in each kind of entity that the page names for it: health has the row that the page
# quotes, the remedy works as pasted, the row goes, and the message arrives. All the cases run side by side.
# Group: extra
use strict;
use warnings FATAL => 'all';

use Carp qw(croak);
use DBQueue::Client;
use DBQueue::Session;
use DBQueue::Sites    qw(reach);
use DBQueue::Test     qw(new_node wait_for);
use DBQueue::Troubles qw(kinds troubles);
use JSON::PP          qw(decode_json);
use List::Util        qw(any first max uniq);
use PostgreSQL::Test::Utils qw(append_to_file slurp_file);
use Test::More;

my %KINDS    = kinds();
my %TROUBLES = troubles();
my %GROUPS   = (
	'any target queue' => [ 'queue', 'keyed queue', 'limited queue' ],
	'any queue'        => [ grep { /queue/ } sort keys %KINDS ],
	'any transfer'     => [ grep { /transfer/ } sort keys %KINDS ],
	'any service'      => [ grep { !/queue|capture/ } sort keys %KINDS ]);

my $node = new_node('main', preload => 1, conf => <<~'CONF');
	dbqueue.health_max_age = 1
	max_locks_per_transaction = 256
	max_worker_processes = 32
	CONF
my $sockets = PostgreSQL::Test::Utils::tempdir_short();
my (@cases, %sessions, @workers);

sub read_page
{
	for my $line (split /\n/, slurp_file('docs/troubles.md'))
	{
		my ($trouble, $kinds, $says, $marks) = $line =~ /^\| (.+) \| (.+) \| `(.+)`((?:, \w+)*) \| .+ \|$/ or next;

		$trouble =~ s/\[(.*?)\]\(.*?\)/$1/g;
		for my $kind (map { @{ $GROUPS{$_} // [$_] } } split /, /, $kinds)
		{
			my %how = %{ $TROUBLES{$trouble} // croak "no case for: $trouble" };

			$_ = $_->{$kind} // $_->{others} for grep { ref eq 'HASH' } values %how;
			push @cases,
			  {
				%{ $KINDS{$kind} // croak "no kind: $kind" },
				how      => \%how,
				name     => 'c' . @cases,
				title    => "$trouble ($kind)",
				trouble  => $trouble,
				database => $how{in_copy} ? 'copy' : 'shop',
				says     => join('.*', map { quotemeta } split /\s*\xE2\x80\xA6\s*/, $says),
				severity => $marks =~ /error/ ? 'error' : 'warning',
				is_later => scalar $marks =~ /later/
			  };
		}
	}
	return;
}

# The sessions of a database are told apart by their purpose.
sub session
{
	my ($database, $purpose) = @_;
	return $sessions{$database}{ $purpose // '' } //= DBQueue::Session->new($node, dbname => $database);
}

sub expand
{
	my ($case, $sql) = @_;
	my %words = (
		SERVICE => $case->{service},
		WANTED  => $case->{feed} =~ s/BODY/wanted/r,
		OTHER   => $case->{feed} =~ s/BODY/other/r,
		QTM     => q{'} . ($case->{how}{qtm} // 'default') . q{'},
		QUEUE   => $case->{out} =~ /sink|site/ ? '@_in' : '@',
		SOCKETS => $sockets);

	$sql =~ s/\b($_)\b/$words{$1}/g for 'SERVICE', 'WANTED|OTHER|QTM|QUEUE|SOCKETS';
	return $sql =~ s/@/$case->{name}/gr;
}

sub query
{
	my ($case, $sql, $database) = @_;
	return session($database // $case->{database})->query(expand($case, $sql));
}

# Undefined while its service does not listen.
sub client
{
	my ($case, %who) = @_;
	my ($url, $secret) = split /\|/, query($case, q{SELECT options ->> 'url', secret FROM secrets JOIN service_options USING (name)
		WHERE name = '@'});
	return scalar DBQueue::Client->try_new($url, %who, secret => $secret);
}

my %STEPS = (
	target => sub { query(@_, $_[0]{out} eq 'site' ? 'site' : undef) },
	await  => sub {
		my ($case, $condition) = @_;
		wait_for(sub { query($case, "SELECT $condition") }, 't', "$case->{title}: a step is done");
	},

	# In a transaction that stays open. The cases of one trouble share it.
	hold => sub {
		my ($case, $sql) = @_;
		my $is_new = !$sessions{shop}{ $case->{trouble} };
		session('shop', $case->{trouble})->query(($is_new ? 'SET application_name = holder; BEGIN;' : '') . expand($case, $sql));
	},

	# A statement that has to wait.
	stall         => sub { session('shop', $_[0]{name})->send_query(expand(@_)) },
	await_stalled => sub { session('shop', $_[0]{name})->wait_result },
	file          => sub {
		my $file = expand($_[0], 'SOCKETS/@.taken');
		$_[1] eq 'make' ? append_to_file($file, '') : unlink $file;
	},

	# A worker takes the message, does that with it, and stays connected.
	worker => sub {
		my ($case, $operation) = @_;
		my $worker;
		wait_for(sub { defined($worker = client($case, worker => 'first')) }, 1, "$case->{title}: a worker connects");
		my ($message) = @{ $worker->ask(op => 'take', wait_ms => 60_000)->{messages} };
		$worker->ask(op => $operation, receipts => [ $message->{receipt} ]);
		push @workers, $worker;
	});

# The cases go in step, so that each change to the catalog restarts few services, and their waits overlap.
sub take_steps
{
	my ($list) = @_;
	for my $place (0 .. max(map { $#{ $_->{how}{$list} // [] } } @cases))
	{
		my @due = grep { ($_->{how}{$list} // [])->[$place] } @cases;

		query($_, "BEGIN; $_->{how}{$list}[$place]; COMMIT") for grep { !ref $_->{how}{$list}[$place] } @due;
		for my $case (grep { ref $_->{how}{$list}[$place] } @due)
		{
			my ($how, @arguments) = @{ $case->{how}{$list}[$place] };
			$STEPS{$how}->($case, @arguments);
		}
	}
	return;
}

sub ask_socket
{
	my ($case, $role, $take, $settle) = @_;
	my $client   = client($case, $role => 'client') // return '';
	my @messages = @{ $client->ask(%$take)->{messages} };

	$client->ask($settle->($_)) for @messages;
	return join ' ', map { $_->{body} } @messages;
}

# Each takes what has come out, and returns its text.
my %READERS = (
	queue        => sub { query(@_, q{SELECT body FROM dequeue('@', 100)}) },
	sink         => sub { query(@_, q{SELECT body FROM dequeue('@_in', 100)}) },
	site         => sub { query(@_, q{SELECT body FROM dequeue('@_in', 100)}, 'site') },
	subscription => sub { query(@_, q{SELECT body FROM consume('@')}) },
	table        => sub { query(@_, q{SELECT body FROM handled WHERE name = '@'}) },
	socket       => sub { query(@_, q{SELECT 'wanted' FROM services WHERE name = '@' AND delivered = 1}) },
	listener     => sub { ask_socket(@_, listener => { op => 'fetch' }, sub { (op => 'confirm', upto => $_[0]{msg_no}) }) },
	worker => sub { ask_socket(@_, worker => { op => 'take' }, sub { (op => 'done', receipts => [ $_[0]{receipt} ]) }) });

sub health
{
	my ($settings) = @_;
	my $sql = q{SELECT coalesce(jsonb_agg(h), '[]') FROM health h};
	return { map { $_ => decode_json(session($_)->query("BEGIN; @{[ $settings // '' ]}; $sql; COMMIT")) } qw(shop copy) };
}

sub all_rows
{
	my $health = health();
	return join "\n", map { "$_->{entity}: $_->{problem}" } map { @$_ } values %$health;
}

sub rows_of
{
	my ($case, $health) = @_;
	my $entity = expand($case, $case->{how}{row} // $case->{entity});
	return grep { $_->{entity} eq $entity } @{ $health->{ $case->{database} } };
}

sub row_of
{
	my ($case, $health) = @_;
	return first { $_->{problem} =~ /$case->{says}/s } rows_of($case, $health);
}

# Waits until one reading of health passes the check for every case, and returns that reading.
sub await_all
{
	my ($check, $name) = @_;
	my $health;
	wait_for(
		sub {
			$health = health();
			join "\n", map { join '; ', "$_->{name} $_->{title}", map { $_->{problem} } rows_of($_, $health) }
			  grep { !$check->($_, $health) } @cases;
		},
		'', $name);
	return $health;
}

sub paste
{
	my ($case, $remedy) = @_;
	my $wanted     = $case->{how}{paste} // qr//;
	my @statements = $remedy =~ /(?:^|[Rr]un |with )((?:SELECT|ALTER|CREATE|GRANT|COMMIT|ROLLBACK) .*?)(?:\.(?= [A-Z])|\.?\z)/g;

	return if !$wanted;
	my $statement = first { /(?:$wanted)/ } @statements;
	if (!defined $statement)
	{
		ok($case->{how}{by_hand} || $case->{how}{reader}, "$case->{title}: needs no statement");
		return;
	}
	is(session($case->{database}, 'operator')->query_error("SET search_path = ''; $statement"), '', "$case->{title}: $statement");
	return;
}

sub make_database
{
	my ($database, @own) = @_;

	$node->safe_psql('postgres', "CREATE DATABASE $database");
	$node->safe_psql($database, <<~'SQL');
		CREATE EXTENSION dbqueue;
		CREATE TABLE secrets (name text, secret text);
		CREATE TABLE faults (name text, how text);
		CREATE TABLE handled (name text, body jsonb);
		CREATE FUNCTION misbehave(culprit text) RETURNS void LANGUAGE sql AS $$
			SELECT pg_sleep(3600 / (how = 'hangs')::int) FROM public.faults WHERE name = culprit $$;
		CREATE FUNCTION handle(name text, m dbqueue.message) RETURNS void LANGUAGE sql AS $$
			SELECT public.misbehave(name); INSERT INTO public.handled VALUES (name, m.body) $$;
		CREATE FUNCTION hang() RETURNS trigger LANGUAGE plpgsql AS $$
			BEGIN PERFORM public.misbehave(TG_TABLE_NAME); RETURN NULL; END $$;
		SQL
	reach($node, 'site', $node, dbname => 'site', at => $database);
	session('site')->query(join ';', 'BEGIN', (map { expand($_, $_->{site} // '') } @own), 'COMMIT');
	session($database)->query(
		join ';', 'BEGIN',
		q{CREATE USER MAPPING FOR stranger SERVER site OPTIONS (user 'no_such_role')},
		(map { "SELECT create_qtm('$_')" } uniq grep { defined } map { $_->{how}{qtm} } @own),
		(map { expand($_, "$_->{queues};" . ($_->{service} // '')) } @own), 'COMMIT');
	return;
}

read_page();
is_deeply([ sort(uniq(map { $_->{trouble} } @cases)) ], [ sort keys %TROUBLES ], 'the page has every trouble');
is_deeply([ grep { my $kind = $_; !any { $_->{title} =~ /\($kind\)\z/ } @cases } keys %KINDS ], [], 'and every kind');

$node->safe_psql('postgres', <<~'SQL');
	ALTER ROLE ALL SET search_path = public, dbqueue;
	CREATE ROLE app;
	CREATE ROLE outcast LOGIN;
	CREATE ROLE stranger LOGIN SUPERUSER;
	CREATE DATABASE site;
	SQL
session('site')->query(q{CREATE EXTENSION dbqueue; SELECT create_domain('far', 'site')});
make_database(original => grep { $_->{database} eq 'copy' } @cases);
make_database(shop     => grep { $_->{database} eq 'shop' } @cases);
session('shop')->query('REVOKE CONNECT ON DATABASE shop FROM PUBLIC');

for my $database (qw(original shop))
{
	my $admin = session($database);
	wait_for(sub { $admin->query(q{SELECT name, state FROM services WHERE state <> 'running'}) }, '', "$database runs");
	wait_for(sub { $admin->query('TABLE health') }, '', 'and its health is empty');
}
delete($sessions{original})->{''}->quit;
$node->safe_psql('postgres', 'CREATE DATABASE copy TEMPLATE original; DROP DATABASE original (FORCE)');

take_steps('cause');
my $health = await_all(\&row_of, scalar(@cases) . ' troubles show at the same time');
is(row_of($_, $health)->{severity}, $_->{severity}, "$_->{title}: " . row_of($_, $health)->{problem}) for @cases;
like(row_of($_, $health)->{problem}, qr/\(\w+, holder\)/, "$_->{title}: names the application")
  for grep { $_->{trouble} =~ /never committed|locked|flush/ } @cases;
unlike(join('', map { $_->{problem} } rows_of($_, $health)), qr/backlog/, "$_->{title}: blames no lack of consumers")
  for grep { $_->{trouble} =~ /is never committed|has locked|prepared/ } @cases;

my $patient = health('SET LOCAL dbqueue.health_max_age = 86400');
is_deeply([ map { $_->{title} } grep { $_->{is_later} && row_of($_, $patient) } @cases ], [], 'some wait for the threshold');
is_deeply([ map { $_->{title} } grep { !$_->{is_later} && !row_of($_, $patient) } @cases ], [], 'and the others do not');

my $seen_by_all = health('SET LOCAL ROLE app');
is_deeply([ map { $_->{title} } grep { !rows_of($_, $seen_by_all) } @cases ], [], 'a role with no grants sees a row for each');
unlike(join("\n", map { $_->{problem} } @{ $seen_by_all->{shop} }), qr/no luck|division by zero/, 'but no error of a message');

take_steps('by_hand');
paste($_, row_of($_, $health)->{remedy}) for @cases;
await_all(sub { $_[0]{how}{reader} || !row_of(@_) }, 'the remedies take the rows away');
take_steps('then');

my @waiting = @cases;
wait_for(
	sub {
		@waiting = grep { $READERS{ $_->{out} }->($_) !~ /wanted/ } @waiting;
		join "\n", map { "$_->{name} $_->{title}" } @waiting;
	},
	'', 'every message arrives');

query($_, join ';', grep { defined } $_->{tidy}, $_->{how}{tidy}) for @cases;
wait_for(sub { $READERS{queue}->($_) for grep { $_->{tidy} } @cases; all_rows() }, '', 'and health is empty again');

$_->quit for map { values %$_ } values %sessions;
done_testing();
