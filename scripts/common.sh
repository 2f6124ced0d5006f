# shellcheck shell=bash disable=SC2034 # the variables are for the scripts
# Shared by the project's scripts.

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
export PG_CONFIG=${PG_CONFIG:-pg_config}
readonly oldest_major=15 newest_major=18
time_limit=(timeout --foreground --kill-after=10 "${TEST_TIMEOUT:-600}")

die() {
	echo "${0##*/}: $*" >&2
	exit 1
}

# Usage: extension_version SOURCE_DIRECTORY
extension_version() {
	sed -n "s/^default_version *= *'\(.*\)'/\1/p" "$1/dbqueue.control"
}

pg_config_major() {
	"$PG_CONFIG" --version | sed -E 's/^PostgreSQL ([0-9]+).*/\1/'
}

# Runs make on the checkout, free of the options of any make that called this script.
project_make() {
	env -u MAKEFLAGS -u MAKELEVEL make -s -C "$root" PG_CONFIG="$PG_CONFIG" with_llvm=no \
		${CC:+CC="$CC"} "$@"
}

# PostgreSQL refuses to run as root, so root hands its servers to "nobody".
as_server_user() {
	if ((EUID == 0)); then
		setpriv --reuid=nobody --regid="$(id -g nobody)" --clear-groups \
			env HOME="$DBQUEUE_SANDBOX/server" USER=nobody LOGNAME=nobody "$@"
	else
		"$@"
	fi
}

give_to_server_user() {
	((EUID != 0)) || chown -R nobody: "$@"
}

# Usage: show_log FILE NAME_IN_OUTPUT
show_log() {
	echo "--- the end of test/output/$2"
	tail -n 40 "$1"
}

# Prints the directory that holds regress/ and isolation/.
test_driver_dir() {
	local pgxs
	pgxs=$("$PG_CONFIG" --pgxs)
	echo "${pgxs%/makefiles/*}/test"
}

# Prints the directory of PostgreSQL::Test::Cluster. An installation without it borrows the
# system's, which drives other versions too.
tap_module_dir() {
	local pgxs dir
	pgxs=$("$PG_CONFIG" --pgxs)
	for dir in "${pgxs%/makefiles/*}" /usr/lib/postgresql/*/lib/pgxs/src; do
		if [[ -f $dir/test/perl/PostgreSQL/Test/Cluster.pm ]]; then
			echo "$dir/test/perl"
			return
		fi
	done
	return 1
}
