# shellcheck shell=bash disable=SC2154 # root comes from common.sh, and compiler from need-packages
# The tests of scripts/need-packages. Each tries the thing itself, since a related file can come from
# another package. Those for PostgreSQL's server and its headers are in common.sh.

has_compiler() {
	"${compiler[0]}" --version >/dev/null 2>&1
}

# Usage: links OPTION..., with a program on standard input.
links() {
	local program status=0
	program=$(mktemp)
	"${compiler[@]}" -w -x c - -o "$program" "$@" || status=$?
	rm -f "$program"
	return "$status"
}

has_c_library() {
	links <<<$'#include <stdio.h>\nint main(void) { return puts("") < 0; }'
}

# Usage: has_library NAME HEADER FUNCTION
#
# Until there is a compiler to ask, a header in its usual place has to do.
has_library() {
	if ! has_compiler; then
		[[ -f /usr/include/$2 || -f /usr/include/postgresql/$2 ]]
		return
	fi
	links "-l$1" <<-C
		#include <$2>
		int main(void) { void *volatile function = (void *) $3; return !function; }
	C
}

# Usage: has_module NAME HEADER, for a library that the build finds with pkg-config.
has_module() {
	if command -v "${PKG_CONFIG:-pkg-config}"; then
		"${PKG_CONFIG:-pkg-config}" --exists "$1"
	else
		[[ -f /usr/include/$2 ]]
	fi
}

# Prints MAJOR.MINOR from the header that the compiler finds, or nothing.
nng_version() {
	{ "${compiler[@]}" -w -E -x c - 2>/dev/null || true; } \
		<<<$'#include <nng/nng.h>\nfound_nng NNG_MAJOR_VERSION NNG_MINOR_VERSION' |
		sed '/^#/d' | tr '\n' ' ' | sed -nE 's/.*found_nng +([0-9]+) +([0-9]+) *$/\1.\2/p'
}

has_test_drivers() {
	local drivers
	drivers=$(test_driver_dir) &&
		[[ -x $drivers/regress/pg_regress && -x $drivers/isolation/pg_isolation_regress ]]
}

# Usage: has_page_library VARIABLE, whose default is in the console's makefile.
has_page_library() {
	[[ -f ${!1:-$(sed -n "s/^$1 ?= //p" "$root/src/console/console.mk")} ]]
}

# Usage: has_python_module NAME
has_python_module() {
	"${PYTHON:-/usr/bin/python3}" -c "import $1"
}

# ESLint's own range: 18.18, 20.9, or anything from 21.1.
has_node() {
	[[ $(node --version) =~ ^v([0-9]+)\.([0-9]+) ]] || return
	local major=${BASH_REMATCH[1]} minor=${BASH_REMATCH[2]}
	(((major == 18 && minor >= 18) || (major == 20 && minor >= 9) || major * 100 + minor >= 2101))
}

# Usage: is_installed DEBIAN_PACKAGE
is_installed() {
	[[ $(dpkg-query --show --showformat='${db:Status-Status}' "$1") == installed ]]
}

# Usage: is_available DEBIAN_PACKAGE
is_available() {
	[[ $(LC_ALL=C apt-cache policy "^${1//./\\.}\$" 2>/dev/null) =~ Candidate:\ [0-9] ]]
}
