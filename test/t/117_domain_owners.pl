# The owners of a domain, a data source and a definition follow what PostgreSQL and its dump tools do.
# Group: extra
use strict;
use warnings FATAL => 'all';

use DBQueue::Database;
use DBQueue::Test qw(new_node);
use Test::More;

my $node = new_node('main', preload => 1);
my ($hq, $site) = map { DBQueue::Database->new($node, $_) } qw(hq site);
my $superuser = $hq->query('SELECT current_user');
my $owners    = q{SELECT owner FROM data_sources UNION SELECT owner FROM _live_plan};

$hq->add_server(site => $site);
$hq->query(<<~'SQL');
	CREATE ROLE ann;
	CREATE ROLE bob LOGIN;
	CREATE ROLE root SUPERUSER;
	GRANT CREATE ON SCHEMA dbq TO PUBLIC;
	GRANT USAGE ON FOREIGN SERVER site TO PUBLIC;
	SET ROLE ann;
	SELECT create_domain('retail', 'hq'), create_data_source('site'), create_queue('site:stock');
	SQL
like($hq->messages('DROP ROLE ann'), qr/role "ann" cannot be dropped/, 'a role that owns definitions stays');
$hq->query('ALTER ROLE ann RENAME TO "Ann B."');
is($hq->query($owners), '"Ann B."', 'they follow a new name');
$hq->query('ALTER ROLE "Ann B." RENAME TO ann');

my $dump = $hq->save;
for my $options ([], ['--jobs=3'], ['--no-privileges'], ['--role=root'], ['--single-transaction'])
{
	my $copy = $hq->restore('copy', $dump, @$options);
	is($copy->query($owners), 'ann', "pg_restore @$options keeps them");
	$copy->drop;
}

# As for any object, the role needs CREATE on the schema beforehand.
my $prepared = DBQueue::Database->new($node, 'prepared');
$prepared->query('GRANT CREATE ON SCHEMA dbq TO ann');
$prepared->run(qw(pg_restore --use-set-session-authorization), $dump);
is($prepared->query($owners), 'ann', 'so does --use-set-session-authorization');
$prepared->drop;

$hq->query('REASSIGN OWNED BY ann TO bob; DROP OWNED BY ann; DROP ROLE ann');
is($hq->query($owners), 'bob', 'REASSIGN OWNED hands them over');
is($hq->messages(<<~'SQL'), '', 'and their new owner can change them');
	SET ROLE bob;
	SELECT set_option('queue', 'site:stock', 'capacity', 5), set_option('domain', 'retail', 'server', 'hq'),
		   set_option('data_source', 'site', 'server', 'site'), create_queue('site:more');
	SQL

for ([ $superuser => () ], [ root => '--role=root' ])
{
	my ($restorer, @options) = @$_;
	my $copy = $hq->restore('copy', $dump, qw(--no-owner --no-privileges), @options);
	is($copy->query($owners), $restorer, "--no-owner @options gives them to the restorer, though their role is gone");
	$copy->drop;
}

my $own = DBQueue::Database->new($node, 'own');
my $script = PostgreSQL::Test::Utils::tempdir() . '/schema.sql';
$own->query('GRANT CREATE ON SCHEMA dbq TO bob; GRANT USAGE ON FOREIGN DATA WRAPPER dbqueue TO bob');
$hq->run(qw(pg_dump -s -x -O --no-comments), "--file=$script");
$own->run(qw(psql --no-psqlrc --username=bob --command), 'SET client_min_messages = warning', '--command',
	PostgreSQL::Test::Utils::slurp_file($script) =~ s/^(\\|SET client_min_messages).*//mgr);
is($own->query(q{SELECT typowner::regrole FROM pg_type WHERE typname ~ '^owner[$]'}),
	'bob', 'an ordinary role loads the schema');
$own->drop;

$hq->query('DROP OWNED BY bob; DROP ROLE bob');
is($hq->query($owners), $superuser, 'DROP OWNED leaves them to superusers');
is($hq->query(q{SELECT count(*) FROM health WHERE problem ~ 'its owner is gone'}), 4, 'health names each');
is($hq->query('SELECT count(deed) FROM _possessions'), 0, 'no OID is left that a restore could give to another role');
is( $hq->implement =~ s/: the owner of its definition is gone.*take_over_domain.*//gr,
	"site join domain retail\nsite skip queue stock\nsite skip queue more",
	"and none is carried out with a superuser's rights");
is($hq->restore('orphans')->query($owners), $superuser, 'such a database restores');
$hq->query('SELECT take_over_domain()');
is($hq->query('TABLE health'), '', 'a superuser can take them over');
is($hq->implement, "site create queue stock\nsite create queue more", 'and then implement them');

$hq->query(q{SELECT drop_domain('retail', force => true); DROP SERVER site CASCADE});
is($hq->messages('DROP EXTENSION dbqueue'), '', 'nothing is left behind when the last definition goes');

done_testing();
