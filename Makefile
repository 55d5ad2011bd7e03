# make run     install and start everything        [LOCAL=0] [HOST=0.0.0.0] [PORT=8080]
# make demo    a throwaway installation, full of synthetic data   [PORT=8080]
# make test    install and run the tests           [ARGS="tests/gateway -x"]
# make test-team      the same on PostgreSQL and Redis, which the tests start themselves
# make test-clients   the real Claude Code and Codex through the gateway (needs npm)
# make lint    style, types, layers and migrations
# make bench   every figure in the docs            [DATA=folder] [ONLY=gateway] [ARGS="--rows stream"]
# make requirements   pin again after editing pyproject.toml (needs uv)   [ARGS=--upgrade]

# Plain `=`: the command line overrides these, but a HOST or PORT in the environment does not.
HOST = 127.0.0.1
PORT = 8000
LOCAL ?= 1
VENV = .venv
BIN = $(VENV)/bin
UV ?= uv
PYTHON ?= $(shell for python in python3 python3.14 python3.13 python3.12 python3.11; do \
	$$python -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null && echo $$python && break; done)

ifeq ($(LOCAL),0)
RUN_NEEDS = base
else
RUN_NEEDS = local
STARTER = --starter
endif

.PHONY: run demo test test-team test-clients lint bench requirements

run: $(VENV)/$(RUN_NEEDS).installed
	@exec $(BIN)/turnout serve --host $(HOST) --port $(PORT) $(STARTER)

demo: PORT = 8001
demo: $(VENV)/base.installed
	@exec $(BIN)/turnout demo --host $(HOST) --port $(PORT)

test-team: export TURNOUT_TEST_MODE = team
test test-team: $(VENV)/dev.installed
	$(BIN)/pytest -n 2 --dist loadfile --no-loadscope-reorder $(ARGS)

test-clients: $(VENV)/dev.installed
	mkdir -p $(VENV)/clients && cp tests/clients/package.json $(VENV)/clients/
	npm install --prefix $(VENV)/clients --ignore-scripts --no-audit --no-fund
	TURNOUT_TEST_CLIENTS=$(VENV)/clients $(BIN)/pytest tests/clients $(ARGS)

lint: $(VENV)/dev.installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/lint-imports
	DJANGO_SETTINGS_MODULE=tests.settings $(BIN)/python -m django makemigrations --check --dry-run
	TURNOUT_DATA_DIR=$(VENV)/lint-data $(BIN)/mypy

bench: $(VENV)/dev.installed
	@$(BIN)/python -m benchmarks $(if $(DATA),--data "$(DATA)") $(if $(ONLY),--only $(ONLY)) $(ARGS)

$(BIN)/pip:
	@test -n "$(PYTHON)" || { echo "Turnout needs Python 3.11 or newer. Name yours: make PYTHON=..." >&2; exit 1; }
	$(PYTHON) -m venv $(VENV)

$(VENV)/%.installed: requirements/%.txt | $(BIN)/pip
	@echo "Installing $< into $(VENV). The first time, this takes a few minutes."
	@$(BIN)/pip install --quiet --disable-pip-version-check $(PIP_OPTIONS) --requirement $< --editable .
	@touch $@

# torch's GPU libraries are left unpinned: each build of torch names its own, and a CPU build needs none.
define pin
	$(UV) pip compile pyproject.toml $(2) --universal --python-version 3.11 --no-header --no-annotate \
		--quiet --output-file requirements/$(1).txt $(ARGS)
	{ echo '# Written by `make requirements` from pyproject.toml.'; \
		grep -Ev '^(nvidia-|cuda-|triton=)' requirements/$(1).txt; } > requirements/$(1).new
	mv requirements/$(1).new requirements/$(1).txt
endef

requirements:
	$(call pin,dev,--all-extras --constraint requirements/constraints.txt)
	$(call pin,local,--extra local --constraint requirements/dev.txt)
	$(call pin,base,--constraint requirements/dev.txt)
