PYTHON ?= python3
BIN := .venv/bin
PIP := $(BIN)/python -m pip install --quiet --disable-pip-version-check --constraint constraints.txt

.PHONY: install demo test benchmark pins

install: .venv/installed

demo: .venv/installed
	$(BIN)/vicinal example demo
	$(BIN)/vicinal predict demo/nodes.csv demo/edges.csv --label label -o demo/predictions.csv --report demo/report.html
	$(BIN)/vicinal score demo/predictions.csv demo/truth.csv

test: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/pytest --quiet --numprocesses 2 --dist worksteal

benchmark: .venv/installed-benchmark
	$(BIN)/python -m benchmarks

# Pin what is installed now. Local tags such as +cpu are dropped, so the pins hold on any platform.
pins:
	$(BIN)/python -m pip freeze --exclude-editable | sed 's/+.*//' > constraints.txt

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml constraints.txt | $(BIN)/python
	$(PIP) --editable .
	touch $@

.venv/installed-%: pyproject.toml constraints.txt | $(BIN)/python
	$(PIP) --editable ".[$*]"
	touch $@
