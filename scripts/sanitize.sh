# shellcheck shell=bash
# What scripts/with-server does under SANITIZE=1: our code is built with AddressSanitizer and UBSan,
# and a stock server is started with their runtime.

is_sanitized() {
	[[ ${SANITIZE:-0} != 0 ]]
}

# Clang has one runtime for both. With GCC's two, UBSan's reports would miss the log directory.
sanitizer_runtime() {
	clang -print-file-name="libclang_rt.asan-$(uname -m).so"
}

# The coverage counters let "make fuzz" use the same objects. Without -fwrapv, UBSan sees overflows.
# Warnings are left to the ordinary build, since the server's flags are meant for its own compiler.
use_sanitizer_flags() {
	local flags=(
		-O1 '-fsanitize=address,undefined,fuzzer-no-link' -fno-sanitize-recover=all -shared-libsan
		-fno-omit-frame-pointer -fno-wrapv -U_FORTIFY_SOURCE
		"-Wl,-rpath,$(dirname "$(sanitizer_runtime)")"
		-Qunused-arguments -w
	)
	export CC=clang COPT="${COPT:-} ${flags[*]}"
	export TEST_SOURCES="test/sanitize/red_zones.c ${TEST_SOURCES:-}"
}

# Usage: preload_sanitizer POSTGRES PKG_CONFIG_FILE
#
# The runtime must be a program's first library. An empty one starts it before any other library's
# constructor: starting within p11-kit's, it would leave gettext locked.
#
# initdb's servers, which never load dbqueue, are faster without it. The server frees nothing at
# exit, so only the clients are checked for leaks.
preload_sanitizer() {
	local runtime starter=$1.starter.so
	runtime=$(sanitizer_runtime)
	clang -shared -fsanitize=address -shared-libsan -Wl,-z,initfirst -o "$starter" -x c /dev/null

	mv "$1" "$1.stock"
	cat >"$1" <<-SCRIPT
		#!/usr/bin/env bash
		[[ \$1 =~ ^(-V|--boot|--check)\$ || \$* == --single*template1 ]] ||
			export LD_PRELOAD='$runtime $starter' ASAN_OPTIONS=\$ASAN_OPTIONS:detect_leaks=0
		exec -a "\$0" "\$0.stock" "\$@"
	SCRIPT
	chmod 755 "$1" "$starter"
	[[ ! -f $2 ]] || sed -i "s|^Libs:|& -Wl,--no-as-needed,$runtime,$starter,-rpath,${runtime%/*}|" "$2"
}

# Usage: collect_sanitizer_reports DIRECTORY
#
# Each process reports into a file, so it makes no difference who reads its output or its status.
collect_sanitizer_reports() {
	mkdir -m 1777 "$1"
	export ASAN_OPTIONS="log_path=$1/report:print_cmdline=1:handle_abort=1:handle_sigill=1"
	ASAN_OPTIONS+=:allow_addr2line=1:detect_stack_use_after_return=1:quarantine_size_mb=16
	export UBSAN_OPTIONS="log_path=$1/report:print_stacktrace=1"
}

# Usage: show_sanitizer_reports DIRECTORY KEPT_DIRECTORY
#
# Fails if there are any.
show_sanitizer_reports() {
	local reports=("$1"/report.*)
	[[ -e ${reports[0]} ]] || return 0
	mkdir -p "$2"
	cp "${reports[@]}" "$2"
	head -n 40 "${reports[@]:0:2}"
	echo "Failed: ${#reports[@]} sanitizer report(s), kept in $2"
	return 1
}
