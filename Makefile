PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/installed

.PHONY: install demo test faults lint bench

install: $(INSTALLED)

$(INSTALLED): pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[dev]'
	touch $@

demo: $(INSTALLED)
	$(BIN)/carwash demo

test: $(INSTALLED)
	$(BIN)/pytest --quiet --numprocesses 2 --dist loadfile

# Kills the run at every step, the database and the server, and (as root) fills the disk.
faults: $(INSTALLED)
	$(BIN)/pytest -m '' tests/operating/test_faults.py

lint: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# LIKE=FILE also times a real table, resampled to the same size.
bench: $(INSTALLED)
	$(BIN)/python benchmarks/pipeline.py $(if $(LIKE),--like '$(LIKE)')
