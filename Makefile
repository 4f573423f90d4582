# make            builds the daemon and the library in build/, and names any package that is missing
# make run        installs missing packages, builds and serves; flags go in ARGS
# make test       installs missing packages and runs every test; needs no GPU
# make bench      times the kernels beside their peers; flags go in ARGS
# make install    honours PREFIX and DESTDIR
# make package    installs missing packages, and writes a wheel, an sdist and a .deb to build/dist
# With ARCH=aarch64, an x86 machine builds or packages for Arm, in build/aarch64.

.DEFAULT_GOAL := all
ARCH := $(firstword $(subst -, ,$(shell $(CC) -dumpmachine 2>/dev/null)))
ifeq ($(origin ARCH) $(ARCH) $(shell uname -m),command line aarch64 x86_64)
include deploy/cross.mk
endif

PREFIX ?= /usr/local
PKG_CONFIG ?= pkg-config
BUILD ?= build
CFLAGS ?= -O3 -g

# The client is also installed alone, so the one version of both is kept with it.
VERSION_FILE := api/python/argsortd/__init__.py
VERSION := $(shell sed -n 's/^__version__ = "\(.*\)"/\1/p' $(VERSION_FILE))

SONAME := libargsortd.so.1
LIBRARIES := libmicrohttpd gnutls libcjson zlib liblz4 libzstd icu-i18n icu-uc
ALL_CFLAGS = -std=c11 -D_GNU_SOURCE -Wall -Wextra -pthread -fPIC -fvisibility=hidden -I. -isystem $(BUILD)/generated \
	$(CFLAGS) $(if $(SANITIZE),-fsanitize=$(SANITIZE) -fno-sanitize-recover=all)
LDLIBS = $(shell $(PKG_CONFIG) --libs $(LIBRARIES)) -lm
LINK = $(CC) $(ALL_CFLAGS) $(LDFLAGS) -o $@ $^ $(LDLIBS)
MAKEFLAGS += $(if $(filter 0,$(MAKELEVEL)),-j$(shell nproc)) --no-print-directory

objects = $(patsubst %.c,$(BUILD)/%.o,$(wildcard $(1)))

# The CPU kernels are compiled once for each instruction set and word size.
INSTRUCTIONS_x86_64 := avx2 avx512
INSTRUCTIONS_aarch64 := neon
INSTRUCTIONS := portable $(INSTRUCTIONS_$(ARCH))
FLAGS_neon := -DWITH_NEON
FLAGS_avx2 := -mavx2 -mbmi2
FLAGS_avx512 := $(FLAGS_avx2) -mavx512f -mavx512vl -mavx512bw -mavx512dq
KERNELS := $(foreach set,$(INSTRUCTIONS),$(BUILD)/core/cpu/kernels-$(set)-32.o \
	$(BUILD)/core/cpu/kernels-$(set)-64.o)

