# Building for aarch64 on x86, with Debian's cross compiler; the top Makefile includes this.

BUILD ?= build/aarch64
SYSROOT := $(abspath build/aarch64/sysroot)
TOOL_PREFIX := aarch64-linux-gnu-
CC := $(TOOL_PREFIX)gcc --sysroot=$(SYSROOT)
unexport CC
PKG_CONFIG := PKG_CONFIG_SYSROOT_DIR=$(SYSROOT) \
	PKG_CONFIG_LIBDIR=$(SYSROOT)/usr/lib/aarch64-linux-gnu/pkgconfig pkg-config

have-packages: $(SYSROOT)/ready

$(SYSROOT)/ready:
	@deploy/packages.sh install cross
	deploy/package/sysroot.sh $(@D) libc6-dev libvulkan-dev zlib1g-dev libicu-dev libmicrohttpd-dev \
		libgnutls28-dev libcjson-dev liblz4-dev libzstd-dev check
	touch $@

.PHONY: test-emulated emulated-units emulated-http

# With Grace's pages. There is no Vulkan driver here.
EMULATOR := qemu-aarch64 -p 65536 -L $(SYSROOT)
EMULATED_CASES ?= memory machine text library neon
EMULATED_SUITES := $(addprefix tests/api/test_,json.py raw_and_npy.py arrow_sort.py collate.py)

test-emulated: all $(BUILD)/unit-tests build/venv/ready
	@$(MAKE) --output-sync emulated-units emulated-http

emulated-units:
	for case in $(EMULATED_CASES); do \
		CK_RUN_CASE=$$case CK_EXCLUDE_TAGS=driver $(EMULATOR) $(BUILD)/unit-tests || exit; \
	done

emulated-http:
	EMULATOR='$(EMULATOR)' $(RUN_PYTHON) -m pytest -c tests/pytest.ini $(EMULATED_SUITES) \
		-m 'not slow and not footprint' -k 'not vulkan' $(ARGS)
