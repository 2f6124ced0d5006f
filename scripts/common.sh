# shellcheck shell=bash disable=SC2034 # the variables are for the scripts
# Shared by the project's scripts.

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
export PG_CONFIG=${PG_CONFIG:-pg_config}
readonly oldest_major=15 newest_major=18
debian_postgresql=${DBQUEUE_DEBIAN_POSTGRESQL:-/usr/lib/postgresql}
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

# Unless PG_CONFIG names one, this picks the PostgreSQL to use. The user's own comes first. Debian's
# pg_config answers for the newest client, so there the servers decide, and failing that the headers.
# An unsupported server is picked last, so that it can be refused by name.
choose_postgresql() {
	local major probe
	[[ $PG_CONFIG == pg_config ]] || return 0
	if [[ $(pg_config --bindir 2>/dev/null) != "$debian_postgresql"/* ]] &&
		{ has_server || has_server_headers; } 2>/dev/null; then
		return
	fi
	for probe in has_server has_server_headers; do
		for ((major = newest_major; major >= oldest_major; major--)); do
			PG_CONFIG=$debian_postgresql/$major/bin/pg_config
			! "$probe" 2>/dev/null || return 0
		done
	done
	for PG_CONFIG in "$debian_postgresql"/*/bin/pg_config; do
		! has_server 2>/dev/null || return 0
	done
	PG_CONFIG=pg_config
}

# Usage: has_pg_file PG_CONFIG_OPTION [SUFFIX]
has_pg_file() {
	local path
	path=$("$PG_CONFIG" "$1") && [[ -e $path${2:-} ]]
}

has_server() {
	has_pg_file --bindir /postgres && has_pg_file --bindir /initdb
}

# Debian's client package has PGXS too, so that alone proves nothing.
has_server_headers() {
	has_pg_file --includedir-server /postgres.h && has_pg_file --pgxs
}

# Usage: need_packages JOB..., which may install the PostgreSQL to use.
need_packages() {
	"$root/scripts/need-packages" "$@"
	choose_postgresql
}

# Usage: install_npm_packages DIRECTORY, in the versions of its lock file.
install_npm_packages() (
	cd "$1" || exit
	[[ node_modules/.package-lock.json -nt package-lock.json ]] ||
		npm ci --prefer-offline --ignore-scripts --no-audit --no-fund
)

as_root() {
	if ((EUID == 0)); then
		"$@"
	else
		sudo "$@"
	fi
}

# Usage: copy_checkout DIRECTORY, without what has been built.
copy_checkout() {
	tar -C "$root" -c --exclude=./{.git,.build,dist,test/output,tmp_check} \
		--exclude={node_modules,'*.o','*.d','*.bc','*.so'} . | tar -C "$1" -x
}

# Root's servers run as another user, who cannot read root's home.
cache_directory() {
	if [[ -n ${DBQUEUE_CACHE:-} ]]; then
		echo "$DBQUEUE_CACHE"
	elif ((EUID == 0)); then
		echo /var/cache/dbqueue
	else
		echo "${XDG_CACHE_HOME:-$HOME/.cache}/dbqueue"
	fi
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

choose_postgresql
