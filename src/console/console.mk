# Builds the console's pages, the two libraries that they use, and its queries into the dbqueue command.

CHART_JS ?= /usr/share/javascript/chart.js/chart.min.js
DAGRE_JS ?= /usr/lib/python3/dist-packages/xstatic/pkg/dagre/data/dagre.min.js

pages := $(sort $(wildcard $(addprefix src/console/pages/,*.html *.css *.js *.svg */*.js)))
assets := $(foreach page,$(pages),$(page:src/console/pages/%=%)=$(page)) \
	$(addprefix chart.min.js=,$(wildcard $(CHART_JS))) $(addprefix dagre.min.js=,$(wildcard $(DAGRE_JS)))
queries := $(sort $(wildcard src/console/queries/*.sql))
absent_libraries := $(filter-out $(wildcard $(CHART_JS) $(DAGRE_JS)),$(CHART_JS) $(DAGRE_JS))

$(out)/asset_list: FORCE
	@mkdir -p $(@D)
	@echo '$(assets) $(queries)' | cmp -s - $@ || echo '$(assets) $(queries)' >$@

$(out)/assets.c: src/console/embed $(out)/asset_list $(pages) $(wildcard $(CHART_JS) $(DAGRE_JS))
	$(if $(absent_libraries),@echo 'The console will lack its charts or diagram: there is no $(absent_libraries).')
	src/console/embed assets $(assets) >$@.new && mv $@.new $@

$(out)/query_files.c: src/console/embed $(out)/asset_list $(queries)
	src/console/embed query_files $(join $(queries:src/console/queries/%.sql=%=),$(queries)) >$@.new && mv $@.new $@

$(out)/assets.o $(out)/query_files.o: %.o: %.c src/console/routes/assets.h $(out)/settings
	$(CC) $(cppflags) $(cflags) -c -o $@ $<

command_objects += $(out)/assets.o $(out)/query_files.o
