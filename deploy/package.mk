# The wheel and the .deb; the top Makefile includes this.

.PHONY: package wheel deb

DIST := $(BUILD)/dist
# Apart from the tests' environment, which is far larger.
WHEEL_TOOLS := $(BUILD)/wheel-tools

package:
	@deploy/packages.sh install package
	rm -rf $(DIST)
	@$(MAKE) wheel deb

wheel: $(BUILD)/libargsortd.so $(WHEEL_TOOLS)/ready
	PATH="$(abspath $(WHEEL_TOOLS))/bin:$$PATH" deploy/package/wheel.sh $< $(DIST)

deb: all
	rm -rf $(BUILD)/deb
	@$(MAKE) --silent install PREFIX=/usr DESTDIR=$(BUILD)/deb
	deploy/package/deb.sh $(BUILD)/deb $(VERSION) $(DIST)

$(WHEEL_TOOLS)/ready: deploy/package/requirements.txt
	python3 -m venv $(@D)
	$(@D)/bin/pip install --quiet --disable-pip-version-check --requirement $<
	touch $@
