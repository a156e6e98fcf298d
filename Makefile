PYTHON ?= python3
BIN := .venv/bin

OLDEST := .venv-oldest/bin
EXACTNESS := -m pytest -q -n 2 tests/fit tests/test_optimizers.py

.PHONY: train test matrix lint

train: .venv/installed
	$(BIN)/python -m curriculum.train schedule=decay optimizer=ftrl

test: .venv/installed-dev
	$(BIN)/python -m pytest -n 2 --dist loadfile

# Exactness and resume on every backend and on several devices, with the newest and oldest releases.
matrix: .venv/installed-dev .venv-oldest/installed
	KERAS_BACKEND=jax $(BIN)/python $(EXACTNESS)
	KERAS_BACKEND=torch $(BIN)/python $(EXACTNESS)
	$(BIN)/python -m pytest -q tests/fit/on_devices.py
	KERAS_BACKEND=jax $(OLDEST)/python $(EXACTNESS)
	KERAS_BACKEND=torch $(OLDEST)/python $(EXACTNESS)
	$(OLDEST)/python $(EXACTNESS) tests/data tests/store tests/tasks \
		tests/cli/test_train.py tests/cli/test_files.py tests/cli/test_grow.py
	$(OLDEST)/python -m pytest -q tests/fit/on_devices.py

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable .
	touch $@

.venv/installed-dev: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable '.[dev]'
	touch $@ .venv/installed

.venv-oldest/installed: pyproject.toml .ci/oldest.txt
	$(PYTHON) -m venv .venv-oldest
	$(OLDEST)/python -m pip install --quiet --editable . --requirement .ci/oldest.txt
	touch $@
