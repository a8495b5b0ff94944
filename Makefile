PYTHON ?= python3
PORT ?= 8000
BIN := .venv/bin
# Not the torch extra: which build of PyTorch suits a machine is its owner's choice.
EXTRAS := --extra cross --extra cuda --extra mlir --extra intel --extra cluster
INSTALL := $(BIN)/uv pip install --quiet --python $(BIN)/python -c constraints.txt -e . -r pyproject.toml $(EXTRAS)

.PHONY: serve setup test lint platforms gate baseline openapi constraints

serve: .venv/installed
	$(BIN)/lanewise serve --port $(PORT)

setup: .venv/installed-dev

test: setup
	$(BIN)/python -m pytest -n auto --dist loadfile $(ARGS)

lint: setup
	$(BIN)/ruff format --check .
	$(BIN)/ruff check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

# Whether all that `make test` installs has wheels for the other platforms. llvmlite has none for an Intel Mac.
platforms: | $(BIN)/uv
	for platform in aarch64-apple-darwin aarch64-manylinux_2_28; do \
		MACOSX_DEPLOYMENT_TARGET=14.0 $(BIN)/uv pip compile pyproject.toml --quiet $(EXTRAS) --group dev \
			-c constraints.txt --only-binary :all: --python-platform $$platform >/dev/null || exit; \
	done

gate: | .venv/installed
	$(BIN)/lanewise check $(ARGS)

baseline: | .venv/installed
	$(BIN)/lanewise check --update

openapi: | $(BIN)/uv
	$(BIN)/python -m lanewise_service.openapi > .venv/openapi.yaml
	mv .venv/openapi.yaml openapi.yaml

# Keeps the pins that still fit pyproject.toml; ARGS=--upgrade moves them all.
constraints: | $(BIN)/uv
	$(BIN)/uv pip compile pyproject.toml --quiet $(EXTRAS) --group dev --universal --python-version 3.11 \
		--no-header --no-annotate -o constraints.txt $(ARGS)

$(BIN)/uv:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Lanewise needs Python 3.11: try make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet -c constraints.txt uv

.venv/installed: pyproject.toml constraints.txt | $(BIN)/uv
	$(INSTALL)
	@touch $@

.venv/installed-dev: pyproject.toml constraints.txt | $(BIN)/uv
	$(INSTALL) --group dev
	@touch .venv/installed $@
