PYTHON ?= python3
BIN := .venv/bin
# Stamps: each is made by installing the extra that it is named after.
APP := .venv/with-app
DEV := .venv/with-dev

.PHONY: run test lint pins

run: $(APP)  ## train the bundled sample, then classify a few headlines
	$(BIN)/newsclf train sample --out runs/sample --overwrite
	@echo
	$(BIN)/newsclf predict runs/sample \
		"Oil prices climb as the central bank holds interest rates" \
		"Late goal sends the champions into the cup final" \
		"Ceasefire talks resume after a week of fighting" \
		"Space telescope finds water on a distant planet"

# Compiling first spares each process that a test starts from doing so, where Python may not write bytecode.
test: $(DEV)
	$(BIN)/python -m compileall -q src
	OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses=auto --maxprocesses=4 --dist=loadfile --no-loadscope-reorder

lint: $(DEV)
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

.venv/with-%: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable '.[$*]'
	touch $@

pins:  ## record the installed versions, after an upgrade that passes the tests; torch pins its own CUDA
	$(BIN)/python -m pip freeze --exclude-editable | grep -Ev '^(cuda-|nvidia-|triton=)' | sed 's/+.*//' > constraints.txt
