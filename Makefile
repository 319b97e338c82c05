PYTHON ?= python3
VENV := .venv
BIN := $(VENV)/bin

.PHONY: demo test test-oldest test-real test-dockerfile lint wheel docs

demo: $(VENV)/.installed
	$(BIN)/driftd demo

test: $(VENV)/.dev
	$(BIN)/pytest -q -n auto

# The same tests on the oldest versions that pyproject.toml allows.
test-oldest:
	$(PYTHON) -m venv --clear .venv-oldest
	sed -nE 's/^    "([a-z0-9-]+)>=([0-9.]+).*/\1==\2/p' pyproject.toml > .venv-oldest/pins.txt
	.venv-oldest/bin/pip install -q -c .venv-oldest/pins.txt -e '.[dev]'
	.venv-oldest/bin/pytest -q -n auto

# Downloads llama.cpp and a small model into .real-model/ the first time. Needs micromamba.
test-real: $(VENV)/.dev
	tests/real_model/prepare.sh .real-model
	$(BIN)/pytest -q -s -m real_model tests/real_model

# Runs the Dockerfile's steps in a clean folder. It needs no container engine.
test-dockerfile: $(VENV)/.dev
	$(BIN)/pytest -q -m dockerfile tests/docs

lint: $(VENV)/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# Builds the wheel, and runs the demo from a clean install of it outside the checkout.
wheel: $(VENV)/.dev
	rm -rf dist && $(BIN)/python -m build --wheel
	place=$$(mktemp -d) && trap 'rm -rf "$$place"' EXIT && cd "$$place" \
		&& $(PYTHON) -m venv venv && venv/bin/pip install -q "$(CURDIR)"/dist/*.whl \
		&& venv/bin/driftd demo --dir demo | grep "support on prod" \
		&& test -s demo/reports/index.html && venv/bin/driftd init && venv/bin/driftd tick

# Rewrites the reference tables in docs/ from the code.
docs: $(VENV)/.dev
	$(BIN)/python -m tests.support.reference

$(BIN)/pip:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.installed: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install -q -e .
	touch $@

$(VENV)/.dev: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install -q -e '.[dev]'
	touch $@ $(VENV)/.installed
