PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
FOLDERS := model_format feeds runtime_c compiler agent workbench systemd
# A strict editable install links each file, so it is redone when a folder's list of files changes.
BUILD_INPUTS := pyproject.toml setup.py $(wildcard *_build.py) $(FOLDERS) $(wildcard */*.[ch] feeds/probe/*)
INSTALL := $(BIN)/pip install --quiet --config-settings editable_mode=strict --editable

.PHONY: demo test lint benchmark clean

demo: $(VENV)/installed
	$(BIN)/anrad demo

test: $(VENV)/installed-test
	$(BIN)/pytest

lint: $(VENV)/installed-test
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

# DATA is a folder that holds the public data sets; see docs/benchmarks.md.
benchmark: $(VENV)/installed-benchmark
	$(BIN)/python benchmarks/detection.py $(DATA)
	$(BIN)/python benchmarks/speed.py $(DATA)
	$(BIN)/python benchmarks/supervised.py $(DATA)
	$(BIN)/python benchmarks/unm.py $(DATA)
	$(BIN)/python benchmarks/vehicles.py $(DATA)
	$(BIN)/python benchmarks/buses.py $(DATA)
	$(BIN)/python benchmarks/can_and_packets.py $(DATA)
	$(BIN)/python benchmarks/feed_speed.py $(DATA)

clean:
	rm -rf $(VENV) build *.egg-info */*.so

$(BIN)/pip:
	$(PYTHON) -m venv $(VENV)

$(VENV)/installed: $(BUILD_INPUTS) | $(BIN)/pip
	$(INSTALL) .
	touch $@

$(VENV)/installed-%: $(BUILD_INPUTS) | $(BIN)/pip
	$(INSTALL) '.[$*]'
	touch $@ $(VENV)/installed
