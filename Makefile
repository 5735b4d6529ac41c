PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

OURS := actors/tmr_actors/cpp
CPP := $(shell find actors orchestrations tests docs -name '*.cpp' -o -name '*.h' -o -name '*.hpp')
STRICTLY := -std=gnu++17 -funsigned-char -fopenmp-simd -fsyntax-only -Wall -Wextra -Werror $(addprefix -I$(OURS)/,child include/orchestration include/kernels)

.PHONY: demo test lint lint-python lint-cpp bench soak

demo: $(VENV)/.has-product
	@printf '\nA C++ program that lacks a dependency, so the check must fail with status 1:\n\n'
	$(BIN)/tmr check docs/example/sum.toml; test $$? -eq 1
	@printf '\nA race between two tile kernels, with the wrong number that it gives:\n\n'
	$(BIN)/tmr check docs/example/reuse.toml; test $$? -eq 1
	@printf '\nPaged attention in C++, which has no race, and gives the right numbers:\n\n'
	$(BIN)/tmr check paged_attention_tiles

test: $(VENV)/.has-test
	$(BIN)/pytest -q -n auto --dist worksteal

lint: lint-python lint-cpp

lint-python: $(VENV)/.has-lint $(VENV)/.has-test
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

lint-cpp:
	@clang-format --dry-run --Werror $(CPP)
	@for compiler in g++ clang++; do \
	    $$compiler $(STRICTLY) $(filter actors/%.cpp orchestrations/%/orchestration.cpp,$(CPP)) && \
	    $$compiler $(STRICTLY) -DTMR_HOST_BUILD_GRAPH tests/cpp/samples/graphs.cpp && \
	    $$compiler $(STRICTLY) tests/cpp/samples/surface.cpp && \
	    $$compiler $(STRICTLY) -std=gnu++20 tests/cpp/samples/waits.cpp tests/cpp/samples/forms.cpp || exit; \
	done

bench: $(VENV)/.has-test
	$(BIN)/python -m tests.benchmarks $(ONLY)

soak: $(VENV)/.has-test
	$(BIN)/python -m tests.soak $(PROGRAMS)

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.has-product: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --disable-pip-version-check --editable .
	@touch $@

$(VENV)/.has-%: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --disable-pip-version-check --editable '.[$*]'
	@touch $@
