# Tests, benchmarks and lint; included by the Makefile.

TESTS := $(patsubst %.c,$(BUILD)/%,$(sort $(wildcard tests/*/test_*.c)))
BENCHMARKS := $(patsubst %.c,$(BUILD)/%,$(sort $(wildcard tests/speed/*.c)))
SUPPORT := $(patsubst %.c,$(BUILD)/%.o,$(wildcard tests/support/*.c))
ALL_C := $(sort $(shell find $(FOLDERS) tests -name '*.[ch]'))
SCRIPTS := .ci/run .ci/install $(shell find $(FOLDERS) configs tests -name '*.sh')
SANITIZERS := -fsanitize=address,undefined,float-cast-overflow -fno-sanitize-recover=all

.PHONY: test check programs sanitize bench lint format

$(TESTS) $(BENCHMARKS): %: %.o $(SUPPORT) $(ARCHIVE)
	@echo "LD $@"
	@$(CC) $(CFLAGS) $(LDFLAGS) -o $@ $^ $(LIBRARIES) -lcmocka

# Emulated 64-byte vectors are passed between static functions only.
$(BUILD)/tests/support/emulated.o: WARNINGS += -Wno-psabi

programs: $(BUILD)/patchstream $(TESTS) $(BENCHMARKS)

test:
	@.ci/install build test
	@$(MAKE) --no-print-directory -j$(JOBS) check

# --directives shows each test that is skipped.
check: programs
	@PATCHSTREAM=$(abspath $(BUILD))/patchstream prove -j$(JOBS) --directives \
		--exec tests/support/tap.sh $(TESTS)

sanitize:
	@$(MAKE) --no-print-directory test BUILD=$(BUILD)/sanitize CFLAGS='-O2 -g1 $(SANITIZERS)'

bench:
	@.ci/install build test
	@$(MAKE) --no-print-directory -j$(JOBS) all $(BENCHMARKS)
	@set -e; for program in $(BENCHMARKS); do PATCHSTREAM=$(abspath $(BUILD))/patchstream $$program; done

lint:
	@.ci/install build test lint
	@echo clang-format
	@clang-format --dry-run --Werror $(ALL_C)
	shellcheck $(SCRIPTS)
	@$(MAKE) --no-print-directory -k -j$(JOBS) $(addprefix tidy/,$(filter %.c,$(ALL_C)))

tidy/%.c:
	@out=$$(clang-tidy --quiet $*.c -- $(LANGUAGE) $(WARNINGS) $(INCLUDES) $(ISA) 2>&1) || \
		{ printf '%s\n' "$$out"; exit 1; }

format:
	clang-format -i $(ALL_C)
