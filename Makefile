PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

.PHONY: demo test lint extras benchmark

demo: $(VENV)/.installed
	$(BIN)/python examples/demo.py

test: $(VENV)/.installed
	$(BIN)/python -m pytest -q

lint: $(VENV)/.installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# With these installed, `make test` also runs the Dask and PyTorch tests.
TORCH ?= torch
extras: $(VENV)/.installed
	$(BIN)/python -m pip install --quiet "$(TORCH)" --editable ".[dask]"

# make benchmark DATA=folder [SUITES="svm:phoneme,letter kernels"]
benchmark: $(VENV)/.installed
	$(BIN)/python -m pip install --quiet --editable ".[benchmark,dask]"
	$(BIN)/python -m benchmarks "$(DATA)" $(SUITES)

$(VENV)/.installed: pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet --editable ".[dev]"
	touch $@
