# Needs only Python 3.11+. Each target installs what it needs into .venv.
PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

.PHONY: run test audit lint coverage bench

run: $(VENV)/.has-base
	$(BIN)/python examples/demo/run.py

test: $(VENV)/.has-test
	$(BIN)/python -m pytest --numprocesses auto --dist loadfile

audit: $(VENV)/.has-test
	$(BIN)/python -m fuzz audit $(ARGS)

lint: $(VENV)/.has-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

coverage: $(VENV)/.has-dev
	$(BIN)/coverage run -m pytest tests/guards tests/gates tests/registry tests/tools
	$(BIN)/coverage report --include='safetools/guards/*' --fail-under=100
	$(BIN)/coverage report --include='safetools/gates/*' --fail-under=95

bench: $(VENV)/.has-bench
	$(BIN)/python -m benchmarks
	$(BIN)/python -m benchmarks.bench_gateway
	$(BIN)/python -m benchmarks.bench_load

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Python 3.11 or later is needed: make PYTHON=python3.11")'
	$(PYTHON) -m venv $(VENV)

$(VENV)/.has-%: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable ".$(if $(filter base,$*),,[$*])"
	@touch $@
