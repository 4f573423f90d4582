# The tests and benchmarks; the top Makefile includes this.

.PHONY: test test-tensors test-browser test-units test-python test-slow test-tools bench fuzz drills
.PHONY: bench-instructions

# On a machine that has the Python packages already: make bench PYTHON=python3
VENV := build/venv
PYTHON ?= $(VENV)/bin/python
PYTHON_READY := $(if $(filter $(VENV)/%,$(PYTHON)),$(VENV)/ready)
PIP_INSTALL := $(VENV)/bin/pip install --quiet --no-compile --disable-pip-version-check --requirement
SUITES ?= $(addprefix tests/,api client structure)
RUN_PYTHON = BUILD=$(BUILD) PYTHONPATH=tests:api/python $(PYTHON)

test:
	@deploy/packages.sh install test
	@$(MAKE) test-tools build/shaders-cached
	@$(MAKE) --output-sync test-units test-python

# Mesa keeps lavapipe's compiled shaders in the user's cache, for every later build and test. One
# start fills it, or each of the processes that begin together would spend 40 s on the same work.
build/shaders-cached: $(wildcard shaders/*/*) | $(BUILD)/argsortd $(PYTHON_READY)
	$(RUN_PYTHON) -c 'from support.daemon import Daemon; Daemon("--engine", "vulkan").__exit__()'
	touch $@

# One process more than there are cores, as many tests wait on timeouts.
test-python test-slow: test-tools
	$(RUN_PYTHON) -m pytest -c tests/pytest.ini $(SUITES) --dist worksteal -n $$(($$(nproc) + 1)) \
		-m '$(if $(filter test-python,$@),not )slow' $(ARGS)

# Apart from the rest, as torch is a download of 3 GB, and Ubuntu has no package of Chromium.
test-tensors test-browser: test-%: all $(BUILD)/libfaults.so $(PYTHON_READY)
	$(if $(PYTHON_READY),$(PIP_INSTALL) tests/$*/requirements.txt)
	$(RUN_PYTHON) -m pytest tests/$* $(ARGS)

test-units: $(BUILD)/unit-tests
	$<

test-tools: all $(BUILD)/unit-tests $(BUILD)/libfaults.so $(BUILD)/argsortd-starved $(PYTHON_READY)

bench: all $(BUILD)/libharness.so $(BUILD)/echo-server $(PYTHON_READY) \
		$(if $(shell command -v nvcc),$(BUILD)/libcub.so) $(if $(CONDA),$(BUILD)/libvqsort.so)
	$(RUN_PYTHON) tests/bench/kernels.py $(ARGS)
	! grep -q avx512 /proc/cpuinfo || NPY_DISABLE_CPU_FEATURES='X86_V4 AVX512_ICL AVX512_SPR' \
		$(RUN_PYTHON) tests/bench/kernels.py --sections keys --out $(BUILD)/bench/avx2
	$(RUN_PYTHON) tests/bench/service.py
	$(RUN_PYTHON) tests/bench/calls.py
	$(RUN_PYTHON) tests/bench/local.py
	$(RUN_PYTHON) tests/bench/frames.py
	$(RUN_PYTHON) tests/bench/sizes.py
	$(RUN_PYTHON) tests/bench/files.py
	$(RUN_PYTHON) tests/bench/tables.py
	$(RUN_PYTHON) tests/bench/routing.py
	$(RUN_PYTHON) tests/bench/queries.py
	$(RUN_PYTHON) tests/bench/ordinary.py
	$(RUN_PYTHON) tests/bench/clusters.py
	$(RUN_PYTHON) tests/bench/searches.py
	$(RUN_PYTHON) tests/bench/words.py

bench-instructions: $(BUILD)/instructions $(PYTHON_READY)
	$(RUN_PYTHON) tests/bench/instructions.py

drills: test-tools
	$(RUN_PYTHON) tests/drills/conformance.py
	$(RUN_PYTHON) tests/drills/monitoring.py
	$(RUN_PYTHON) tests/drills/overload.py
	$(RUN_PYTHON) tests/drills/balance.py
	$(RUN_PYTHON) tests/drills/soak.py $(ARGS)

FUZZ_SECONDS ?= 600
# Each commit explores anew, and any run can be repeated.
FUZZ_SEED ?= $(shell git log -1 --format=%ct 2>/dev/null || date +%s)
FUZZ_TARGETS := $(addprefix fuzz-,json lines raw npy arrow feather options)
.PHONY: $(FUZZ_TARGETS)

