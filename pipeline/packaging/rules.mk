# The library, installation and the Debian package; included by the Makefile.

PREFIX ?= /usr/local
LIBDIR ?= $(PREFIX)/lib
OBJCOPY ?= objcopy
LDCONFIG ?= ldconfig
VERSION := $(shell sed -n 's/.*define PS_VERSION "\(.*\)"/\1/p' core/basics.h)
SONAME := libpatchstream.so.0
HEADER := api/patchstream.h

.PHONY: install uninstall deb wheel

# The library is built without the command's folders, and so without FFmpeg or ZeroMQ.
COMMAND_OBJECTS := $(addprefix $(BUILD)/,media/% transport/% evaluation/% stages/% pipeline/% page.o)

$(BUILD)/algorithms.a: $(filter-out $(COMMAND_OBJECTS) $(BUILD)/api/%,$(OBJECTS))
	@rm -f $@
	@$(AR) rcs $@ $^

# One object, with all that the interface needs and no name visible but those of the header.
$(BUILD)/library.o: $(filter $(BUILD)/api/%,$(OBJECTS)) $(BUILD)/algorithms.a $(HEADER)
	@sed -n 's/^[a-z][a-z0-9_ ]*[ *]\(ps_[a-z_]*\)(.*/\1/p' $(HEADER) > $(BUILD)/exports.txt
	@$(LD) -r -o $@ $(filter-out $(HEADER),$^)
	@$(OBJCOPY) --keep-global-symbols=$(BUILD)/exports.txt $@

$(BUILD)/libpatchstream.a: $(BUILD)/library.o
	@rm -f $@
	$(AR) rcs $@ $<

$(BUILD)/libpatchstream.so: $(BUILD)/library.o
	@echo "LD $@"
	@$(CC) $(CFLAGS) $(LDFLAGS) -shared -Wl,-soname,$(SONAME),-z,defs -o $@ $< \
		$(shell pkg-config --libs $(LIBRARY_PACKAGES) 2>/dev/null) -lvl -lm -pthread
	@ln -sf libpatchstream.so $(BUILD)/$(SONAME)

$(BUILD)/patchstream.1: $(BUILD)/patchstream pipeline/packaging/manual.sh
	pipeline/packaging/manual.sh $< > $@

TO_PREFIX = $(DESTDIR)$(PREFIX)
TO_LIB = $(DESTDIR)$(LIBDIR)
DOCUMENTS := README.md CHANGELOG.md $(wildcard docs/*.* docs/*/*.* configs/*/*.ini examples/*.c examples/*.py)
MODULES := $(wildcard python/patchstream/*.py) python/patchstream/py.typed

install: all $(BUILD)/patchstream.1
	install -D -m 755 $(BUILD)/patchstream "$(TO_PREFIX)/bin/patchstream"
	install -D -m 644 $(HEADER) "$(TO_PREFIX)/include/patchstream.h"
	install -D -m 644 $(BUILD)/libpatchstream.a "$(TO_LIB)/libpatchstream.a"
	install -D -m 644 $(BUILD)/libpatchstream.so "$(TO_LIB)/$(SONAME)"
	ln -sf $(SONAME) "$(TO_LIB)/libpatchstream.so"
	@printf '%s\n' 'Name: patchstream' 'Description: Keypoints, learned descriptors and matching' \
		'Version: $(VERSION)' 'Requires.private: $(LIBRARY_PACKAGES)' 'Cflags: -I"$(PREFIX)/include"' \
		'Libs: -L"$(LIBDIR)" -lpatchstream' 'Libs.private: -lvl -lm -pthread' | \
		install -D -m 644 /dev/stdin "$(TO_LIB)/pkgconfig/patchstream.pc"
	install -D -m 644 $(BUILD)/patchstream.1 "$(TO_PREFIX)/share/man/man1/patchstream.1"
	install -D -m 644 pipeline/packaging/completion.sh "$(TO_PREFIX)/share/bash-completion/completions/patchstream"
	@set -e; for file in $(DOCUMENTS); do install -D -m 644 $$file "$(TO_PREFIX)/share/doc/patchstream/$$file"; done
	$(if $(PYTHONDIR),install -D -m 644 -t "$(DESTDIR)$(PYTHONDIR)/patchstream" $(MODULES))
	@if [ -z "$(DESTDIR)" ] && [ -w /etc/ld.so.cache ]; then $(LDCONFIG); fi

uninstall:
	rm -f "$(TO_PREFIX)/bin/patchstream" "$(TO_PREFIX)/include/patchstream.h" \
		"$(TO_LIB)/libpatchstream.a" "$(TO_LIB)/libpatchstream.so" "$(TO_LIB)/$(SONAME)" \
		"$(TO_LIB)/pkgconfig/patchstream.pc" "$(TO_PREFIX)/share/man/man1/patchstream.1" \
		"$(TO_PREFIX)/share/bash-completion/completions/patchstream"
	rm -rf "$(TO_PREFIX)/share/doc/patchstream" $(if $(PYTHONDIR),"$(DESTDIR)$(PYTHONDIR)/patchstream")

wheel:
	@.ci/install build python
	BUILD=$(BUILD) python3 -m pip wheel --no-deps --no-build-isolation --wheel-dir $(BUILD) .

deb:
	@.ci/install build deb
	@rm -rf $(BUILD)/deb
	@$(MAKE) --no-print-directory -j$(JOBS) install DESTDIR=$(abspath $(BUILD))/deb/root PREFIX=/usr \
		LIBDIR=/usr/lib/$$(dpkg-architecture -qDEB_HOST_MULTIARCH) \
		PYTHONDIR=/usr/lib/python3/dist-packages >/dev/null
	@pipeline/packaging/deb.sh $(BUILD)/deb $(VERSION) $(BUILD)
