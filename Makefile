# `make && make install && make installcheck` works as for any extension.
#
# Each task below is the script of that name in scripts/, which says what it does. Tasks install
# what they need, so they must not depend on PGXS.
TASKS = deps demo test lint bench matrix sanitize dist deb distcheck freshcheck

.DEFAULT_GOAL = all
.PHONY: $(TASKS)
$(TASKS):
	@scripts/$@ $($@_ARGUMENTS)

bench_ARGUMENTS = $(if $(ONLY),--only '$(ONLY)') $(if $(THREADS),--threads $(THREADS)) \
	$(if $(REPEATS),--repeats $(REPEATS)) $(if $(SETS),--sets '$(SETS)')

ifneq ($(filter-out $(TASKS),$(or $(MAKECMDGOALS),all)),)

EXTENSION = cluster
EXTVERSION := $(shell sed -n "s/^default_version = '\(.*\)'/\1/p" cluster.control)
PG_CONFIG ?= pg_config
ROOT = .
BUILD = build/extension

# Before PGXS, whose own failures do not name their cause.
ifneq ($(filter-out clean uninstall,$(or $(MAKECMDGOALS),all)),)
REFUSAL := $(shell sh scripts/preflight build '$(PG_CONFIG)' \
	'$(if $(filter command line,$(origin CC)),$(CC))')
$(if $(REFUSAL),$(error $(REFUSAL)))
endif

MODULE_big = cluster
OBJS = $(call objects,$(wildcard $(ROOT)/src/*/*.c $(ROOT)/src/*/*/*.c))
INSTALL_SQL = build/cluster--$(EXTVERSION).sql
UPDATE_SQL = build/cluster--0.1.0--$(EXTVERSION).sql
DATA_built = $(INSTALL_SQL) $(UPDATE_SQL)
# Libraries share one namespace in a backend, so only the SQL entry points are exported.
SHLIB_LINK = -pthread -lm -Wl,--version-script=$(ROOT)/src/exports.map
EXTRA_CLEAN = build

REGRESS ?= $(sort $(basename $(notdir $(wildcard test/sql/*.sql))))
REGRESS_OPTS = --inputdir=test --encoding=UTF8 --load-extension=pgtap --load-extension=cluster

COMPILE = $(CC) $(CPPFLAGS) $(CFLAGS) \
	-fno-semantic-interposition -isystem $(includedir_server)

include src/engine/engine.mk

# The JIT gains nothing from our bitcode, and cannot follow the per-width objects.
override with_llvm = no
PGXS := $(shell $(PG_CONFIG) --pgxs)
include $(PGXS)

# We declare variables where they are first used. The second flag is too new for gcc 12, which may
# not be the compiler that built the server.
override CFLAGS := $(filter-out -Wdeclaration-after-statement -Wmissing-variable-declarations,$(CFLAGS))

# Both scripts are made from the same definitions. The folder is a prerequisite, to notice a removal.
SQL_HEADER = sql/00_header.sql
SQL_DEFINITIONS = $(filter-out $(SQL_HEADER),$(sort $(wildcard sql/*.sql)))
.DELETE_ON_ERROR:

$(INSTALL_SQL): $(SQL_HEADER) $(SQL_DEFINITIONS) sql/.
	@mkdir -p $(@D)
	cat $(SQL_HEADER) $(SQL_DEFINITIONS) >$@

$(UPDATE_SQL): $(INSTALL_SQL) $(wildcard sql/update/*)
	cat $(SQL_HEADER) sql/update/before.sql >$@
	awk -f sql/update/replace.awk sql/update/kept.txt $(SQL_DEFINITIONS) >>$@
	cat sql/update/after.sql >>$@

.PHONY: objects
objects: $(OBJS)

# Objects that were built for another PostgreSQL would not load.
$(OBJS): $(BUILD)/postgres-version Makefile
.PHONY: always
$(BUILD)/postgres-version: always
	@mkdir -p $(@D) && echo $(VERSION) | cmp -s - $@ || echo $(VERSION) >$@

endif
