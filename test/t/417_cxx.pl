# dbqueue.hpp as it is installed: its tests, its example and its page of the manual.
# With SANITIZE=1, the programs are built with the sanitizers, and checked for leaks.
# Needs: compilers
use strict;
use warnings FATAL => 'all';

use DBQueue::Command        qw(compile connect_to need_clients run_program);
use DBQueue::Test           qw(new_node);
use PostgreSQL::Test::Utils qw(append_to_file slurp_file system_or_bail);
use Test::More;

need_clients();
my $scratch = PostgreSQL::Test::Utils::tempdir_short();
for my $name (qw(server other))
{
	system_or_bail(qw(openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -subj /CN=127.0.0.1),
		'-keyout', "$scratch/$name.key", '-out', "$scratch/$name.crt");
}
my $node = new_node('main', preload => 1, conf => <<~"CONF");
	restart_after_crash = on
	dbqueue.tls_cert_file = '$scratch/server.crt'
	dbqueue.tls_key_file = '$scratch/server.key'
	CONF
connect_to($node);

sub pkg_config { my @options = @_; return split ' ', (run_program([ 'pkg-config', @options, 'dbqueue' ]))[1]; }

my @flags = ('-std=c++17', '-pthread', pkg_config(qw(--cflags --libs)), '-Wl,-rpath,' . (pkg_config('--variable=libdir'))[0]);
push @flags, qw(-g -shared-libsan -fno-sanitize-recover=all), '-fsanitize=address,undefined' if $ENV{SANITIZE};
my $compiler = $ENV{SANITIZE} ? 'clang++' : 'g++';

sub use_new_database
{
	my ($name) = @_;
	$node->safe_psql('postgres', "CREATE DATABASE $name");
	$node->safe_psql($name,      'CREATE EXTENSION dbqueue');
	return $name;
}

for my $source (glob 'test/client/cxx/*.cpp')
{
	my ($name) = $source =~ /(\w+)\.cpp\z/;
	local $ENV{PGDATABASE} = use_new_database($name);
	my $program = compile($compiler, $source, @flags);
	my @tls     = map { 'tls+tcp://127.0.0.1:' . PostgreSQL::Test::Cluster::get_free_port() } 1 .. 2;
	my ($status, $out, $err) = run_program([ $program, "ipc://$scratch", @tls, "$scratch/server.crt", "$scratch/other.crt" ]);
	my %verdict = $out =~ /^(\w+): (.*)$/mg;

	is($verdict{$_}, 'ok', "$name: " . tr/_/ /r) for slurp_file($source) =~ /^static void\n(\w+)\(\)$/mg;
	is($status,      0,    "$name ends well") or diag($err);
}

$node->safe_psql('postgres', slurp_file('examples/setup.sql'));
my $example = compile('clang++', 'examples/sale.cpp', @flags);
is_deeply([ run_program([$example]) ], [ 0, qq(sale {"item": "radio", "price": 39.95, "customer": "Jones"}\n), '' ],
	'the example gets its message back');
is_deeply([ run_program([ 'sh', '-c', '"$0" >/dev/full', $example ]) ], [ 1, '', "could not print the sale\n" ],
	'it fails on a full disk');
like($node->safe_psql('postgres', "SELECT last_error FROM dbqueue.inspect('sales')"),
	qr/\Athe consumer dropped it[^\n]*\z/, 'and that message alone is left, as a failed attempt');

if ($ENV{SANITIZE})
{
	local @ENV{qw(ASAN_OPTIONS UBSAN_OPTIONS)} = ('log_path=stderr') x 2;
	append_to_file("$scratch/leak.cpp", 'int main() { for (int i = 0; i < 99; i++) new int; }');
	like((run_program([ compile('clang++', "$scratch/leak.cpp", @flags) ]))[2],
		qr/detected memory leaks/, 'a leak would have been seen');
}
else
{
	# Each block of the page is the body of a function, which may use these names.
	my @blocks = slurp_file('docs/cxx.md') =~ /^```cpp\n(.*?)^```$/msg;
	my $number = 0;
	my $page   = <<~'CPP';
		#include <iostream>
		#include <dbqueue.hpp>
		using namespace std::chrono_literals;
		extern PGconn *conn;
		extern std::string secret;
		extern dbqueue::Connection db;
		extern dbqueue::Queue emails;
		void send_email(const std::string &body);
		void index_order(const std::string &body);
		void print_invoice(const std::string &body);
		CPP
	my $declared = qr/^(?:#include|using|dbqueue::Connection db|dbqueue::Queue emails)\b.*\n/m;
	$page .= 'void block' . ++$number . "() {\n" . s/$declared//gr . "}\n" for @blocks;
	cmp_ok($number, '>', 5, 'the page has examples');

	my @strict = (
		qw(-Wall -Wextra -Wpedantic -Wshadow -Wconversion -Wsign-conversion -Wold-style-cast),
		pkg_config('--cflags'), qw(-fsyntax-only -x c++ -));
	is(join('', run_program([ split(' '), @strict ], $page)), '0', "$_ compiles them and the header with no warning")
	  for 'g++ -std=c++20', 'clang++ -std=c++17';
	like((run_program([ qw(g++ -std=c++14), @strict ], '#include <dbqueue.hpp>'))[2],
		qr/needs C\+\+17/, 'an older standard is refused by name');
}

done_testing();
