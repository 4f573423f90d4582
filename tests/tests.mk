# The tests and benchmarks; the top Makefile includes this.

UNIT := $(call objects,tests/unit/*.c)

$(BUILD)/unit-tests: LDLIBS += $(shell pkg-config --libs check)
$(BUILD)/unit-tests: $(UNIT) $(API) $(CORE)
	$(LINK)
