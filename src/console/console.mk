# Builds the console's pages, and the two libraries that they use, into the dbqueue command.

CHART_JS ?= /usr/share/javascript/chart.js/chart.min.js
DAGRE_JS ?= /usr/lib/python3/dist-packages/xstatic/pkg/dagre/data/dagre.min.js

pages := $(sort $(wildcard $(addprefix src/console/pages/,*.html *.css *.js *.svg */*.js)))
assets := $(foreach page,$(pages),$(page:src/console/pages/%=%)=$(page)) \
	$(addprefix chart.min.js=,$(wildcard $(CHART_JS))) $(addprefix dagre.min.js=,$(wildcard $(DAGRE_JS)))
absent_libraries := $(filter-out $(wildcard $(CHART_JS) $(DAGRE_JS)),$(CHART_JS) $(DAGRE_JS))

$(out)/asset_list: FORCE
	@mkdir -p $(@D)
	@echo '$(assets)' | cmp -s - $@ || echo '$(assets)' >$@

$(out)/assets.c: src/console/embed $(out)/asset_list $(pages) $(wildcard $(CHART_JS) $(DAGRE_JS))
	$(if $(absent_libraries),@echo 'The console will lack its charts or diagram: there is no $(absent_libraries).')
	src/console/embed $(assets) >$@.new && mv $@.new $@

$(out)/assets.o: $(out)/assets.c src/console/assets.h $(out)/settings
	$(CC) $(cppflags) $(cflags) -c -o $@ $<

command_objects += $(out)/assets.o
