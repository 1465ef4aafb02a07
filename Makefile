PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/.installed

.PHONY: install demo test lint sweep test-gpu test-cgroup-v2

install: $(INSTALLED)

$(INSTALLED): pyproject.toml constraints.txt
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 15) and "crashlab needs Python 3.15 or later: make PYTHON=python3.15")'
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable '.[dev]'
	$(BIN)/python -m compileall -q core worker api cli
	touch $@

demo: $(INSTALLED)
	PATH="$(CURDIR)/$(BIN):$$PATH" scripts/demo

# Tests often wait on downloads and sandboxes, so three processes keep two cores busy.
test: $(INSTALLED)
	$(BIN)/pytest --numprocesses 3 --dist loadfile $(ARGS)

lint: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

sweep: $(INSTALLED)
	$(BIN)/pytest -m sweep --timeout 3600 $(ARGS)

test-gpu:
	PYTHON=$(PYTHON) scripts/with-gpu -m pytest -m gpu --confcutdir tests/gpu tests/gpu $(ARGS)

test-cgroup-v2: $(INSTALLED)
	scripts/test-cgroup-v2 $(ARGS)
