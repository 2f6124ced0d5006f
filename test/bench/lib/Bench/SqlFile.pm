# An SQL file that installs a rival. The person who runs the benchmark names it.
package Bench::SqlFile;

use strict;
use warnings FATAL => 'all';

use Carp qw(croak);
use Cwd qw(abs_path);
use Digest::SHA qw(sha256_hex);
use Exporter qw(import);
use File::Basename qw(basename);

our @EXPORT_OK = qw(file_version include_file);

# The version is in a comment at the top, or in the file's name. The hash identifies a file that has neither.
sub file_version
{
	my ($path) = @_;
	open my $file, '<:raw', $path or croak "cannot read $path: $!";
	my $text = do { local $/ = undef; readline $file };
	close $file;
	my ($version) = substr($text, 0, 1000) =~ /^-- Version: (\S+)/m;
	($version) = basename(abs_path($path)) =~ /(\d+(?:\.\d+)+)/ if !$version;
	return ($version // 'of unknown version') . ' (SHA-256 ' . substr(sha256_hex($text), 0, 8) . ')';
}

# Input for psql.
sub include_file
{
	my ($path) = @_;
	return "\nBEGIN;\n\\include '" . ($path =~ s/(['\\])/$1$1/gr) . "'\nCOMMIT;\n";
}

1;
