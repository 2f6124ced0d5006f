# A fuzzer is the command, with libFuzzer's main in place of its own.
include clients.mk

# -fsanitize=fuzzer would put the C++ library before the sanitizers' runtime, which must be first.
fuzzer_libs := $(shell $(CC) -print-file-name=libclang_rt.fuzzer-$$(uname -m).a) -lstdc++ -lm
fuzzed_objects := $(filter-out %/main.o,$(command_objects)) $(library_objects)

$(out)/fuzz_%: test/fuzz/clients/%.c $(wildcard test/fuzz/clients/*.h) test/fuzz/clients.mk $(fuzzed_objects)
	$(CC) $(cppflags) $(cflags) $(LDFLAGS) -o $@ $< $(fuzzed_objects) $(command_libs) $(fuzzer_libs)
