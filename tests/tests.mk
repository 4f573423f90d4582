# The tests and benchmarks; the top Makefile includes this.

UNIT := $(call objects,tests/unit/*.c)

$(BUILD)/unit-tests: LDLIBS += $(shell pkg-config --libs check)
$(BUILD)/unit-tests: $(UNIT) $(API) $(CORE)
	$(LINK)

$(BUILD)/libharness.so: $(BUILD)/tests/bench/harness.o $(CORE)
	$(LINK) -shared

CUDA_ARCH ?= native
$(BUILD)/libcub.so: tests/bench/cub.cu
	nvcc -O3 -std=c++17 -arch=$(CUDA_ARCH) -shared -Xcompiler -fPIC -o $@ $<

$(BUILD)/echo-server: $(call objects,tests/bench/echo.c daemon/listener.c daemon/address.c \
		daemon/linger.c api/text.c core/error.c)
	$(LINK)
