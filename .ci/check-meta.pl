# Usage: perl .ci/check-meta.pl UNPACKED_ARCHIVE VERSION
#
# Checks META.json for what PGXN requires, and against the archive that it describes.
use strict;
use warnings FATAL => 'all';

use JSON::PP qw(decode_json);

my ($archive, $version) = @ARGV;
open my $file, '<', "$archive/META.json" or die "could not read META.json: $!\n";
my $meta = decode_json(do { local $/ = undef; <$file> });
close $file;

$meta->{$_} or die "META.json lacks \"$_\"\n"
  for qw(name version abstract maintainer license provides meta-spec);
$version =~ /\A(?:(?:0|[1-9]\d*)\.){2}(?:0|[1-9]\d*)(?:-[0-9A-Za-z.-]+)?\z/
  or die "$version is not a semantic version\n";

my $extension = $meta->{provides}{dbqueue};
$_ eq $version or die "META.json has version $_, not $version\n"
  for $meta->{version}, $extension->{version};
-f "$archive/$_" or die "META.json names $_, which the archive lacks\n"
  for @$extension{qw(file docfile)};