fuzz: $(PYTHON_READY)
	$(RUN_PYTHON) tests/fuzz/seeds.py build/fuzz/corpus
	@$(MAKE) BUILD=build/fuzz CC=clang CFLAGS='-O1 -g -D__SANITIZE_ADDRESS__' \
		SANITIZE=fuzzer-no-link,address,undefined $(FUZZ_TARGETS)

$(FUZZ_TARGETS): fuzz-%: $(BUILD)/fuzzer
	FUZZ_TARGET=$* $< -seed=$(FUZZ_SEED) -max_total_time=$(FUZZ_SECONDS) -timeout=10 -verbosity=0 -print_funcs=0 \
		-print_final_stats=1 -artifact_prefix=$(BUILD)/$*- $(BUILD)/corpus/$*

$(VENV)/ready: tests/requirements.txt
	python3 -m venv $(VENV)
	$(PIP_INSTALL) $<
	touch $@

$(BUILD)/unit-tests: LDLIBS += $(shell $(PKG_CONFIG) --libs check)
$(BUILD)/unit-tests: $(call objects,tests/unit/*.c tests/support/*.c daemon/service/workers.c) \
		$(LIBRARY) $(API) $(CORE)
	$(LINK)

$(BUILD)/fuzzer: $(call objects,tests/fuzz/fuzz.c tests/support/*.c) $(API) $(CORE)
	$(LINK) -fsanitize=fuzzer

$(BUILD)/libfaults.so: tests/faults/faults.c $(BUILD)/flags | have-packages
	@mkdir -p $(@D)
	$(CC) -std=c11 -D_GNU_SOURCE -Wall -Wextra -I. $(CFLAGS) -shared -fPIC -o $@ $<

comma := ,
ALLOCATORS := malloc calloc mmap pool_take pool_take_unfilled pool_fill
$(BUILD)/argsortd-starved: $(BUILD)/tests/faults/starve.o $(DAEMON) $(API) $(CORE)
	$(LINK) $(addprefix -Wl$(comma)--wrap=,$(ALLOCATORS))

$(BUILD)/spills: $(call objects,tests/compilers/spills.c tests/compilers/statistics.c) $(CORE)
	$(LINK)

$(BUILD)/libintel.so: tests/compilers/intel.c $(BUILD)/flags | have-packages
	@mkdir -p $(@D)
	$(CC) -std=c11 -D_GNU_SOURCE -Wall -Wextra -I. $(shell pkg-config --cflags libdrm) $(CFLAGS) \
		-shared -fPIC -o $@ $<

$(BUILD)/argsortd $(BUILD)/argsortd-starved $(BUILD)/unit-tests: \
	$(if $(SANITIZE),$(BUILD)/tests/faults/keep_loaded.o)

$(BUILD)/libharness.so: $(call objects,tests/bench/harness.c tests/compilers/statistics.c) $(CORE)
	$(LINK) -shared

$(BUILD)/instructions: $(call objects,tests/bench/instructions.c) $(CORE)
	$(LINK)

CUDA_ARCH ?= $(if $(shell nvidia-smi -L 2>/dev/null),native,sm_90)
$(BUILD)/libcub.so: tests/bench/cub.cu
	@mkdir -p $(@D)
	nvcc -O3 -std=c++17 -arch=$(CUDA_ARCH) -shared -Xcompiler -fPIC -o $@ $<

# Debian's Highway is too old to be a fair peer.
HIGHWAY := $(abspath $(BUILD))/highway
$(BUILD)/libvqsort.so: tests/bench/vqsort.cc
	[ -d $(HIGHWAY) ] || $(CONDA) create --quiet --yes --prefix $(HIGHWAY) --channel conda-forge libhwy
	$(CXX) -O3 -std=c++17 -Wall -Wextra -march=native -shared -fPIC -isystem $(HIGHWAY)/include -o $@ $< \
		-L$(HIGHWAY)/lib -Wl,-rpath,$(HIGHWAY)/lib -lhwy_contrib -lhwy

$(BUILD)/echo-server: $(call objects,tests/bench/echo.c $(addprefix daemon/,log/*.c auth/certificate.c \
		$(addprefix net/,listener.c address.c handshake.c linger.c pace.c query.c sweep.c)) api/text/text.c) $(CORE)
	$(LINK)
