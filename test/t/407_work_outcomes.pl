# What both forms of dbqueue work give a command, and what they make of its end.
# Group: extra
use strict;
use warnings FATAL => 'all';

use DBQueue::Command qw(bodies connect_to need_clients);
use DBQueue::Session;
use DBQueue::Test           qw(new_node wait_for);
use DBQueue::Work           qw(gate open_gate script_file work);
use PostgreSQL::Test::Utils ();
use Test::More;

need_clients();
my $node    = new_node('main', preload => 1);
my $sockets = 'ipc://' . PostgreSQL::Test::Utils::tempdir_short();
connect_to($node);

my ($session, $secret, @form, $worker);

sub sql { my ($query) = @_; return $session->query($query); }

sub becomes
{
	my ($query, $expected, $name) = @_;
	return wait_for(sub { $worker->pump; sql($query) }, $expected, $name);
}

# Makes the queues, and chooses a form of the command. Each message has a single attempt.
sub set_up
{
	my ($form, $database, $encoding) = @_;
	$node->safe_psql('postgres', "CREATE DATABASE $database ENCODING '$encoding' TEMPLATE template0");
	$session = DBQueue::Session->new($node, dbname => $database);
	sql(<<~'SQL');
		CREATE EXTENSION dbqueue;
		SELECT dbqueue.create_queue('dead'), dbqueue.create_queue('jobs', max_attempts => 1, dead_letter => 'dead');
		SQL
	@form = $form eq 'queue' ? (qw(--queue jobs -d), $database) : ("$sockets/$database", qw(--worker w));
	$secret = $form eq 'queue' ? 'unused' : sql("SELECT dbqueue.create_worker_group('crew', 'jobs', '$form[0]')");
	return;
}

