# A dump of the last release, which never passes through the update script, restores whole.
use strict;
use warnings FATAL => 'all';

use DBQueue::Estate;
use DBQueue::Test     qw(new_node);
use DBQueue::Versions qw(earlier_commit move_data);
use Test::More;

my $earlier = earlier_commit();
my ($old, $branch) = map { new_node($_, preload => 1, install_path => $earlier) } qw(hq branch);
my $estate = DBQueue::Estate->new($old, $branch);
my %before = map { $_ => $estate->$_ } qw(messages definitions);
my $dump   = $old->basedir . '/shop';

$old->command_ok([ qw(pg_dump --format=custom --file), $dump, 'shop' ], 'the release dumps its database');
$old->safe_psql('postgres', 'DROP DATABASE shop WITH (FORCE)');

my $new = move_data($old);
$estate->move_to($new);
$new->command_ok([ qw(pg_restore --create --exit-on-error --jobs=2 --dbname=postgres), $dump ], 'it restores');
is($estate->query(q{SELECT extversion = dbqueue._library_version() FROM pg_extension WHERE extname = 'dbqueue'}),
	't', 'as the new version');
is($estate->$_, $before{$_}, "with the same $_") for sort keys %before;
$estate->is_exported_and_audited;

$estate->query(q{SELECT dbqueue.resume(name) FROM dbqueue.services WHERE state = 'held'});
$estate->query('SELECT dbqueue.take_over_domain()');
$estate->carries_on;

done_testing();
