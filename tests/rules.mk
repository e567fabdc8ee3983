# Tests, benchmarks and lint; included by the Makefile.

TESTS := $(patsubst %.c,$(BUILD)/%,$(sort $(wildcard tests/*/test_*.c)))
BENCHMARKS := $(patsubst %.c,$(BUILD)/%,$(sort $(wildcard tests/speed/*.c)))
SUPPORT := $(patsubst %.c,$(BUILD)/%.o,$(wildcard tests/support/*.c))
ALL_C := $(sort $(shell find $(FOLDERS) examples tests -name '*.[ch]'))
SCRIPTS := .ci/run .ci/install $(shell find $(FOLDERS) configs tests -name '*.sh')
PYTHON_SOURCES := $(wildcard python/*/*.py examples/*.py) setup.py
PYTHON_FILES := $(PYTHON_SOURCES) $(wildcard tests/*/*.py)
# These call on NumPy, OpenCV, COLMAP and Chromium, and on `make install`.
WITNESSES ?= $(wildcard tests/witness/test_*.py)
SANITIZERS := -fsanitize=address,undefined,float-cast-overflow -fno-sanitize-recover=all

.PHONY: test check programs sanitize bench traffic accuracy quick-accuracy reconstruction fuzz kills lint format

# The flag spares the linker from reading the hundreds of libraries that FFmpeg's depend on.
$(TESTS) $(BENCHMARKS): %: %.o $(SUPPORT) $(ARCHIVE)
	@echo "LD $@"
	@$(CC) $(CFLAGS) $(LDFLAGS) -Wl,--allow-shlib-undefined -o $@ $(filter %.o,$^) $(ARCHIVE) \
		$(LIBRARIES) -lcmocka

$(BUILD)/tests/fuzz/test_replay: $(BUILD)/tests/fuzz/targets.o

# Emulated 64-byte vectors are passed between static functions only.
$(BUILD)/tests/support/emulated_%.o: WARNINGS += -Wno-psabi
# Unrolling the emulation takes the compiler minutes, and would save the tests a moment.
$(BUILD)/tests/support/emulated_%.o: override CFLAGS += -Og

# A user's program is linked against a stand-in that has the released soname and functions, so that
# it meets the real library only when it runs.
RELEASE := $(BUILD)/tests/release

$(RELEASE)/stub.so: tests/release/0.1.0/functions.txt
	@mkdir -p $(@D)
	@sed 's/.*/void &(void) {}/' $< | $(CC) -shared -fPIC -Wl,-soname,libpatchstream.so.0 -o $@ -x c -

$(RELEASE)/program: $(RELEASE)/program.o $(RELEASE)/stub.so
	@echo "LD $@"
	@$(CC) $(CFLAGS) $(LDFLAGS) -o $@ $^ -lm

programs: all $(TESTS) $(BENCHMARKS) $(RELEASE)/program

test:
	@.ci/install build test
	@$(MAKE) --no-print-directory -j$(JOBS) check

# Many tests wait, so one more runs than there are cores. Still more would starve the learners, which
# lower their own priority. The long tests go first, so that none is left running alone at the end.
TEST_JOBS ?= $(shell expr $(JOBS) + 1)
LONG_TESTS := $(foreach folder,pipeline learners evaluation,$(filter $(BUILD)/tests/$(folder)/%,$(TESTS)))

# --directives shows each test that is skipped. What failed tests have said is shown last.
check: programs
	@: >$(BUILD)/failures.txt
	@FAILURES=$(abspath $(BUILD))/failures.txt PATCHSTREAM=$(abspath $(BUILD))/patchstream PYTHONDONTWRITEBYTECODE=1 prove -j$(TEST_JOBS) \
		--directives --exec tests/support/tap.sh \
		$(WITNESSES) $(LONG_TESTS) $(filter-out $(LONG_TESTS),$(TESTS)) || \
		{ cat $(BUILD)/failures.txt; exit 1; }

# Python cannot load a library that needs the sanitizers' runtime; tests/api covers that code.
sanitize:
	@$(MAKE) --no-print-directory test BUILD=$(BUILD)/sanitize CFLAGS='-O2 -g1 $(SANITIZERS)' \
		WITNESSES='$(filter-out %_install.py %_python.py %_examples.py,$(WITNESSES))' BENCHMARKS=

bench:
	@.ci/install build test
	@$(MAKE) --no-print-directory -j$(JOBS) all $(BENCHMARKS)
	@set -e; for program in $(BENCHMARKS) tests/speed/pipeline.py tests/speed/page.py; do \
		PYTHONDONTWRITEBYTECODE=1 PATCHSTREAM=$(abspath $(BUILD))/patchstream $$program; done
	@PYTHONDONTWRITEBYTECODE=1 PYTHONPATH=python LD_LIBRARY_PATH=$(BUILD) tests/speed/wrapper.py

traffic:
	@.ci/install build traffic $(if $(VIDEO),,sample)
	@$(MAKE) --no-print-directory -j$(JOBS) all
	@tests/speed/traffic.sh $(BUILD)/patchstream "$${VIDEO:-$(SAMPLE)}" --frames 60

# A figure that is past its limit does not keep the rest from being taken.
accuracy:
	@.ci/install build test
	@$(MAKE) --no-print-directory -j$(JOBS) all
	@export PYTHONDONTWRITEBYTECODE=1 PYTHONPATH=python:examples LD_LIBRARY_PATH=$(BUILD); status=0; \
		for script in accuracy cameras fisheye odometry places clustering; do \
			tests/accuracy/$$script.py $(BUILD)/patchstream || status=1; done; \
		tests/accuracy/examples.py && exit $$status

# The part that draws its own pictures, and so needs no data.
quick-accuracy:
	@.ci/install build test
	@$(MAKE) --no-print-directory -j$(JOBS) all
	@PYTHONDONTWRITEBYTECODE=1 tests/accuracy/accuracy.py $(BUILD)/patchstream generated
	@PYTHONDONTWRITEBYTECODE=1 tests/accuracy/fisheye.py $(BUILD)/patchstream generated

reconstruction:
	@.ci/install build test
	@$(MAKE) --no-print-directory -j$(JOBS) all
	@PYTHONDONTWRITEBYTECODE=1 tests/accuracy/reconstruction.py $(BUILD)/patchstream \
		$(BUILD)/reconstruction $(SCENES)

KILLS ?= 1000

kills:
	@.ci/install build test
	@$(MAKE) --no-print-directory -j$(JOBS) $(BUILD)/patchstream $(BUILD)/tests/pipeline/test_faults
	@PATCHSTREAM=$(abspath $(BUILD))/patchstream PATCHSTREAM_KILLS=$(KILLS) $(BUILD)/tests/pipeline/test_faults

FUZZ_SECONDS ?= 600
FUZZ_TARGETS ?= wire model config scene words input index pictures views

$(BUILD)/fuzzer: $(BUILD)/tests/fuzz/fuzzer.o $(BUILD)/tests/fuzz/targets.o $(ARCHIVE)
	$(CC) $(CFLAGS) -fsanitize=fuzzer -o $@ $^ $(LIBRARIES)

# Each target keeps its corpus, and anything that it finds, in a folder of its own.
fuzz:
	@.ci/install build fuzz
	@$(MAKE) --no-print-directory -j$(JOBS) $(BUILD)/fuzz/fuzzer BUILD=$(BUILD)/fuzz CC=clang \
		CFLAGS='-O1 -g $(SANITIZERS) -fsanitize=fuzzer-no-link'
	@set -e; for target in $(FUZZ_TARGETS); do mkdir -p $(BUILD)/fuzz/runs/$$target/corpus; \
		(cd $(BUILD)/fuzz/runs/$$target && FUZZ_TARGET=$$target ../../fuzzer corpus \
			-max_total_time=$(FUZZ_SECONDS) -max_len=$$([ $$target = index ] && echo 131072 || echo 16384) -timeout=20); done

lint:
	@.ci/install build test lint
	@echo clang-format
	@clang-format --dry-run --Werror $(ALL_C)
	tests/lint/includes.sh $(FOLDERS)
	shellcheck $(SCRIPTS)
	/usr/bin/python3 -m flake8 --max-line-length 140 $(PYTHON_FILES)
	/usr/bin/python3 -m mypy --strict --ignore-missing-imports --cache-dir $(BUILD)/mypy $(PYTHON_SOURCES) \
		$(wildcard tests/speed/*.py tests/accuracy/*.py)
	@$(MAKE) --no-print-directory -k -j$(JOBS) $(addprefix tidy/,$(filter %.c,$(ALL_C)))

# An example includes the header as an installed one.
tidy/examples/%.c: LANGUAGE += -Iapi

# The analyser spends its time chasing pointers, which huge pages make cheaper.
tidy/%.c: export GLIBC_TUNABLES := glibc.malloc.hugetlb=1:glibc.malloc.top_pad=67108864
tidy/%.c:
	@out=$$(clang-tidy --quiet $*.c -- $(LANGUAGE) $(WARNINGS) $(INCLUDES) $(ISA) 2>&1) || \
		{ printf '%s\n' "$$out"; exit 1; }

format:
	clang-format -i $(ALL_C)
