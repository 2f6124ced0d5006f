# The code of docs/recipes.md prints what the page shows, and does what the page says.
#
# The "python" blocks of a section run between a set-up and some checks of this file.
# Needs: psycopg frameworks
use strict;
use warnings FATAL => 'all';

use DBQueue::Command qw(connect_to run_program);
use DBQueue::Page    qw(check_page);
use DBQueue::Session;
use DBQueue::Test           qw(new_node wait_for_query);
use PostgreSQL::Test::Utils qw(slurp_file);
use Test::More;

plan skip_all => 'only make test-all provides the drivers' if !$ENV{DBQUEUE_SANDBOX};

my $page   = slurp_file('docs/recipes.md');
my $node   = new_node('main');
my $reader = DBQueue::Session->new($node);
my $other  = DBQueue::Session->new($node);
connect_to($node);

my @python_not_run = $page =~ /^```python$/mg;

sub python_of
{
	my ($heading) = @_;
	my ($section) = $page    =~ /^## \Q$heading\E\n(.*?)(?=^## |\z)/ms;
	my @blocks    = $section =~ /^```python\n(.*?)^```$/msg;

	splice @python_not_run, 0, scalar @blocks;
	return join "\n", @blocks;
}

sub python_prints
{
	my ($program, $expected, $name) = @_;
	local $Test::Builder::Level = $Test::Builder::Level + 1;
	local @ENV{qw(PYTHONPATH no_proxy)} = ('examples/workers', '*');
	my ($status, $out, $err) = run_program([ $ENV{PYTHON} // '/usr/bin/python3', '-' ], $program);
	return is("$status:$out", "0:$expected", $name) || diag($err);
}

check_page($reader, $page, notices => qr/^NOTICE: .*already exists/);

subtest 'a double click' => sub {
	my ($click) = $page =~ /^(SELECT .*enqueue_unique\('payments'.*)/m;
	is($reader->query("SELECT count(*) FROM dbqueue.dequeue('payments', 10)"), 1, 'there is one job');
	is($reader->query($click), '1|skipped', 'and no second one after it is done');
};

subtest 'reindexing' => sub {
	my $receive = "SELECT count(*) FROM dbqueue.receive('reindex', 10, lease => '1 h')";
	my $hurry   = "SELECT dbqueue.reschedule('reindex', msg_id, now()) FROM dbq.reindex WHERE msg_attempts = 0";

	is($reader->query("SELECT msg_due - msg_time BETWEEN '29 s' AND '5 min' FROM dbq.reindex"), 't', 'one job waits');
	$reader->query($hurry);
	is($reader->query($receive),                 1,          'a worker takes it');
	is($reader->query('SELECT reindex_soon(7)'), 'enqueued', 'a later edit makes a new job');
	$reader->query($hurry);
	is($reader->query($receive), 0, 'which waits for the running one');
};

subtest 'retrying a failed job' => sub {
	my ($exact) = $page =~ /^(SELECT dbqueue.redrive_messages.*?;)/ms;
	$reader->query("SELECT dbqueue.nack('exports', receipt, retry => false) FROM dbqueue.receive('exports')");
	is($reader->query($exact), 1, 'redrive_messages finds the dead letter');
};

subtest 'a role with few rights' => sub {
	$reader->query("UPDATE appointments SET reminder = dbqueue.enqueue('reminders', '{}')");
	$reader->query('SET ROLE web');
	like($reader->query_error("SELECT dbqueue.cancel('reminders', 2)"), qr/permission denied/, 'it cannot cancel');
	is($reader->query('SELECT cancel_reminder(815)'), 1, 'except through the function');
	$reader->query('RESET ROLE');
};

subtest 'a nightly report' => sub {
	$reader->query("SELECT dbqueue.set_option('cron', 'nightly-sales', 'cron', '1 s'::text)");
	wait_for_query($node,
		"SELECT body, (msg_headers #>> '{cron,at}')::timestamptz <= now() FROM dbq.reports LIMIT 1",
		'{"report": "sales"}|t', 'a job has its time in the header');
	$reader->query("SELECT dbqueue.pause('nightly-sales')");
};

subtest 'an outside API' => sub {
	$other->query('BEGIN');
	is($other->query("SELECT count(*) FROM dbqueue.receive('geocode', 10)"), 4, 'four jobs run at once');
	$other->query('ROLLBACK');

	my $code = python_of('An outside API with a rate limit');
	$code =~ s{"https://api\.example\.com}{provider_url + "} or die 'the recipe has another address';

	# The provider refuses job 1, fails job 2, and stops the worker during the last job.
	python_prints(<<~'PYTHON' . $code, '', 'the worker calls a provider');
		import http.server, os, signal, threading

		class Provider(http.server.BaseHTTPRequestHandler):
		    calls = 0

		    def do_GET(self):
		        Provider.calls += 1
		        if Provider.calls == 6:
		            os.kill(os.getpid(), signal.SIGTERM)
		        self.send_response({"1": 429, "2": 500}.get(self.path.split("=")[1][0], 200))
		        self.send_header("Retry-After", "3600")
		        self.end_headers()
		        self.wfile.write(b'{"lat": 51.5}')

		provider = http.server.HTTPServer(("127.0.0.1", 0), Provider)
		provider_url = f"http://127.0.0.1:{provider.server_port}"
		threading.Thread(target=provider.serve_forever, daemon=True).start()
		PYTHON

	my $track = sub { $reader->query("SELECT $_[1] FROM dbqueue.track('geocode', $_[0])") };
	is($track->(1, "attempts, due > now() + '50 min'"), '0|t', 'a 429 postpones the job, and spends no attempt');
	like($track->(2, 'last_error'), qr/HTTP Error 500/, 'another error fails it');
	is($track->(3, 'state, result'), 'done|{"lat": 51.5}', 'an answer is the result');
};

subtest 'request and reply' => sub {
	my $id = $reader->query(q{SELECT dbqueue.enqueue('quotes', '{"kilos": "some"}')});
	like($reader->query("SELECT state, last_error FROM dbqueue.track('quotes', $id, wait => '170 s')"),
		qr/^dead\|.*invalid input syntax/, 'a request that fails has its reason');
	like(
		$reader->query_error("SELECT dbqueue.track('quotes', dbqueue.enqueue('quotes', '{}'), wait => '170 s')"),
		qr/own message/, 'waiting before the commit is an error');
};

my $users_and_jobs = <<~'SQL';
	SELECT (SELECT string_agg(%s, ' ') FROM %s u),
	       (SELECT string_agg(coalesce(%1$s, 'nobody'), ' ')
	        FROM dbqueue.dequeue('welcome', 10) LEFT JOIN %2$s u ON u.id = (body ->> 'user')::integer)
	SQL

subtest 'Django' => sub {
	python_prints(<<~'PYTHON' . python_of('In a Django transaction') . <<~'PYTHON', "1\n2\n", 'the recipe runs');
		import contextlib, django, django.conf, django.core.management

		django.conf.settings.configure(
		    DATABASES={"default": {"ENGINE": "django.db.backends.postgresql", "NAME": "postgres"}},
		    INSTALLED_APPS=["django.contrib.auth", "django.contrib.contenttypes"], SECRET_KEY="test")
		django.setup()
		django.core.management.call_command("migrate", verbosity=0)
		PYTHON
		with transaction.atomic():
		    sign_up("ann")
		    with contextlib.suppress(KeyError), transaction.atomic():
		        sign_up("in a savepoint")
		        raise KeyError
		print(len(waiting_jobs("welcome")))

		with contextlib.suppress(KeyError), transaction.atomic():
		    sign_up("rolled back")
		    print(len(waiting_jobs("welcome")))
		    raise KeyError
		with contextlib.suppress(KeyError), transaction.atomic():
		    sign_up("rolled back with no flush")
		    raise KeyError
		PYTHON
	is($reader->query(sprintf $users_and_jobs, 'username', 'auth_user'), 'ann|ann', 'a rollback leaves no job');
};

subtest 'SQLAlchemy' => sub {
	python_prints(<<~'PYTHON' . python_of('In a SQLAlchemy transaction') . <<~'PYTHON', '', 'the recipe runs');
		import contextlib
		from sqlalchemy import Column, Integer, Text, create_engine
		from sqlalchemy.orm import Session, declarative_base

		class User(declarative_base()):
		    __tablename__ = "users"
		    id = Column(Integer, primary_key=True)
		    name = Column(Text)

		engine = create_engine("postgresql+psycopg2://")
		User.metadata.create_all(engine)
		PYTHON
		with Session(engine) as session, session.begin():
		    sign_up(session, "ann")
		    with contextlib.suppress(KeyError), session.begin_nested():
		        sign_up(session, "in a savepoint")
		        raise KeyError

		with contextlib.suppress(KeyError), Session(engine) as session, session.begin():
		    sign_up(session, "rolled back")
		    raise KeyError
		with Session(engine) as session:
		    sign_up(session, "never committed")
		PYTHON
	is($reader->query(sprintf $users_and_jobs, 'name', 'users'), 'ann|ann', 'a rollback leaves no job');
};

is(scalar @python_not_run, 0, 'each Python block has run');
$_->quit for $reader, $other;

done_testing();