# The body of each message is the name of a script, which the worker runs.
sub start_worker
{
	my (@options) = @_;
	$worker = work([ @form, @options ], q{. "$(sed 's/.*"body":"\([^"]*\)".*/\1/')"}, secret => $secret);
	return;
}

my $scripts = 0;

sub enqueue_script
{
	my ($script) = @_;
	my $file = script_file('script' . ++$scripts, $script);
	return sql("SELECT dbqueue.enqueue('jobs', to_jsonb('$file'::text), id => $scripts)");
}

# Returns the reason of the script's dead letter, as UTF-8.
sub reason_of
{
	my ($script) = @_;
	my $id    = enqueue_script($script);
	my $query = "SELECT encode(convert_to(msg_headers #>> '{dead_letter,reason}', 'UTF8'), 'hex') FROM dbq.dead WHERE msg_id = $id";

	becomes($query, qr/\w/, 'a dead letter');
	return pack 'H*', sql($query);
}

sub test_reasons
{
	my ($form) = @_;
	my $failed = 'sh exited with status 5';

	start_worker();
	is(reason_of('exit 5'),                              $failed,              'a silent failure');
	is(reason_of('echo one >&2; echo two >&2; exit 5'),  "$failed: one\ntwo",  'standard error is in the reason');
	like($worker->err, qr/^one\ntwo\ndbqueue: message \d+ failed: $failed$/m, 'and is passed on, once');
	is(reason_of('echo out; echo >&2; exit 5'),          $failed,              'but not white space, nor standard output');
	is(reason_of('printf last >&2; kill -KILL $$'),      'sh was ended by signal 9: last', 'a signal');
	is(reason_of(q{printf '%s' "it's \\\\ %s" >&2; exit 5}), "$failed: it's \\ %s", 'quotes');
	is( reason_of(q{printf 'a\0b\033c\377d\300\200e\355\240\200f\364\220\200\200g\303\251\360\237\230\200\342\202' >&2; exit 5}),
		"$failed: a?b?c?d??e???f????g\303\251\360\237\230\200??", 'bytes that are not text');

	for my $padding ('', '.', '..')
	{
		my $reason = reason_of(qq{perl -e 'print STDERR "\\342\\202\\254" x 30000, "end$padding"'; exit 5});
		like($reason, qr/\A$failed: [.]{3}(?:\342\202\254){329,331}end\Q$padding\E\z/, 'the end of much output, cut between characters');
	}
	wait_for(sub { scalar(() = $worker->err =~ /\342\202\254/g) }, 90_000, 'all of which is passed on');

	is(reason_of('(' . gate($form) . '; echo later >&2) & echo now >&2; exit 5'), "$failed: now", 'a process that is left behind');
	open_gate($form);
	wait_for(sub { $worker->err }, qr/^later$/m, 'can still write');
	is($worker->signal('TERM')->finish, 0, 'the worker outlives all that');
	return;
}

sub test_rejection
{
	my ($form) = @_;
	my $state = q{SELECT msg_attempts, last_error FROM dbqueue.inspect('jobs') JOIN dbq.jobs USING (msg_no)};

	sql(q{SELECT dbqueue.set_option('queue', 'jobs', 'max_attempts', 1000)});
	start_worker(qw(--reject-status 9));
	is(reason_of('echo bad order >&2; exit 9'), 'sh exited with status 9: bad order', '--reject-status');
	is(sql('SELECT max(msg_attempts) FROM dbq.dead'), 1, 'after one attempt');

	enqueue_script('kill -9 $$');
	becomes($state, qr/\|sh was ended by signal 9$/, 'a signal of that number is a plain failure');
	sql(q{SELECT dbqueue.purge('jobs')});

	sql(q{SELECT dbqueue.define('queue', 'jobs', '{"max_attempts": null, "dead_letter": null}')});
	enqueue_script('echo worse order >&2; exit 9');
	like($worker->finish . $worker->err, qr/\A1.*--reject-status: queue "jobs" has no dead-letter queue/s,
		'with no dead-letter queue, a rejection ends the worker');
	is(sql($state), '1|sh exited with status 9: worse order', 'and is a plain failure');
	sql(q{SELECT dbqueue.purge('jobs')});
	return;
}

sub test_unstartable
{
	my ($form) = @_;
	my $program = script_file("broken-$form", "#!/no/such/interpreter\n");

	enqueue_script('exit 0') for 1 .. 3;
	$worker = DBQueue::Command->start([ 'work', @form, qw(--tasks 2 --), $program ], secret => $secret);
	like($worker->finish . $worker->err, qr/\A1.*could not run \Q$program\E: No such file/s, 'a command that cannot start');
	is(sql(q{SELECT state, msg_attempts, count(*) FROM dbqueue.inspect('jobs') JOIN dbq.jobs USING (msg_no) GROUP BY 1, 2}), 'ready|0|3', 'costs no attempt');
	sql(q{SELECT dbqueue.purge('jobs')});
	return;
}

# Returns what a command sees: its input, without what differs between messages, and its environment.
sub surroundings
{
	sql(<<~'SQL');
		SELECT dbqueue.enqueue('jobs', jsonb_build_object('n', 1.10, 'text', E'a\nb' || chr(233)), subject => 's',
			id => 1, priority => 2, headers => '{"h": [1]}', ttl => '1 day')
		SQL
	$worker = work(\@form, 'cat; env | sort', secret => $secret);
	becomes('SELECT count(*) FROM dbq.jobs', 0, 'a message is done');
	$worker->signal('TERM')->finish;
	return $worker->out =~ s/"\d{4}-[-\d]+T[:.\d]+[-+][:\d]+"/TIME/gr =~ s/("msg_no":|"receipt":")[:\d]+/$1/gr;
}

sub test_encodings
{
	my ($form) = @_;

	set_up($form, "${form}_latin", 'LATIN1');
	start_worker();
	is(reason_of(q{printf '\303\251' >&2; exit 5}), "sh exited with status 5: \303\251", 'a reason in LATIN1');
	is(reason_of(q{printf '5 \342\202\254!' >&2; exit 5}), 'sh exited with status 5: 5 ?!', 'and one that it cannot hold');
	is($worker->signal('TERM')->finish, 0, 'do not end the worker');

	set_up($form, "${form}_ascii", 'SQL_ASCII');
	sql(q{SELECT dbqueue.enqueue('jobs', to_jsonb(n), subject => CASE WHEN n IN (2, 4) THEN E'\351' END) FROM generate_series(1, 5) n});
	$worker = work([ @form, qw(--tasks 3) ], 'cat', secret => $secret);
	becomes('SELECT count(*) FROM dbq.jobs', 0, 'messages that are not UTF-8 hold up no others');
	is($worker->signal('TERM')->finish . join('', sort split /\|/, bodies($worker->out)), '0135', 'which are run');
	is(sql(q{SELECT count(*) FROM dbq.dead WHERE msg_headers #>> '{dead_letter,reason}' LIKE 'invalid byte%'}), 2, 'and they fail');
	return;
}

my %seen;
for my $form (qw(queue group))
{
	subtest $form => sub {
		set_up($form, "${form}_utf8", 'UTF8');
		$seen{$form} = surroundings();
		test_reasons($form);
		test_rejection($form);
		test_unstartable($form);
		test_encodings($form);
	};
}
is($seen{queue}, $seen{group}, 'a command sees the same in both forms');
like($seen{queue}, qr/\A\{"msg_no":.*"receipt":""\}\n.*^PGHOST=/ms, 'one line, and our environment');
unlike($seen{queue}, qr/DBQUEUE_SECRET/, 'without the secret');

done_testing();
