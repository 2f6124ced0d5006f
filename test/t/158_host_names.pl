# A host name that is slow to look up, or has a silent address, holds up nothing else.
use strict;
use warnings FATAL => 'all';

use DBQueue::Sites qw(new_route qtm_pid reach wait_for_status);
use DBQueue::Test  qw(enqueue_ids new_node wait_for wait_for_ids);
use IO::Socket::INET;
use POSIX                   qw(O_NONBLOCK O_WRONLY mkfifo);
use PostgreSQL::Test::Utils qw(append_to_file system_or_bail);
use Test::More;

plan skip_all => 'the sanitizers need LD_PRELOAD for themselves' if $ENV{SANITIZE};

my $names = PostgreSQL::Test::Utils::tempdir_short();
system_or_bail(qw(cc -D_GNU_SOURCE -shared -fPIC test/shim/resolver.c -o), "$names/shim.so");
mkfifo("$names/slow.test", oct 600) or BAIL_OUT("mkfifo: $!");
append_to_file("$names/good.test", "127.0.0.1\n");
append_to_file("$names/two.test",  "127.0.0.2\n127.0.0.1\n");

my $target = new_node('target', conf => q{listen_addresses = '127.0.0.1'});
my $source = do {
	local @ENV{qw(LD_PRELOAD RESOLVER_FILES)} = ("$names/shim.so", $names);
	new_node('source', preload => 1, conf => q{dbqueue.remote_timeout = '1 d'});
};
my $here    = sub { $source->safe_psql('postgres', @_) };
my $alter   = sub { $here->("BEGIN; ALTER SERVER site OPTIONS ($_[0]); SELECT dbqueue.run_now('orders'); COMMIT") };
my $sent    = 0;
my $reaches = sub {
	my ($options, $name) = @_;
	$alter->($options);
	$sent++;
	enqueue_ids($source, 'orders', $sent, $sent);
	wait_for_ids($target, 'orders', [ 1 .. $sent ], $name);
	wait_for_status($source, 'orders', 'running|0|', 'and the message is confirmed');
};
my $fails = sub {
	my ($options, $error, $name) = @_;
	$alter->($options);
	wait_for_status($source, 'orders', qr/^retrying\|0\|.*$error/, $name);
};

$target->safe_psql('postgres', q{SELECT dbqueue.create_domain('far', 'site')});
reach($source, 'site', $target);
new_route($source, $target, 'orders');
$here->(<<~'SQL');
	SELECT dbqueue.create_queue('near', role => 'source'), dbqueue.create_queue('beside');
	SELECT dbqueue.create_transfer('near', 'near', 'beside');
	SQL

$reaches->(q{SET host 'good.test'}, 'a name is looked up');
$fails->(q{SET host 'none.test'}, 'could not look up host name "none.test": ', 'an unknown one is named');
$reaches->(q{SET host 'none.test,good.test'}, 'and passed over');
$reaches->(q{SET host 'slow.test', ADD hostaddr '127.0.0.1'}, 'with a hostaddr nothing is looked up');

my $qtm = qtm_pid($source);
my $resolver;
$alter->('DROP hostaddr');
wait_for(sub { sysopen($resolver, "$names/slow.test", O_WRONLY | O_NONBLOCK) ? 1 : 0 }, 1, 'without one it is');
enqueue_ids($source, 'near', 1, 3);
wait_for_ids($source, 'beside', [ 1 .. 3 ], "a slow lookup stops none of the QTM's other services");
enqueue_ids($source, 'orders', ++$sent, $sent);

# The transfer may have started over, and a FIFO answers only one reader.
rename "$names/slow.test", "$names/stuck.test" or BAIL_OUT("rename: $!");
append_to_file("$names/slow.test", "127.0.0.1\n");
print {$resolver} "127.0.0.1\n";
close $resolver or BAIL_OUT("close: $!");
wait_for_ids($target, 'orders', [ 1 .. $sent ], 'and its answer is used when it comes');
wait_for_status($source, 'orders', 'running|0|');

$here->(q{ALTER SYSTEM SET dbqueue.remote_timeout = '3 s'; SELECT pg_reload_conf()});
$fails->(
	q{SET host 'stuck.test', ADD connect_timeout '2'},
	'"stuck.test": no answer within dbqueue.remote_timeout',
	'a lookup has a deadline, which is not that for connecting');
$reaches->(q{SET host 'stuck.test,good.test'}, 'after it the next host is tried');

SKIP:
{
	my $silent = IO::Socket::INET->new(LocalAddr => '127.0.0.2', LocalPort => $target->port, Listen => 8)
	  or skip 'needs a second loopback address', 1;
	$reaches->(q{SET host 'two.test'}, "a name's silent address does not hide the next");
}

is(qtm_pid($source), $qtm, 'the QTM has run throughout');
ok($source->stop('fast'), 'lookups that never end do not keep the server from stopping');

done_testing();
