PYTHON ?= python3
# Each worker may run a browser and a kernel, so more than a few need too much memory.
WORKERS ?= --numprocesses=auto --maxprocesses=4
BIN := .venv/bin
INSTALL := $(BIN)/uv pip install --quiet --python $(BIN)/python --constraint constraints.txt

.PHONY: demo test quick lint docs bundle constraints

demo: .venv/demo-ready
	$(BIN)/jupyter lab notebooks/quickstart.ipynb $(if $(filter 0,$(shell id -u)),--allow-root) $(ARGS)

test: .venv/test-ready .venv/inspect-ready
	$(BIN)/pytest $(WORKERS) $(ARGS)

quick: .venv/test-ready
	$(BIN)/pytest $(WORKERS) -m "not slow" $(ARGS)

lint: .venv/lint-ready js/node_modules
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache
	cd js && npm run --silent lint && npm run --silent typecheck

docs: .venv/lint-ready
	$(BIN)/mkdocs build --strict

bundle: js/node_modules
	cd js && npm run --silent build

constraints: $(BIN)/uv
	$(BIN)/uv pip compile --quiet --universal --python-version 3.11 --no-header --no-annotate \
		--all-extras --group test --group lint --group docs --output-file constraints.txt pyproject.toml
	$(BIN)/uv pip compile --quiet --universal --python-version 3.11 --no-header --no-annotate \
		--group inspect --output-file constraints-inspect.txt

$(BIN)/uv:
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet uv

.venv/demo-ready: pyproject.toml constraints.txt | $(BIN)/uv
	$(INSTALL) --editable '.[course,dask,plot]' --group demo
	touch $@

.venv/test-ready: .venv/demo-ready
	$(INSTALL) --editable '.[course,dask,plot,sidecar]' --group test
	touch $@

.venv/inspect-ready: constraints-inspect.txt | $(BIN)/uv
	$(BIN)/uv venv --quiet --allow-existing --python $(BIN)/python .venv/inspect
	$(BIN)/uv pip install --quiet --python .venv/inspect/bin/python --requirement $<
	touch $@

.venv/lint-ready: .venv/test-ready
	$(INSTALL) --group lint --group docs
	touch $@

js/node_modules: js/package-lock.json
	cd js && npm ci --silent
	touch $@
