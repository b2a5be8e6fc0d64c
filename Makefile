PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test test-integration

demo: .venv/.installed
	$(BIN)/guardgap demo

test: .venv/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	PYTHONPATH=plugins/example:plugins/compat:plugins/agentdojo $(BIN)/lint-imports
	$(BIN)/pytest -q -n auto

test-integration: .venv/.installed-dev
	$(BIN)/pytest -q -n 2 --dist loadfile tests/integration

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/.installed: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install -q -e .
	touch $@

.venv/.installed-dev: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install -q -e '.[dev]'
	touch $@ .venv/.installed
