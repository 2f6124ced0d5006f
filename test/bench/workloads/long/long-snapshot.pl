use strict;
use warnings FATAL => 'all';

use Bench::Settings qw(scaled);
use Bench::Snapshot qw(behind_snapshot);

return {
	about => 'like "snapshot", for ten times as long and without the rivals',
	run => sub { behind_snapshot(scaled(300)) },
};