CORE := $(filter-out %/kernels/kernels.o,$(call objects,core/*.c core/*/*.c core/*/*/*.c)) $(KERNELS)
LIBRARY := $(call objects,api/library/*.c)
API := $(filter-out $(LIBRARY),$(call objects,api/*.c api/*/*.c))
DAEMON := $(call objects,daemon/*.c daemon/*/*.c)
SHADERS := $(basename $(notdir $(wildcard shaders/*/*.comp)))
SPIRV := $(foreach name,$(SHADERS),$(BUILD)/generated/$(name)_1.h $(BUILD)/generated/$(name)_2.h)

.PHONY: all run install clean have-packages FORCE
.DELETE_ON_ERROR:

all: $(BUILD)/argsortd $(BUILD)/libargsortd.so

# It is never unloaded, as its threads and its fork handler could outlast that.
$(BUILD)/libargsortd.so: LIBRARIES := zlib icu-i18n icu-uc
$(BUILD)/libargsortd.so: $(LIBRARY) $(call objects,api/options/*.c api/text/*.c) $(CORE)
	$(LINK) -shared -Wl,-soname,$(SONAME),-z,nodelete,-z,defs
	ln -sf $(@F) $(@D)/$(SONAME)

$(BUILD)/argsortd: $(DAEMON) $(API) $(CORE)
	$(LINK)

# The library alone needs fewer of them.
have-packages:
	@deploy/packages.sh check $(if $(filter-out %/libargsortd.so,$(or $(MAKECMDGOALS),all)),build,library)

# Objects are rebuilt when the compiler or its flags change.
$(BUILD)/flags: FORCE
	@mkdir -p $(@D)
	@echo '$(CC) $(ALL_CFLAGS)' | cmp -s - $@ || echo '$(CC) $(ALL_CFLAGS)' >$@

$(BUILD)/%.o: %.c $(BUILD)/flags | have-packages
	@mkdir -p $(@D)
	$(CC) $(ALL_CFLAGS) -MMD -MP -c -o $@ $<

$(KERNELS): $(BUILD)/core/cpu/kernels-%.o: core/cpu/kernels/kernels.c $(BUILD)/flags | have-packages
	@mkdir -p $(@D)
	$(CC) $(ALL_CFLAGS) $(FLAGS_$(firstword $(subst -, ,$*))) \
		-DINSTRUCTIONS=$(subst -, -DWORD_BITS=,$*) -MMD -MP -c -o $@ $<

# On Arm, clang would fuse a multiplication with an addition, and so round quantiles differently.
$(BUILD)/core/operations/%.o: private ALL_CFLAGS += -ffp-contract=off
$(BUILD)/core/vulkan/device/pipelines.o: $(BUILD)/generated/spirv.h
$(DAEMON) $(LIBRARY): $(BUILD)/generated/build.h
$(BUILD)/daemon/http/assets.o: $(BUILD)/generated/openapi.json $(wildcard daemon/status/*)

$(BUILD)/generated/build.h: $(VERSION_FILE)
	@mkdir -p $(@D)
	printf '#define %s "%s"\n' ARGSORTD_VERSION $(VERSION) GENERATED $(@D) >$@

$(BUILD)/generated/openapi.json: api/openapi.json $(VERSION_FILE)
	@mkdir -p $(@D)
	sed 's/@VERSION@/$(VERSION)/' $< >$@

$(BUILD)/generated/spirv.h: $(SPIRV)
	cat $^ | grep -v '^#pragma' >$@

# NAME_1.h and NAME_2.h are NAME.comp for keys of one word and of two.
$(SPIRV): $(BUILD)/generated/%.h: $(wildcard shaders/*/*) | have-packages
	@mkdir -p $(@D)
	glslangValidator --quiet --target-env vulkan1.2 -DKEY_WORDS=$(lastword $(subst _, ,$*)) \
		--vn spirv_$* -o $@ shaders/*/$(patsubst %_2,%,$(patsubst %_1,%,$*)).comp

run:
	@deploy/packages.sh install build
	@$(MAKE) all
	$(BUILD)/argsortd $(ARGS)

# The loader finds libraries in /usr/local/lib only through its cache, which only root can renew.
install: all
	install -D -m 755 $(BUILD)/argsortd $(DESTDIR)$(PREFIX)/bin/argsortd
	install -D -m 644 $(BUILD)/libargsortd.so $(DESTDIR)$(PREFIX)/lib/$(SONAME)
	ln -sf $(SONAME) $(DESTDIR)$(PREFIX)/lib/libargsortd.so
	install -D -m 644 api/library/argsortd.h $(DESTDIR)$(PREFIX)/include/argsortd.h
	install -d $(DESTDIR)$(PREFIX)/lib/pkgconfig
	sed 's|@PREFIX@|$(PREFIX)|; s|@VERSION@|$(VERSION)|' api/library/argsortd.pc.in \
		>$(DESTDIR)$(PREFIX)/lib/pkgconfig/argsortd.pc
	chmod 644 $(DESTDIR)$(PREFIX)/lib/pkgconfig/argsortd.pc
	-$(if $(DESTDIR),,[ $$(id -u) != 0 ] || PATH="$$PATH:/sbin" ldconfig)

clean:
	rm -rf $(BUILD)

include deploy/package.mk tests/tests.mk
-include $(foreach top,$(addprefix $(BUILD)/,api core daemon tests),$(wildcard $(top)/*.d $(top)/*/*.d $(top)/*/*/*.d))
