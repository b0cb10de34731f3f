PYTHON ?= python3
VENV ?= .venv
BIN = $(VENV)/bin
SMOKE = tests/test_cli.py tests/test_reporting.py tests/test_contract.py \
	tests/tables/test_files.py tests/tables/test_counting.py \
	-k "not mcmc_agrees and (coin or not reading_the_pymc_model)"

.PHONY: demo test test-all test-lowest lint notebooks

demo: $(VENV)/.run
	$(BIN)/bayesppl demo

test: $(VENV)/.test
	$(BIN)/pytest -q -n 2 -m "not slow"

test-all: $(VENV)/.test
	$(BIN)/pytest -q -n 2

# Each command, each family and each kind of table, on the oldest dependencies that we allow.
test-lowest: $(VENV)/.lowest
	$(BIN)/pytest -q -n 2 $(SMOKE)

lint: $(VENV)/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

notebooks: $(VENV)/.dev
	PATH="$(abspath $(BIN)):$$PATH" $(BIN)/jupyter-execute notebooks/*.ipynb

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.run: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable .
	touch $@

# pip cannot resolve to the lowest versions.
$(VENV)/.lowest: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet uv
	$(BIN)/uv pip install --quiet --python $(BIN)/python --upgrade --resolution lowest-direct \
		--requirements pyproject.toml --extra test --editable .
	touch $@

$(VENV)/.test $(VENV)/.dev: $(VENV)/.%: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable ".[$*]"
	touch $@
