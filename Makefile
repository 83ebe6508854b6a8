PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
ONE_THREAD := OPENBLAS_NUM_THREADS=1
# Three files at a time, as the tests of clusters mostly wait.
PYTEST := -m pytest --numprocesses 3 --dist loadfile
BENCHMARKS := $(filter-out meter,$(basename $(notdir $(shell grep -l __main__ tests/benchmarks/*.py))))

.PHONY: demo test lint docs test-oldest test-install benchmark
.PRECIOUS: $(VENV)/.installed-%

demo: $(VENV)/.installed
	$(BIN)/qso-dask run demo --out runs/demo

test: $(VENV)/.installed-test
	$(ONE_THREAD) $(BIN)/python $(PYTEST) $(ARGS)

lint: $(VENV)/.installed-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

docs: $(VENV)/.installed-docs
	$(BIN)/sphinx-build -q -W docs build/site

# Each dependency at its lower bound. Old libraries use what their own newer dependencies deprecate.
test-oldest: OLD := $(VENV)/oldest
test-oldest: | $(BIN)/python
	$(BIN)/python -m pip install --quiet uv
	$(BIN)/uv venv --quiet --clear --python $(BIN)/python $(OLD)
	$(BIN)/uv pip compile --quiet --python $(OLD) --resolution lowest-direct pyproject.toml -o $(OLD)/lowest.txt
	$(BIN)/uv pip install --quiet --python $(OLD) --constraint $(OLD)/lowest.txt --editable ".[test]"
	$(ONE_THREAD) $(OLD)/bin/python $(PYTEST) -W ignore::DeprecationWarning $(ARGS)

test-install:
	$(PYTHON) tests/project/installation.py $(PYTHON) $(ARGS)

benchmark:
	$(MAKE) --keep-going --jobs=1 $(BENCHMARKS:%=benchmark-%)

benchmark-%: $(VENV)/.installed-test
	$(ONE_THREAD) $(BIN)/python -m tests.benchmarks.$* $(ARGS)

# In an environment of its own, as EzTao holds numba and scipy back. Absent peers are named.
benchmark-beside_peers:
	$(MAKE) VENV=$(VENV)/peers $(VENV)/peers/.installed-test
	-$(MAKE) VENV=$(VENV)/peers $(VENV)/peers/.installed-benchmark
	$(ONE_THREAD) $(VENV)/peers/bin/python -m tests.benchmarks.beside_peers $(ARGS)

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.installed: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable .
	touch $@

$(VENV)/.installed-%: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable ".[$*]"
	touch $@ $(VENV)/.installed
