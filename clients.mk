# libdbqueue and the dbqueue command. They need nothing of the server, so this file also works
# alone: make -f clients.mk install CLIENT_PREFIX=/opt/dbqueue

CLIENT_PREFIX ?= /usr/local
CLIENT_BINDIR ?= $(CLIENT_PREFIX)/bin
CLIENT_LIBDIR ?= $(CLIENT_PREFIX)/lib
CLIENT_INCLUDEDIR ?= $(CLIENT_PREFIX)/include
PKG_CONFIG ?= pkg-config
CFLAGS ?= -O2 -g

version := $(shell sed -n "s/^default_version *= *'\(.*\)'/\1/p" dbqueue.control)
soname := libdbqueue.so.0
out := .build/clients
cxx_parts := $(patsubst src/client/cxx/%,%,$(wildcard src/client/cxx/dbqueue/*.hpp))

packages := libpq jansson libmicrohttpd
missing := $(foreach package,$(packages),$(shell $(PKG_CONFIG) --exists $(package) 2>/dev/null || echo $(package)))
# libcsv has no file for pkg-config.
missing += $(shell $(CC) $(CPPFLAGS) -E -include csv.h -x c /dev/null >/dev/null 2>&1 || echo libcsv)
missing := $(strip $(missing))

ifneq ($(shell uname -s),Linux)
obstacle := they need Linux
else ifneq ($(missing),)
obstacle := $(PKG_CONFIG) does not find $(missing) \
	(on Debian and Ubuntu, install pkgconf libpq-dev libjansson-dev libmicrohttpd-dev libcsv-dev)
else ifeq ($(MAKECMDGOALS) $(origin CLIENT_PREFIX) $(DESTDIR),install file )
# Someone who installs the extension into a PostgreSQL of their own may not be root.
obstacle := $(shell test -w $(CLIENT_PREFIX) || echo $(CLIENT_PREFIX) is not writable, so set CLIENT_PREFIX)
endif

ifneq ($(obstacle),)
all install:
	@echo 'Leaving out libdbqueue and the dbqueue command: $(obstacle).'
else
objects_in = $(patsubst %.c,$(out)/%.o,$(sort $(wildcard $(1:%=src/%/*.c))))
library_objects := $(call objects_in,client client/sql client/socket)
command_objects := $(call objects_in,cli cli/enqueue cli/work console console/actions console/routes)

cppflags := -Isrc -Isrc/client -I$(out) -D_GNU_SOURCE -DDBQUEUE_VERSION='"$(version)"' \
	$(shell $(PKG_CONFIG) --cflags $(packages)) $(CPPFLAGS)
cflags := -std=c11 -Wall -Wextra -Wmissing-prototypes -fPIC -pthread -fvisibility=hidden $(CFLAGS) $(COPT)
library_libs := $(shell $(PKG_CONFIG) --libs libpq jansson) -lnng
command_libs := $(shell $(PKG_CONFIG) --libs libmicrohttpd) -lcsv $(library_libs)

all: $(out)/$(soname) $(out)/dbqueue

# Rewritten only when its text changes, so that other flags or a removed file rebuild everything.
settings := $(subst ','\'',$(CC) $(cppflags) $(cflags) $(LDFLAGS) $(library_objects) $(command_objects))
$(out)/settings: FORCE
	@! command -v bash >/dev/null || \
		scripts/need-packages --check libraries -- $(CC) $(cppflags) $(cflags) $(LDFLAGS) $(filter -L%,$(library_libs))
	@mkdir -p $(@D)
	@echo '$(settings)' | cmp -s - $@ || echo '$(settings)' >$@

$(out)/%.o: %.c $(out)/settings
	@mkdir -p $(@D)
	$(CC) $(cppflags) $(cflags) -MMD -MP -c -o $@ $<
-include $(library_objects:.o=.d) $(command_objects:.o=.d)

# The console's pages are built into the command by rules of its own.
-include src/console/console.mk

$(out)/$(soname): $(library_objects)
	$(CC) $(cflags) $(LDFLAGS) -shared -Wl,-soname,$(soname) -o $@ $^ $(library_libs)

# The command holds its own copy of the library, so it runs from any prefix.
$(out)/dbqueue: $(command_objects) $(library_objects)
	$(CC) $(cflags) $(LDFLAGS) -o $@ $^ $(command_libs)

install: all
	install -d '$(DESTDIR)$(CLIENT_BINDIR)' '$(DESTDIR)$(CLIENT_INCLUDEDIR)/dbqueue' \
		'$(DESTDIR)$(CLIENT_LIBDIR)/pkgconfig'
	install -m 755 $(out)/dbqueue '$(DESTDIR)$(CLIENT_BINDIR)'
	install -m 644 src/client/dbqueue.h src/client/cxx/dbqueue.hpp '$(DESTDIR)$(CLIENT_INCLUDEDIR)'
	install -m 644 $(addprefix src/client/cxx/,$(cxx_parts)) '$(DESTDIR)$(CLIENT_INCLUDEDIR)/dbqueue'
	install -m 644 $(out)/$(soname) '$(DESTDIR)$(CLIENT_LIBDIR)'
	ln -sf $(soname) '$(DESTDIR)$(CLIENT_LIBDIR)/libdbqueue.so'
	sed -e 's|@libdir@|$(CLIENT_LIBDIR)|' -e 's|@includedir@|$(CLIENT_INCLUDEDIR)|' \
		-e 's|@version@|$(version)|' src/client/dbqueue.pc.in | \
		install -m 644 /dev/stdin '$(DESTDIR)$(CLIENT_LIBDIR)/pkgconfig/dbqueue.pc'
	$(if $(DESTDIR),,[ "$$(id -u)" != 0 ] || /sbin/ldconfig)

print-cppflags:
	@printf '%s\n' $(cppflags) -Isrc/client/cxx
endif

uninstall:
	rm -f '$(DESTDIR)$(CLIENT_BINDIR)/dbqueue' '$(DESTDIR)$(CLIENT_INCLUDEDIR)/dbqueue.h' \
		'$(DESTDIR)$(CLIENT_LIBDIR)/$(soname)' '$(DESTDIR)$(CLIENT_LIBDIR)/libdbqueue.so' \
		'$(DESTDIR)$(CLIENT_LIBDIR)/pkgconfig/dbqueue.pc' \
		$(patsubst %,'$(DESTDIR)$(CLIENT_INCLUDEDIR)/%',dbqueue.hpp $(cxx_parts))
	! test -d '$(DESTDIR)$(CLIENT_INCLUDEDIR)/dbqueue' || \
		rmdir --ignore-fail-on-non-empty '$(DESTDIR)$(CLIENT_INCLUDEDIR)/dbqueue'

.PHONY: all install uninstall print-cppflags FORCE
