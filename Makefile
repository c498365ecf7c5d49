PYTHON ?= python3
BIN := .venv/bin
READY := .venv/.ready

.PHONY: install demo test bounds-check lint install-check bench lock

install: $(READY)

$(READY): pyproject.toml requirements.lock
	test -x $(BIN)/python || $(PYTHON) -m venv .venv
	test -x $(BIN)/uv || $(BIN)/python -m pip install --quiet uv
	$(BIN)/uv pip install --quiet --python $(BIN)/python --compile-bytecode -r requirements.lock -e .
	$(BIN)/python -m compileall -q src
	touch $@

demo: $(READY)
	$(BIN)/eventscope demo -o demo

test: $(READY)
	$(BIN)/pytest --numprocesses logical --maxprocesses 4 --dist loadfile

bounds-check:
	NUMBA_BOUNDSCHECK=1 $(MAKE) test

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

install-check: $(READY)
	PYTHON=$(PYTHON) .ci/install-check

bench: $(READY)
	$(BIN)/uv pip install --quiet --python $(BIN)/python --constraints requirements.lock --group bench
	$(BIN)/python -m benchmarks $(ARGS)

lock:
	$(BIN)/uv pip compile --quiet --universal --python-version 3.11 --no-header --no-annotate \
		--group dev pyproject.toml -o requirements.lock
