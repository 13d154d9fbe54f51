PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/pip install --quiet --constraint constraints.txt

.PHONY: demo test lint

demo: .venv/installed
	$(BIN)/graphseer predict -i examples/molecules.csv
	$(BIN)/graphseer index -i examples/library.csv -o build/library
	$(BIN)/graphseer search --index build/library --query 'O=C(N)c1ccncc1' -k 5

# The test processes share the cores, so their idle threads must sleep rather than spin.
test: .venv/installed-dev
	OMP_WAIT_POLICY=PASSIVE $(BIN)/pytest -q --numprocesses auto --maxprocesses 4 --dist loadfile

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

.venv/installed: pyproject.toml constraints.txt
	test -d .venv || $(PYTHON) -m venv .venv
	$(INSTALL) torch
	$(INSTALL) --editable .
	touch $@

# ogb is only a test oracle. One of its dependencies makes it go online when it is imported.
.venv/installed-dev: .venv/installed
	$(INSTALL) --editable '.[dev]'
	$(INSTALL) --no-deps ogb
	touch $@
