# Every target sets up what it needs. Any Python from 3.12 on is enough.

BIN := .venv/bin
READY := .venv/ready
FRESH := .venv/fresh-kernels

.PHONY: demo test test-all lint reports benchmarks constraints clean

demo: $(FRESH)
	$(BIN)/bayesreg demo

test: $(FRESH)
	$(BIN)/pytest -n auto --dist loadfile

test-all: $(FRESH)
	$(BIN)/pytest -n auto --dist loadfile -m "slow or not slow"

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

reports: $(FRESH)
	$(BIN)/python -m reports.reproduce

# make benchmarks OPTIONS="--data FOLDER"
benchmarks: $(FRESH)
	env -u OPENBLAS_CORETYPE -u OPENBLAS_L2_SIZE $(BIN)/python -m benchmarks $(OPTIONS)

# Pin whatever is installed now.
constraints: $(READY)
	$(BIN)/python -m pip freeze --exclude bayesreg > constraints.txt

clean:
	rm -rf .venv bayesreg-demo build dist

$(BIN)/python:
	python=$$(sh scripts/find-python.sh) && "$$python" -m venv .venv

$(READY): pyproject.toml constraints.txt | $(BIN)/python
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable ".[dev]"
	touch $@

# Numba misses a change to a function that a cached one calls from another file.
$(FRESH): $(READY) $(shell grep -rl numerics bayesreg --include='*.py') $(wildcard bayesreg/numerics/*.py)
	find bayesreg tests -name '*.nb[ic]' -delete
	touch $@
