PYTHON ?= python3
PYTHON_311 ?= python3.11
PYTHON_312 ?= python3.12
PYTHON_313 ?= python3.13
BIN := .venv/bin

.PHONY: install demo test lint bench release-check

install: .venv/installed

demo: .venv/installed
	$(BIN)/evalkit pr-curve sample_data/run.parquet
	$(BIN)/evalkit oks sample_data/dump.pt
	@# The worse twin must fail the gate, so exit code 1 is this step's success.
	$(BIN)/evalkit gate sample_data/run_worse.parquet --baseline sample_data/run.parquet; test $$? -eq 1

test: .venv/installed-dev
	$(BIN)/pytest $(ARGS)

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: .venv/installed-dev
	$(BIN)/python -m benchmarks $(ARGS)

# Two of these download torch. Name other interpreters with PYTHON_311=..., and so on.
release-check:
	.ci/release-check $(PYTHON_311) wheel lowest torch
	.ci/release-check $(PYTHON_312) wheel newest no-torch
	.ci/release-check $(PYTHON_313) git newest torch

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml | $(BIN)/python
	$(BIN)/pip install --quiet --editable .
	touch $@

.venv/installed-dev: pyproject.toml | $(BIN)/python
	$(BIN)/pip install --quiet --editable '.[dev]'
	touch $@ .venv/installed
