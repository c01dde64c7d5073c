PYTHON ?= python$(file < .python-version)
VENV ?= .venv
BIN := $(VENV)/bin
FOLDERS := model_format feeds runtime_c runtime_cuda compiler agent workbench systemd
# A strict editable install links each file, so it is redone when a folder's list of files changes.
BUILD_INPUTS := pyproject.toml setup.py $(wildcard *_build.py) \
	$(shell find $(FOLDERS) -name __pycache__ -prune -o \( -type d -o -name '*.[ch]' \) -print)
INSTALL := $(BIN)/pip install --quiet --config-settings editable_mode=strict --editable

.PHONY: demo test packages lint quality kernels opensearch fuzz soak benchmark deb deb-check wheels gpu-check clean

demo: $(VENV)/installed
	$(BIN)/anrad demo

test: packages $(VENV)/installed-test $(VENV)/pycuda
	$(BIN)/pytest --numprocesses 2

packages:
	@.ci/packages

# With no DATA, only the seeded sets. See docs/benchmarks.md.
quality: $(VENV)/installed-test
	$(BIN)/python benchmarks/quality.py $(if $(DATA),--data $(DATA) --services) $(SETS)

lint: $(VENV)/installed-test
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

# As root on Debian, with micromamba. KERNELS may name some of those in tests/kernels/run.py.
kernels: packages $(VENV)/installed-test
	@.ci/packages qemu-system-x86 qemu-system-arm cpio
	$(BIN)/pip install --quiet ziglang
	$(BIN)/python tests/kernels/run.py $(KERNELS)

# URL is that of an OpenSearch on loopback. It gets all that the tests' agents have logged.
opensearch: packages $(VENV)/installed-test
	$(BIN)/pytest --basetemp build/logs tests/agent tests/workbench
	$(BIN)/python tests/opensearch.py $(URL) build/logs

# Atheris has no build for a later Python.
fuzz:
	python3.14 -m venv .venv-fuzz
	.venv-fuzz/bin/pip install --quiet --ignore-requires-python atheris dpkt gtfs-realtime-bindings openpyxl pynmea2 pytest setuptools ziglang .
	.venv-fuzz/bin/python tests/fuzz/run.py $(or $(SECONDS),600) $(TARGETS)

# As root.
soak: $(VENV)/installed-test
	$(BIN)/python tests/soak.py 1800

# DATA is a folder that holds the public data sets; see docs/benchmarks.md.
benchmark: $(VENV)/installed-benchmark
	$(BIN)/python benchmarks/detection.py $(DATA)
	$(BIN)/python benchmarks/call_speed.py $(DATA)
	$(BIN)/python benchmarks/supervised.py $(DATA)
	$(BIN)/python benchmarks/episodes.py $(DATA)
	$(BIN)/python benchmarks/fleet_training.py $(DATA)
	$(BIN)/python benchmarks/unm.py $(DATA)
	$(BIN)/python benchmarks/vehicles.py $(DATA)
	$(BIN)/python benchmarks/buses.py $(DATA)
	$(BIN)/python benchmarks/can_and_packets.py $(DATA)
	$(BIN)/python benchmarks/feed_speed.py $(DATA)
	$(BIN)/python benchmarks/doors.py

# On the oldest Debian that is to run the packages. See docs/packages.md.
deb: .venv-deb/installed
	@.ci/packages build-essential debhelper libbpf1 libexpat1 patchelf
	rm -rf build/deb
	.venv-deb/bin/python -m build --quiet --outdir build/deb
	.venv-deb/bin/python packaging/deb.py build/deb/*.whl $(if $(DEB_VERSION),--version $(DEB_VERSION))

# As root on Debian.
deb-check: deb $(VENV)/installed-test
	@.ci/packages lintian mmdebstrap systemd-container
	$(BIN)/pytest tests/packages/check_*.py

# For a GPU host with no network: `make wheels` here with that host's version of Python, copy the
# checkout there, and run `make gpu-check`. See docs/gpu.md.
wheels:
	$(PYTHON) -m venv .venv-wheels
	.venv-wheels/bin/pip install --quiet numpy setuptools 'cuda-toolkit[crt,cudart,nvcc,nvvm,profiler]==13.0.*'
	runtime_cuda/build_pycuda.sh .venv-wheels/bin/python wheels -O2
	.venv-wheels/bin/pip wheel --quiet --ignore-requires-python --find-links wheels --wheel-dir wheels '.[cuda]' dpkt gtfs-realtime-bindings pynmea2 hypothesis pytest

# The host's own Python serves, and its packages stay in view, for its CuPy.
gpu-check: PYTHON = python3
gpu-check:
	$(PYTHON) -m venv .venv-gpu
	$(PYTHON) -c 'import site; print(*site.getsitepackages(), sep="\n")' \
		>"$$(echo .venv-gpu/lib/*/site-packages)/host.pth"
	.venv-gpu/bin/pip install --quiet --no-index --ignore-requires-python --no-deps --force-reinstall wheels/anrad-*.whl
	.venv-gpu/bin/pip install --quiet --no-index --ignore-requires-python --find-links wheels 'anrad[cuda]' dpkt gtfs-realtime-bindings pynmea2 hypothesis pytest
	.venv-gpu/bin/python benchmarks/gpu.py $(DATA)

clean:
	rm -rf $(VENV) .venv-* wheels build dist *.egg-info */*.so

$(BIN)/pip:
	@.ci/packages build-essential libbpf1
	$(PYTHON) -m venv $(VENV)

.venv-deb/installed:
	$(PYTHON) -m venv $(@D)
	$(@D)/bin/pip install --quiet argparse-manpage build shtab
	touch $@

$(VENV)/pycuda: runtime_cuda/build_pycuda.sh | $(VENV)/installed-test
	runtime_cuda/build_pycuda.sh $(BIN)/python $@-wheel -O0
	$(BIN)/pip install --quiet $@-wheel/*.whl
	touch $@

$(VENV)/installed: $(BUILD_INPUTS) | $(BIN)/pip
	$(INSTALL) .
	touch $@

$(VENV)/installed-%: $(BUILD_INPUTS) | $(BIN)/pip
	$(INSTALL) '.[$*]'
	touch $@ $(VENV)/installed
