# The extension's scripts. Included by the Makefile.

install_script := $(EXTENSION)--$(EXTVERSION).sql

# awk ends each part with a newline, whether or not the file does.
$(install_script): $(SQL_PARTS) .build/files
	awk 1 $(SQL_PARTS) </dev/null >$@

# An update changes what a release has stored, and then runs the same parts over what is there.
$(EXTENSION)--%--$(EXTVERSION).sql: sql/update/from-%.sql sql/update/finish-%.sql sql/update/lock.sql \
		sql/update/rerun.sed $(install_script)
	printf '%s\n' '\echo Use "ALTER EXTENSION dbqueue UPDATE" to load this file. \quit' >$@.part
	sed -E -f sql/update/rerun.sed sql/base/library.sql sql/update/lock.sql $< $(install_script) \
		$(word 2,$^) >>$@.part
	mv $@.part $@
