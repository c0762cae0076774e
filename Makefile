# Every target sets up what it needs. Any Python from 3.12 on is enough.

BIN := .venv/bin
READY := .venv/ready
LOWEST := build/lowest

.PHONY: demo test test-mutants test-all test-lowest lint reports benchmarks constraints clean

demo: $(READY)
	$(BIN)/bayesreg demo

test: $(READY)
	$(BIN)/pytest -n auto --dist loadfile

# Each compiles a broken copy of the sampler, so they are spread over the cores one by one.
test-mutants: $(READY)
	$(BIN)/pytest -n auto -m slow tests/engines/mcmc/test_mutants.py

test-all: $(READY)
	$(BIN)/pytest -n auto --dist loadfile -m "slow or not slow"

# The oldest Python, and the oldest release of each direct dependency, that pyproject.toml allows.
# If there is no Python 3.12, uv downloads one.
test-lowest: $(READY)
	$(BIN)/uv venv --quiet --clear --python "$$(sh scripts/find-python.sh 3.12 2>/dev/null || echo 3.12)" $(LOWEST)
	$(BIN)/uv pip install --quiet --python $(LOWEST) --resolution lowest-direct --refresh-package bayesreg ".[dask]" "pytest>=9"
	$(LOWEST)/bin/pytest tests/test_installation.py tests/cli/test_reading.py tests/cli/test_folders.py

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

reports: $(READY)
	$(BIN)/python -m reports.reproduce

# make benchmarks OPTIONS="--data FOLDER"
benchmarks: $(READY)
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
