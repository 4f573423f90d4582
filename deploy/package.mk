# The wheel, the sdist and the .deb; the top Makefile includes this.

.PHONY: package wheel sdist deb

DIST := $(BUILD)/dist
# Apart from the tests' environment, which is far larger.
WHEEL_TOOLS := build/wheel-tools
WITH_WHEEL_TOOLS := PATH="$(abspath $(WHEEL_TOOLS))/bin:$$PATH"
# The toolchain for older glibc is conda-forge's.
CONDA ?= $(shell command -v micromamba)
WHEEL_LIBRARY := $(BUILD)$(if $(CONDA)$(SYSROOT),/manylinux)/libargsortd.so

package:
	@deploy/packages.sh install package
	rm -rf $(DIST)
	@$(MAKE) sdist # alone, as it and the wheel both write api/python's egg-info
	@$(MAKE) wheel deb

wheel: $(WHEEL_LIBRARY) $(WHEEL_TOOLS)/ready
	$(WITH_WHEEL_TOOLS) STRIP=$(TOOL_PREFIX)strip deploy/package/wheel.sh $< $(ARCH) $(DIST)
	@$(if $(CONDA),,echo "With no micromamba, this wheel needs a glibc as new as this machine's." >&2)

$(BUILD)/manylinux/libargsortd.so: FORCE | have-packages
	@$(if $(CONDA),,echo "A wheel for another processor needs micromamba." >&2; exit 1)
	$(MAKE) -f deploy/package/manylinux.mk BUILD=$(abspath $(@D)) ARCH=$(ARCH) CONDA=$(CONDA)

sdist: $(WHEEL_TOOLS)/ready
	$(WITH_WHEEL_TOOLS) python -m build --quiet --sdist --no-isolation --outdir $(DIST) api/python

deb: all
	rm -rf $(BUILD)/deb
	@$(MAKE) --silent install PREFIX=/usr DESTDIR=$(BUILD)/deb
	STRIP=$(TOOL_PREFIX)strip deploy/package/deb.sh $(BUILD)/deb $(VERSION) $(DIST) $(SYSROOT)

$(WHEEL_TOOLS)/ready: deploy/package/requirements.txt
	python3 -m venv $(@D)
	$(@D)/bin/pip install --quiet --disable-pip-version-check --requirement $<
	touch $@
