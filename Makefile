PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint bench pictures

demo: .venv/with-all
	$(BIN)/pcamon demo

test: .venv/with-dev
	$(BIN)/pytest -n 2

lint: .venv/with-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: .venv/with-bench
	$(BIN)/python -m benchmarks.speed

pictures: .venv/with-dev
	$(BIN)/python -m testbed.pictures

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/with-%: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable '.[$*]'
	touch $@
