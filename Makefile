PYTHON ?= python3
BIN := .venv/bin

.PHONY: example test lint benchmark

example: .venv/installed
	$(BIN)/python examples/make_table.py example
	$(BIN)/truewood fit example/train.csv --target churned -o example/model.tw
	$(BIN)/truewood predict example/model.tw example/new.csv --keep customer -o example/predictions.csv
	@head -n 4 example/predictions.csv

test: lint
	NUMBA_BOUNDSCHECK=1 NUMBA_CPU_NAME=generic $(BIN)/pytest -n 2 tests/engine
	$(BIN)/pytest -n 2 --dist loadgroup

lint: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

benchmark: .venv/installed
	$(BIN)/python -m pip install --quiet -e '.[dev,benchmarks]'
	$(BIN)/python benchmarks/forests.py $(if $(TABLES),--tables $(TABLES))
	$(BIN)/python benchmarks/boosting.py $(if $(TABLES),--tables $(TABLES))
	$(BIN)/python benchmarks/studies.py $(if $(TABLES),--tables $(TABLES))
	$(BIN)/python benchmarks/intervals.py $(if $(TABLES),--tables $(TABLES))
	$(BIN)/python benchmarks/explanations.py $(if $(TABLES),--tables $(TABLES))
	for script in reading cluster start_up corners drop_in; do $(BIN)/python benchmarks/$$script.py; done

.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet -e '.[dev]'
	touch $@
