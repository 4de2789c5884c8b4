PYTHON ?= python3
BIN := .venv/bin

.PHONY: example test lint installs benchmark

example: .venv/installed
	$(BIN)/python examples/make_table.py example
	$(BIN)/truewood fit example/train.csv --target churned -o example/model.tw --report example/report.html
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

# From a wheel and from git, each into a clean environment with no extras.
installs: example
	set -e; scratch=$$(mktemp -d); trap 'rm -rf $$scratch' EXIT; \
	$(BIN)/python -m pip wheel --quiet --no-deps --wheel-dir $$scratch .; \
	for source in $$scratch/*.whl git+file://$(CURDIR); do ( \
	    cd $$scratch; $(PYTHON) -m venv --clear clean; clean/bin/pip install --quiet $$source; \
	    if clean/bin/python -c 'import pandas' 2>/dev/null; then exit 1; fi; \
	    clean/bin/truewood fit $(CURDIR)/example/train.csv --target churned -o m.tw --report r.html; \
	    clean/bin/truewood predict m.tw $(CURDIR)/example/new.csv -o p.csv; \
	) done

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
