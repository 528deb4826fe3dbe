PYTHON ?= python3
# Each worker may run a browser and a kernel, so more than a few need too much memory.
WORKERS ?= --numprocesses=auto --maxprocesses=4
BIN := .venv/bin
INSTALL := $(BIN)/uv pip install --quiet --python $(BIN)/python --constraint constraints.txt
INSTALL_LOCAL := $(BIN)/uv pip install --quiet --constraint constraints-local.txt --editable .
WEBSITE := ctxwidget/teaching/website

.PHONY: demo site test test-site test-transformers test-llama-cpp quick lint docs bundle constraints

demo: .venv/demo-ready
	$(BIN)/jupyter lab notebooks/01-quickstart.ipynb $(if $(filter 0,$(shell id -u)),--allow-root) $(ARGS)

site: .venv/site-ready
	rm -rf build/course
	$(BIN)/ctxwidget course build/course --site $(ARGS)

test: .venv/test-ready .venv/inspect-ready
	$(BIN)/pytest $(WORKERS) $(ARGS)

test-site: .venv/test-ready .venv/site-ready
	$(BIN)/pytest tests/website/test_*.py $(ARGS)

test-transformers: .venv/transformers-ready
	.venv/transformers/bin/pytest tests/local_models/test_transformers.py $(ARGS)

test-llama-cpp: .venv/llama-cpp-ready
	.venv/llama-cpp/bin/pytest tests/local_models/test_llama_cpp.py $(ARGS)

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
	$(BIN)/uv pip compile --quiet --universal --python-version 3.11 --no-header --no-annotate \
		--group transformers --group llama-cpp --output-file constraints-local.txt pyproject.toml
	$(BIN)/uv pip compile --quiet --python-version 3.14 --no-header --no-annotate --only-binary :all: \
		--python-platform wasm32-pyemscripten_2026_0 --no-emit-package widgetsnbextension \
		--output-file $(WEBSITE)/wheels.txt $(WEBSITE)/wheels.in

$(BIN)/uv:
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet uv

.venv/demo-ready: pyproject.toml constraints.txt | $(BIN)/uv
	$(INSTALL) --editable '.[course,dask,plot]' --group demo
	touch $@

.venv/test-ready: .venv/demo-ready
	$(INSTALL) --editable '.[course,dask,plot,sidecar]' --group test
	touch $@

.venv/site-ready: pyproject.toml constraints.txt | $(BIN)/uv
	$(INSTALL) --editable '.[site]'
	touch $@

.venv/inspect-ready: constraints-inspect.txt | $(BIN)/uv
	$(BIN)/uv venv --quiet --allow-existing --python $(BIN)/python .venv/inspect
	$(BIN)/uv pip install --quiet --python .venv/inspect/bin/python --requirement $<
	touch $@

# pip installs PyTorch, since its settings are where a machine says which build to take.
.venv/transformers-ready: pyproject.toml constraints-local.txt | $(BIN)/uv
	$(PYTHON) -m venv .venv/transformers
	.venv/transformers/bin/pip install --quiet --constraint constraints-local.txt torch
	$(INSTALL_LOCAL) --python .venv/transformers/bin/python --group transformers
	touch $@

# This compiles llama.cpp, which takes some minutes.
.venv/llama-cpp-ready: pyproject.toml constraints-local.txt | $(BIN)/uv
	$(BIN)/uv venv --quiet --allow-existing --python $(BIN)/python .venv/llama-cpp
	CMAKE_ARGS="-DLLAVA_BUILD=OFF $$CMAKE_ARGS" \
		$(INSTALL_LOCAL) --python .venv/llama-cpp/bin/python --group llama-cpp
	touch $@

.venv/lint-ready: .venv/test-ready
	$(INSTALL) --group lint --group docs
	touch $@

js/node_modules: js/package-lock.json
	cd js && npm ci --silent
	touch $@
