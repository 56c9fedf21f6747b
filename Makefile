PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

.PHONY: install demo test lint tables board

install: $(VENV)/.installed

$(VENV)/.installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet --prefer-binary --constraint constraints.txt --editable '.[dev]'
	touch $@

demo: install
	$(BIN)/elkbench run submissions/layer_vote.py --suite mini
	$(BIN)/elkbench run submissions/nearest_trusted.py --suite mini
	$(BIN)/elkbench run submissions/sign_of_weights.py --suite mini
	$(BIN)/elkbench board --suite mini

# A process for each core, with one thread each.
test: install
	OMP_NUM_THREADS=1 $(BIN)/pytest -q --numprocesses auto --maxprocesses 8 --dist loadfile

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# The text that is made from the board: leaderboard/README.md, the schema and the README's table.
tables: install
	$(BIN)/python scripts/board_docs.py

# That, and the pictures. Needs Chromium.
board: install
	$(BIN)/python scripts/board_docs.py --pictures
