EXTENSION = dbqueue
EXTVERSION := $(shell sed -n "s/^default_version *= *'\(.*\)'/\1/p" $(EXTENSION).control)

MODULE_big = dbqueue
SERVER_FOLDERS = core json catalog admin message queue/* net net/* qtm service/* service
SOURCES := $(sort $(wildcard src/module.c $(SERVER_FOLDERS:%=src/%/*.c)))
# Sanitized and fuzzing builds link in code of their own.
SOURCES += $(TEST_SOURCES)
OBJS = $(SOURCES:.c=.o)

SQL_PARTS := $(addprefix sql/,$(shell grep '^[a-z]' sql/parts))
RELEASES := $(patsubst sql/update/from-%.sql,%,$(wildcard sql/update/from-*.sql))
DATA_built = $(patsubst %,$(EXTENSION)--%.sql,$(EXTVERSION) $(RELEASES:=--$(EXTVERSION)))

PG_CPPFLAGS = -Isrc -I$(libpq_srcdir) -idirafter scripts/include -DDBQUEUE_VERSION='"$(EXTVERSION)"'
PG_CFLAGS = -Wno-declaration-after-statement -fvisibility=hidden
SHLIB_LINK_INTERNAL = $(libpq)
SHLIB_LINK = -lnng $(TEST_LIBS)

REGRESS := $(sort $(basename $(notdir $(wildcard test/sql/*.sql))))
REGRESS_OPTS = --inputdir=test --load-extension=$(EXTENSION) --encoding=UTF8 --no-locale
ISOLATION := $(sort $(basename $(notdir $(wildcard test/specs/*.spec))))
ISOLATION_OPTS = --inputdir=test --load-extension=$(EXTENSION) --encoding=UTF8 --no-locale
PROVE_TESTS := $(sort $(wildcard test/t/*.pl))
TAP_TESTS := $(if $(PROVE_TESTS),1)

EXTRA_CLEAN = $(OBJS:.o=.d) .build test/output

ifndef PG_CONFIG
PG_CONFIG := $(or $(shell scripts/find-postgresql 2>/dev/null),pg_config)
endif
PGXS := $(wildcard $(shell $(PG_CONFIG) --pgxs 2>/dev/null))

ifneq ($(PGXS),)
# The JIT's bitcode is optional, and needs the very clang that built the server.
server_clang := $(or $(CLANG),$(shell sed -n 's/^CLANG *= *//p' $(dir $(PGXS))../Makefile.global))
ifeq ($(shell command -v '$(firstword $(server_clang))'),)
override with_llvm = no
endif

include $(PGXS)

PG_PROVE_FLAGS += -I test/perl

# A binary distribution may name the compiler that built it, without shipping it. The system's
# may be older: gcc knows this warning from version 14.
ifeq ($(shell command -v $(firstword $(CC))),)
CC = cc
endif
ifneq ($(shell $(CC) -Werror -Wmissing-variable-declarations -E - </dev/null >/dev/null 2>&1; echo $$?),0)
override CFLAGS := $(filter-out -Wmissing-variable-declarations,$(CFLAGS))
endif

# A stamp is rewritten only when its text changes, so that another PG_CONFIG, other flags or a
# removed file rebuild what depends on it.
define stamp
@mkdir -p $(@D)
@echo '$(subst ','\'',$(1))' | cmp -s - $@ || echo '$(subst ','\'',$(1))' >$@
endef

.build/flags: FORCE | check-needs
	$(call stamp,$(VERSION) $(includedir_server) $(CC) $(COPT) $(EXTVERSION))
.build/files: FORCE | check-needs
	$(call stamp,$(SOURCES) $(SQL_PARTS))

$(OBJS): %.o: %.c .build/flags Makefile
	$(COMPILE.c) -MMD -MP -o $@ $<
$(OBJS:.o=.bc): %.bc: %.o
$(shlib): .build/files
-include $(OBJS:.o=.d)

# Two builds share memory only if they are of the same code.
source_checksum := $(firstword $(shell cat $(SOURCES) $(sort $(wildcard $(addsuffix *.h,$(dir $(SOURCES))))) | cksum))
.build/checksum: FORCE
	$(call stamp,$(source_checksum))
src/core/shared.o: .build/checksum
src/core/shared.o src/core/shared.bc print-cppflags: override CPPFLAGS += -DDBQUEUE_CHECKSUM='"$(source_checksum)"'

include sql.mk

# The clients have a make of their own, since the server's flags do not suit them.
ifneq ($(WITH_CLIENTS),no)
all: all-clients
install: install-clients
uninstall: uninstall-clients
endif
all-clients install-clients uninstall-clients: %-clients:
	@$(MAKE) --no-print-directory -f clients.mk $*
install-clients: all-clients
all-clients: | check-needs

print-cppflags:
	@printf '%s\n' $(CPPFLAGS)
else
all install installcheck: check-needs
	@echo '"$(PG_CONFIG) --pgxs" names no file: install the server headers, or set PG_CONFIG.' >&2; false
endif

# Names what is missing before the compiler meets it. The script needs bash, but the build does not.
check-needs:
	@! command -v bash >/dev/null || PG_CONFIG='$(PG_CONFIG)' scripts/need-packages --check compile -- \
		$(CC) $(CPPFLAGS) $(CFLAGS) $(LDFLAGS) $(filter -L%,$(libpq))

# These targets install what they need, so they must work without PGXS.
test:
	@PG_CONFIG='$(PG_CONFIG)' scripts/run-tests $(TESTS)
test-all:
	@PG_CONFIG='$(PG_CONFIG)' TEST_GROUPS='$(or $(TEST_GROUPS),basic extra)' scripts/run-tests $(TESTS)
demo:
	@PG_CONFIG='$(PG_CONFIG)' demo/run
bench:
	@PG_CONFIG='$(PG_CONFIG)' test/bench/run $(WORKLOADS)
torture:
	@PG_CONFIG='$(PG_CONFIG)' test/torture/run '$(SECONDS)' '$(SEED)'
fuzz:
	@PG_CONFIG='$(PG_CONFIG)' test/fuzz/run $(PARSERS)
lint:
	@PG_CONFIG='$(PG_CONFIG)' .ci/lint $(FILES)
format:
	clang-format -i $(or $(FILES),$$(find src test examples -name '*.[ch]' -o -name '*.[ch]pp'))

include dist.mk

.PHONY: test test-all demo bench torture fuzz lint format
.PHONY: check-needs print-cppflags all-clients install-clients uninstall-clients FORCE
