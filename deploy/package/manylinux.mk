# Builds the library for glibc 2.28, with conda-forge's gcc and sysroot. `make wheel` runs this, and
# gives it BUILD, ARCH and CONDA.
#
# ICU is compiled from this distribution's source package, and linked in with its C++ runtime. No
# binary of it will do: the shared ones need a newer libstdc++, and Debian's static one is not PIC.

.DELETE_ON_ERROR:

SUBDIR := linux-$(ARCH:x86_64=64)
TOOLS := $(BUILD)/toolchain
TARGET := $(BUILD)/target
ICU := $(BUILD)/icu
GCC := $(TOOLS)/bin/$(ARCH)-conda-linux-gnu-gcc
CREATE := $(CONDA) create --quiet --yes --override-channels --channel conda-forge

# Of ICU's 450 files, the hundred that a link with core/text would take.
ICU_MEMBERS := $(shell cc -r -D_GNU_SOURCE -I. -o /dev/null core/text/*.c -licui18n -licuuc -Wl,-t,-t \
	| sed -n 's|.*libicuuc.a.\(.*\)\.ao|common/\1|p; s|.*libicui18n.a.\(.*\)\.ao|i18n/\1|p')
ICU_OBJECTS := $(ICU_MEMBERS:%=$(BUILD)/icu-objects/%.o) $(BUILD)/icu-objects/data.o
ICU_HEADERS := -isystem $(ICU)/source/common -isystem $(ICU)/source/i18n
ICU_FLAGS := -O2 -fPIC -fvisibility=hidden -ffunction-sections -fdata-sections -DU_STATIC_IMPLEMENTATION \
	-DU_ALL_IMPLEMENTATION -DU_COMMON_IMPLEMENTATION -DU_I18N_IMPLEMENTATION -DU_ATTRIBUTE_DEPRECATED= -DU_ENABLE_DYLOAD=0 $(ICU_HEADERS)

.PHONY: library
library: $(BUILD)/libicu.a $(TARGET)/ready
	[ $(BUILD)/libargsortd.so -nt $< ] || rm -f $(BUILD)/libargsortd.so
	$(MAKE) -o have-packages $(BUILD)/libargsortd.so CC=$(GCC) \
		CFLAGS='-O3 -isystem $(TARGET)/include $(ICU_HEADERS)' \
		LDFLAGS=-Wl,--gc-sections,--exclude-libs,ALL \
		LDLIBS='$< -l:libstdc++.a $(TARGET)/lib/libz.so -lm -ldl'

$(TOOLS)/ready:
	$(CREATE) --prefix $(@D) gxx_impl_$(SUBDIR)=14 sysroot_$(SUBDIR)=2.28
	touch $@

# Only to link against: every manylinux system has zlib. Vulkan's headers suit any processor.
$(TARGET)/ready: | $(TOOLS)/ready
	$(CREATE) --prefix $(@D) --platform $(SUBDIR) zlib
	cp -r /usr/include/vulkan /usr/include/vk_video $(@D)/include
	touch $@

$(ICU)/ready:
	deploy/package/source.sh icu $(@D)
	touch $@

$(BUILD)/libicu.a: $(ICU_OBJECTS)
	$(GCC)-ar rcs $@ $^

$(BUILD)/icu-objects/%.o: $(ICU)/ready $(TOOLS)/ready
	@mkdir -p $(@D)
	@$(GCC) $(ICU_FLAGS) -c -o $@ $(ICU)/source/$*.cpp

$(BUILD)/icu-objects/data.o: deploy/package/icu_data.S $(ICU)/ready $(TOOLS)/ready
	@mkdir -p $(@D)
	$(GCC) $(ICU_FLAGS) -DDATA=\"$$(echo $(ICU)/source/data/in/icudt*l.dat)\" -c -o $@ $<
