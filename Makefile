# Needs only Python 3.11+ and make. Everything goes into .venv.
PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/uv pip install --quiet --python .venv --constraints requirements.lock --editable

# uv then trusts the certificates that pip does, so that it works behind a company's proxy.
export UV_TLS_CA_STORE ?= system,bundled

.PHONY: demo test lint lock

# Exit code 1 is a verdict too: the gate failed. `make demo MODEL=ollama/qwen3:8b` asks another model.
demo: .venv/.demo
	$(BIN)/steelyard run examples/demo/suite.toml --check --full --fresh $(MODEL:%=--model %) || [ $$? -eq 1 ]
	$(BIN)/steelyard show latest --format html -o .steelyard/demo.html

test: .venv/.dev
	$(BIN)/pytest -q -n auto

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

lock: $(BIN)/uv
	$(BIN)/uv pip compile --quiet --universal --all-extras --python-version 3.11 --no-header --no-annotate pyproject.toml -o requirements.lock

$(BIN)/uv:
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet uv

.venv/.demo: pyproject.toml requirements.lock | $(BIN)/uv
	$(INSTALL) '.[local]'
	@touch $@

.venv/.dev: pyproject.toml requirements.lock | $(BIN)/uv
	$(INSTALL) '.[dev,local,bedrock,sandbox,cluster,export,data,math]'
	@touch $@
