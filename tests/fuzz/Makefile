# Builds a fuzzer from each C file in this folder. run.sh calls it, from the project's root.
OUT := build/fuzz
CC := $(shell command -v clang-14 || echo clang)
FLAGS := -std=c11 -D_GNU_SOURCE -I. -g -O1 -fsanitize=fuzzer,address,undefined \
	-fno-sanitize-recover=all -fsanitize-coverage-ignorelist=tests/fuzz/untraced.txt
# Some releases of Debian and Ubuntu use the second name.
OTF2 := $(if $(findstring /,$(shell $(CC) -print-file-name=libotf2.so)),otf2,open-trace-format2)
LIBRARIES := -Wl,--as-needed -lpfm -lz -ldl -liberty -ldw -lelf -l$(OTF2)

SOURCES := $(shell python3 sources.py)
PRODUCT := $(SOURCES:%.c=$(OUT)/objects/%.o)
SUPPORT := $(patsubst %.c,$(OUT)/objects/%.o,$(wildcard tests/fuzz/support/*.c))
FUZZERS := $(patsubst tests/fuzz/%.c,$(OUT)/%,$(wildcard tests/fuzz/*.c))

SPECIMENS := $(OUT)/specimens/4.so $(OUT)/specimens/5.so

all: $(FUZZERS) $(SPECIMENS)

# Small ELF files to start from, with DWARF of that version.
COMPILER_4 := $(CC) -x c++
COMPILER_5 := gcc
$(OUT)/specimens/%.so: tests/fuzz/specimens/specimen.c tests/fuzz/Makefile
	mkdir -p $(@D)
	$(COMPILER_$*) -O2 -gdwarf-$* -fPIC -shared -nostdlib \
		-Wl,-z,noseparate-code,-z,norelro,--build-id -o $@ $<
	objcopy --only-keep-debug $@ $@.debug
	objcopy --strip-all --add-gnu-debuglink=$@.debug $@ $@.stripped

$(OUT)/objects/%.o: %.c tests/fuzz/Makefile tests/fuzz/untraced.txt
	mkdir -p $(@D)
	$(CC) $(FLAGS) -MMD -MP -c -o $@ $<

$(OUT)/product.a: $(PRODUCT)
	rm -f $@
	ar qcsT $@ $^

# A harness that defines __wrap_NAME gets the product's calls of NAME.
$(FUZZERS): $(OUT)/%: $(OUT)/objects/tests/fuzz/%.o $(SUPPORT) $(OUT)/product.a
	$(CC) $(FLAGS) -o $@ $^ $(LIBRARIES) $$(nm $< | sed -n 's/.* T __wrap_/-Wl,--wrap=/p')

-include $(PRODUCT:.o=.d) $(wildcard $(OUT)/objects/tests/fuzz/*.d $(OUT)/objects/tests/fuzz/*/*.d)
