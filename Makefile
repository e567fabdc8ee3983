# make          build build/patchstream and libpatchstream; installs nothing
# make install  copy them under DESTDIR/PREFIX; `make uninstall` takes them away
# make deb      build a Debian package
# make wheel    build the Python package's wheel, as `pip wheel .` does
# make demo     install what is missing, build, and run the whole loop on VIDEO or a sample clip
# make test     install what is missing, and run the tests
# make sanitize the tests again, under AddressSanitizer and UndefinedBehaviorSanitizer
# make lint     formatting and static analysis; `make format` mends the formatting
# make bench    time the kernels, the stages and the whole, each beside its peer
# make accuracy score matches and tracks against the truth, and fail if a figure has fallen
# make arm      test the ARM kernels and a short clip under emulation
# make reconstruction  compare what COLMAP builds from our matches and from its own
# make fuzz     run libFuzzer on each reader of outside bytes

BUILD ?= build
CFLAGS ?= -O3 -g
JOBS ?= $(shell nproc)

LIBRARY_PACKAGES := inih jansson sqlite3 yaml-0.1 zlib
COMMAND_PACKAGES := libavformat libavcodec libswscale libavutil libraw_r libtiff-4 libjpeg cairo \
	libexif libzmq libmicrohttpd libzip
PACKAGES := $(COMMAND_PACKAGES) $(LIBRARY_PACKAGES)
# These are loaded on demand: the first by the library, and the second by the command.
BLAS_PACKAGES := openblas lapacke
LOADED_PACKAGES := libavdevice vips
LANGUAGE := -std=c11 -D_GNU_SOURCE -I.
WARNINGS := -Wall -Wextra -Wshadow -Wvla -Wstrict-prototypes -Wmissing-prototypes -Wformat=2
INCLUDES = $(patsubst -I%,-isystem %,$(shell pkg-config --cflags $(PACKAGES) 2>/dev/null))
# Nothing reads the errno or the exception flags of arithmetic, and keeping them stops loops from
# vectorising. No value changes.
FLOATS := -fno-math-errno -fno-trapping-math -ffp-contract=off
COMPILE = $(CC) $(LANGUAGE) $(WARNINGS) $(INCLUDES) $(FLOATS) -pthread -fPIC -fno-semantic-interposition \
	$(CPPFLAGS) $(CFLAGS) $(ISA) -MMD -MP
# LibRaw names -fopenmp, which it has linked for itself and clang may lack.
LIBRARIES = -Wl,--as-needed $(filter-out -fopenmp,$(shell pkg-config --libs $(PACKAGES) 2>/dev/null)) \
	-lvl -lcsv -lm -pthread

AVX2 := -mavx2 -mfma -mpopcnt
AVX512 := $(AVX2) -mavx512f -mavx512bw -mavx512vnni
$(BUILD)/%_avx2.o tidy/%_avx2.c: ISA := $(AVX2)
$(BUILD)/%_avx512.o tidy/%_avx512.c: ISA := $(AVX512)
DOTPROD := -march=armv8.2-a+dotprod
$(BUILD)/%_dotprod.o: ISA := $(DOTPROD)

headers_of = $(patsubst -I%,-isystem %,$(shell pkg-config --cflags-only-I $(1)))
$(BUILD)/media/photo.o tidy/media/photo.c: INCLUDES += $(call headers_of,vips)
$(BUILD)/core/blas.o tidy/core/blas.c: INCLUDES += $(call headers_of,$(BLAS_PACKAGES))

FOLDERS := core transport media detectors descriptors matchers learners evaluation api stages pipeline
SOURCES := $(sort $(shell find $(FOLDERS) -name '*.c'))
MACHINE := $(shell $(CC) -dumpmachine)
SOURCES := $(filter-out $(if $(filter x86_64%,$(MACHINE)),,%_avx2.c %_avx512.c) \
	$(if $(filter aarch64%,$(MACHINE)),,%_neon.c %_dotprod.c),$(SOURCES))
ASSETS := $(BUILD)/presets.o $(BUILD)/models.o $(BUILD)/page.o $(BUILD)/scripts.o
OBJECTS := $(patsubst %.c,$(BUILD)/%.o,$(filter-out pipeline/cli/main.c,$(SOURCES))) \
	$(ASSETS)
ARCHIVE := $(BUILD)/internal.a

.PHONY: all libraries demo clean
.DELETE_ON_ERROR:
.SECONDARY:

all: $(BUILD)/patchstream $(BUILD)/libpatchstream.so $(BUILD)/libpatchstream.a

libraries:
	@pkg-config --exists $(PACKAGES) $(BLAS_PACKAGES) $(LOADED_PACKAGES) || { \
		echo "Libraries are missing. On Debian, .ci/install build installs them; docs/install.md lists them." >&2; exit 1; }

$(BUILD)/patchstream: $(BUILD)/pipeline/cli/main.o $(ARCHIVE)
	$(CC) $(CFLAGS) $(LDFLAGS) -o $@ $^ $(LIBRARIES)

$(ARCHIVE): $(OBJECTS)
	@rm -f $@
	@$(AR) rcs $@ $^

$(BUILD)/%.o: %.c Makefile | libraries
	@mkdir -p $(@D)
	@echo "CC $<"
	@$(COMPILE) -c -o $@ $<

# The folders are prerequisites too, so that a removed file is noticed.
$(BUILD)/presets.o: configs $(wildcard configs/*/) $(sort $(wildcard configs/*/*.ini))
$(BUILD)/models.o: descriptors/models $(sort $(wildcard descriptors/models/*.safetensors))
$(BUILD)/page.o: $(sort $(wildcard $(foreach d,stages/outputs/view pipeline/editor,$d/*.html $d/*.css $d/*.js)))
$(BUILD)/scripts.o: stages/outputs/track/blender.py
$(BUILD)/scripts.o: TABLE := ps_scripts
$(BUILD)/page.o: TABLE := ps_view_assets
$(BUILD)/presets.o: TABLE := ps_presets
$(BUILD)/models.o: TABLE := ps_shipped_models
$(ASSETS): core/embed.sh core/assets.h
	@mkdir -p $(@D)
	@core/embed.sh $(TABLE) $(filter %.ini %.safetensors %.html %.css %.js %.py,$^) > $(@:.o=.c)
	@$(CC) $(LANGUAGE) $(CFLAGS) -fPIC -c -o $@ $(@:.o=.c)

SAMPLE := /usr/lib/python3/dist-packages/imageio/resources/images/cockatoo.mp4
export VIDEO

demo:
	@.ci/install build $(if $(VIDEO),,sample)
	@$(MAKE) --no-print-directory -j$(JOBS) all
	@mkdir -p $(BUILD)/demo
	$(BUILD)/patchstream match "$${VIDEO:-$(SAMPLE)}" --learn $(BUILD)/demo/run \
		--jsonl $(BUILD)/demo/matches.jsonl --video $(BUILD)/demo/matches.mp4
	@echo "Watch $(BUILD)/demo/matches.mp4"

clean:
	rm -rf $(BUILD)

include pipeline/packaging/rules.mk
-include tests/rules.mk tests/arm/rules.mk
-include $(shell find $(BUILD) -name sysroot -prune -o -type f -name '*.d' -print 2>/dev/null)
