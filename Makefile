PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
# A requirement for pip, such as torch==2.16.0. By default scripts/install.py chooses a CPU build.
TORCH ?=
PROTOC = $(BIN)/python -m grpc_tools.protoc -Iprotos protos/quidpro/v1/*.proto

.PHONY: demo test test-quick test-deploy lint protos check-protos docs check-docs

demo: $(VENV)/.installed
	$(BIN)/quidpro run demo agents=4

test: $(VENV)/.installed-dev
	$(BIN)/pytest --numprocesses=auto --maxprocesses=4

test-quick: $(VENV)/.installed-dev
	$(BIN)/pytest --numprocesses=auto --maxprocesses=4 tests/unit

test-deploy: $(VENV)/.installed-dev
	$(BIN)/pytest -m deploy -rs tests/deploy

lint: $(VENV)/.installed-dev check-protos check-docs
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

protos: $(VENV)/.installed-dev
	$(PROTOC) --python_out=. --pyi_out=. --grpc_python_out=.
	$(BIN)/python scripts/plan_schema.py

check-protos: protos
	git diff --exit-code -- quidpro/v1 protos/quidpro/v1/plan.schema.json

docs: $(VENV)/.installed-dev
	$(BIN)/python scripts/settings_page.py

check-docs: docs
	git diff --exit-code -- docs/reference/settings.md

$(VENV)/.installed: pyproject.toml
	$(PYTHON) scripts/install.py $(VENV) '$(TORCH)'
	touch $@

$(VENV)/.installed-dev: $(VENV)/.installed
	$(BIN)/pip install --quiet --editable '.[dev]'
	touch $@
