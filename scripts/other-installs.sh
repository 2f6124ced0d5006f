# shellcheck shell=bash disable=SC2154 # root comes from common.sh
# The further installations that some TAP tests need, built in the sandbox by scripts/run-tests.
# test/perl/DBQueue/Versions.pm reads the variables that are set here.

# The commit of the last release.
readonly released=${UPGRADE_FROM:-a77f561}

# Usage: install_from SOURCE_DIRECTORY [MAKE_VARIABLE...]
#
# Builds and installs it, and prints the directory that holds its server's bin/.
install_from() {
	local scripts=$root/scripts install=$1-install
	local root=$1
	(umask 022 && project_make -j"$(nproc)" install DESTDIR="$install" "${@:2}") >/dev/null &&
		"$scripts/copy-server" "$install" &&
		dirname "$install$("$PG_CONFIG" --bindir)"
}

# The installed version that is furthest from PG_CONFIG's.
find_other_pg_config() {
	local own major
	own=$(pg_config_major)
	for major in $(seq "$oldest_major" "$newest_major" |
		awk -v own="$own" '$1 != own { print ($1 - own) ^ 2, $1 }' | sort -rn | cut -d ' ' -f 2); do
		! "$root/scripts/find-postgresql" "$major" 2>/dev/null || return 0
	done
}

install_for_other_server() {
	local source=$DBQUEUE_SANDBOX/other other=${OTHER_PG_CONFIG-$(find_other_pg_config)}
	[[ -n $other ]] || return 0
	command -v "$other" >/dev/null || die "OTHER_PG_CONFIG is \"$other\", which is not a program"

	echo "== building for $("$other" --version) too"
	mkdir "$source"
	copy_checkout "$source"
	DBQUEUE_OTHER_SERVER=$(PG_CONFIG=$other install_from "$source" WITH_CLIENTS=no)
	export DBQUEUE_OTHER_SERVER
}

install_earlier_commit() {
	local source=$DBQUEUE_SANDBOX/earlier commit
	if ! commit=$(git -C "$root" rev-parse --verify --quiet --end-of-options "$released^{commit}" 2>/dev/null); then
		# An archive or a shallow clone has no history, and skips these tests.
		[[ -z ${UPGRADE_FROM:-}${CI:-} ]] || die "\"$released\" is not a commit of this repository"
		return 0
	fi

	echo "== building $released too"
	mkdir "$source"
	git -C "$root" archive "$commit" | tar -C "$source" -x
	DBQUEUE_EARLIER_COMMIT=$(COPT='' install_from "$source" CLIENT_PREFIX=/clients)
	export DBQUEUE_EARLIER_COMMIT DBQUEUE_EARLIER_SOURCE=$source DBQUEUE_EARLIER_CLIENTS=$source-install/clients
}

# Usage: install_what_tests_need FILE...
install_what_tests_need() {
	! grep -qw other_server "$@" || install_for_other_server
	! grep -qw earlier_commit "$@" || install_earlier_commit
	# The server's user has to read what npm writes.
	! grep -qE '^# Needs:.* node\b' "$@" || (umask 022 && install_npm_packages examples/workers) ||
		echo "npm could not install the driver for Node.js, so its test will fail."
}
