# libdbqueue keeps the ABI of the last release, so a program that was linked against that runs unchanged.
# Needs: abigail
use strict;
use warnings FATAL => 'all';

use DBQueue::Command        qw(compile connect_to run_program);
use DBQueue::Test           qw(new_node);
use DBQueue::Versions       qw(earlier_commit);
use PostgreSQL::Test::Utils qw(append_to_file slurp_file);
use Test::More;

earlier_commit();
my ($released, $source) = @ENV{qw(DBQUEUE_EARLIER_CLIENTS DBQUEUE_EARLIER_SOURCE)};

sub pkg_config { my @arguments = @_; return split ' ', (run_program([ 'pkg-config', @arguments ]))[1]; }

my ($libdir)     = pkg_config(qw(--variable=libdir dbqueue));
my ($includedir) = pkg_config(qw(--variable=includedir dbqueue));

# New functions are allowed, and so are changes to the types that dbqueue.h keeps opaque.
sub compare_with_release
{
	my ($library, $headers) = @_;
	my ($status, $out, $err) = run_program(
		[
			qw(abidiff --no-default-suppression --fail-no-debug-info --no-added-syms),
			'--headers-dir1', "$released/include", '--headers-dir2', $headers, "$released/lib/libdbqueue.so.0", $library
		]);
	return ($status, $out . $err);
}

my ($status, $report) = compare_with_release("$libdir/libdbqueue.so.0", $includedir);
is($status, 0, 'abidiff finds no change') or diag($report);

# The same comparison, with a library whose header has been spoilt in three ways.
my $spoilt = PostgreSQL::Test::Utils::tempdir();
my $header = slurp_file("$includedir/dbqueue.h");
$header =~ s/(?=\} dbqueue_send_options;)/int64_t added_option;\n/;
$header =~ s/(\tint64_t no;\n)(\tint64_t id;\n)/$2$1/;
append_to_file("$spoilt/dbqueue.h", "#define dbqueue_pause dbqueue_halt\n$header");
my $library = compile(
	'cc', glob('src/client/*.c src/client/*/*.c'),
	qw(-g -w -shared -fPIC -fvisibility=hidden -D_GNU_SOURCE -DDBQUEUE_VERSION="0"),
	'-Wl,-soname,libdbqueue.so.0', "-I$spoilt", '-Isrc', '-include', "$spoilt/dbqueue.h", pkg_config(qw(--cflags libpq jansson)));

($status, $report) = compare_with_release($library, $spoilt);
isnt($status, 0, 'it fails for a library that has changed');
like($report, qr/added_option/,                 'and names a struct of options that has grown');
like($report, qr/'int64_t no' offset changed/,  'members that have changed places');
like($report, qr/\[D\] [^\n]*dbqueue_pause/,    'and a function that is gone');

connect_to(new_node('main'));
my $program = compile('cc', "$source/test/client/library.c", "-I$released/include", "-L$released/lib", '-ldbqueue',
	pkg_config(qw(--cflags --libs libpq)));
local $ENV{LD_LIBRARY_PATH} = join ':', $libdir, $ENV{LD_LIBRARY_PATH} // ();
is_deeply(
	[ run_program([$program]) ],
	[ 0, join('', pkg_config(qw(--modversion dbqueue)), "\n"), '' ],
	'the released test, built against the released library, passes with this one');

done_testing();
