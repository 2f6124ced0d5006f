# The files that carry the version, and the packages. Included by the Makefile.

debian/changelog: debian/control.in dbqueue.control
	printf 'dbqueue (%s) unstable; urgency=medium\n\n  * Release %s.\n\n -- %s  %s\n' \
		'$(EXTVERSION)' '$(EXTVERSION)' "$$(sed -n 's/^Maintainer: //p' $<)" \
		"$$(date -R -r dbqueue.control)" >$@

debian/control: debian/control.in debian/pgversions
	touch $@
	pg_buildext updatecontrol

dist:
	@scripts/make-package archive dist
deb:
	@scripts/make-package debian dist

.PHONY: dist deb
