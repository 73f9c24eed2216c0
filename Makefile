# Every target does its own set-up: the environment in .venv/, the tools it needs, and the build.
#
#   make build                      the library, the Python package and .venv/bin/headrace
#   make test    [PYTEST='-k name'] the C++ and Python tests
#   make test-ray [PYTEST=...]      on a Ray cluster, all that `make test` runs a sample of there
#   make demo    [DATA=folder]      train a classifier on Fashion-MNIST
#   make bench   [BENCH='--quick']  Headrace beside its peers
#   make wheel                      a manylinux wheel in dist/; needs a conda tool on x86-64
#   make gpu-check                  a bundle in dist/ that checks a GPU machine; runs it on one
#   make sanitize                   the C++ tests under three sanitizers
#   make fuzz    [MINUTES=10]       libFuzzer on each of our parsers; needs Clang
#   make soak    [MINUTES=20]       one run through random kills, resizes and S3 faults
#   make stubs                      generate _native.pyi after a change to python/binding
#   make docs                       the manual as a site in build-docs/site, with its links checked
#   make lint                       check format, C++, Python and the manual
#   make format                     mend the format
#   make clean                      remove what was built, but not .venv/

BUILD ?= build
JOBS ?= $(shell nproc)
WERROR ?= OFF

SHELL := bash
.SHELLFLAGS := -euo pipefail -c
.DEFAULT_GOAL := build
.PHONY: build test test-ray demo bench wheel gpu-check sanitize fuzz soak stubs docs lint format \
  clean configure environment
.NOTPARALLEL:

PREFIX := $(CURDIR)/.venv
BIN := .venv/bin
export PATH := $(PREFIX)/bin:$(PATH)
# With these, checkouts in different folders share ccache's results.
export CCACHE_BASEDIR := $(CURDIR)
export CCACHE_COMPILERCHECK := %compiler% -dumpfullversion

# A plain virtual environment has neither a compiler nor ccache of its own.
CONFIGURE = CONDA_PREFIX="$(PREFIX)" $(BIN)/cmake -S . -G Ninja --log-level=WARNING \
  -DHEADRACE_TESTS=ON -DHEADRACE_WERROR=$(WERROR) -DCMAKE_PREFIX_PATH="$(PREFIX)" \
  -DCMAKE_CXX_COMPILER_LAUNCHER="$$(command -v ccache || true)" \
  -DPython_EXECUTABLE="$(PREFIX)/bin/python"
COMPILER = -DCMAKE_CXX_COMPILER="$$(command -v x86_64-conda-linux-gnu-g++ || echo $(CXX))"
FUZZ_CXX ?= clang++

CPP_FOLDERS = $(wildcard include src python tests bench examples workloads)
CPP_FILES = $(shell find $(CPP_FOLDERS) -name '*.cpp' -o -name '*.h')

build: configure
	$(BIN)/cmake --build $(BUILD) --parallel $(JOBS)
	@mkdir -p python/headrace/bin
	@for folder in $(BIN) python/headrace/bin; do ln -sfr $(BUILD)/src/cli/headrace $$folder; done
	@echo "$(CURDIR)/python" > \
	  "$$($(BIN)/python -c 'import site; print(site.getsitepackages()[0])')/headrace.pth"

test: build .venv/.group-test .venv/.group-mosaic
	$(BIN)/ctest --test-dir $(BUILD) --parallel $(JOBS) --output-on-failure --no-tests=error
	HEADRACE_BUILD=$(BUILD) $(BIN)/python -m pytest tests/python -n 2 --dist worksteal $(PYTEST)
	$(if $(PYTEST),,$(BIN)/python -m pytest -p on_ray tests/python)

test-ray: build .venv/.group-test .venv/.group-mosaic
	$(BIN)/python -m pytest -p on_ray tests/python --whole-contract $(PYTEST)

demo: build
	$(BIN)/headrace demo $(if $(DATA),--data "$(DATA)")

bench: build .venv/.group-test .venv/.group-mosaic
	$(BIN)/python -m bench.peers
	$(BIN)/python -m bench --build-dir $(BUILD) $(BENCH)

# The wheel is for the user's python3, and not for that of .venv/, which is first on the PATH here.
wheel:
	PATH="$${PATH#*:}" scripts/build-wheel.sh dist

gpu-check: environment
	scripts/gpu-check.sh dist

sanitize: environment
	for kind in address,undefined thread; do \
	  folder=$(BUILD)-$${kind%,*}; \
	  $(CONFIGURE) $(COMPILER) -B $$folder -DHEADRACE_SANITIZE=$$kind; \
	  $(BIN)/cmake --build $$folder --parallel $(JOBS) --target cpp_tests; \
	  $(BIN)/ctest --test-dir $$folder --parallel $(JOBS) --output-on-failure --no-tests=error; \
	done

# The environment's Arrow needs its libstdc++, which may be newer than the one that Clang finds.
fuzz: environment
	@$(CONFIGURE) -DCMAKE_CXX_COMPILER=$(FUZZ_CXX) -B $(BUILD)-fuzz \
	  -DHEADRACE_SANITIZE=address,undefined,fuzzer-no-link \
	  -DCMAKE_EXE_LINKER_FLAGS="-L$(PREFIX)/lib -Wl,-rpath,$(PREFIX)/lib"
	$(BIN)/cmake --build $(BUILD)-fuzz --parallel $(JOBS) --target fuzzer
	scripts/fuzz.sh $(BUILD)-fuzz $(or $(MINUTES),10) $(JOBS) $(PARSERS)

soak: build .venv/.group-test
	$(BIN)/python -m pytest tests/python/fit/test_soak.py -s --soak-minutes $(or $(MINUTES),20)

stubs: build
	$(BIN)/python scripts/stubs.py > $(BUILD)/_native.pyi
	cp $(BUILD)/_native.pyi python/headrace/_native.pyi

# Ruff, of the lint group, lays out the signatures.
docs: .venv/.group-docs .venv/.group-lint
	@rm -rf build-docs && mkdir -p build-docs/pages
	@cp -r README.md LICENSE docs examples build-docs/pages
	$(BIN)/zensical build --clean --strict

lint: configure docs .venv/.group-lint
	@$(BIN)/clang-format --dry-run --Werror $(CPP_FILES)
	$(BIN)/ruff format --check
	$(BIN)/ruff check
	$(BIN)/mypy
	$(BIN)/python scripts/tidy.py $(BUILD) --jobs $(JOBS)

format: .venv/.group-lint
	@$(BIN)/clang-format -i $(CPP_FILES)
	$(BIN)/ruff check --select I --fix --quiet
	$(BIN)/ruff format

clean:
	rm -rf $(BUILD) $(BUILD)-{address,thread,fuzz} build-docs dist $(BIN)/headrace \
	  python/headrace/{_native*.so,bin}

environment:
	@scripts/environment.sh

configure: environment
	@$(CONFIGURE) $(COMPILER) -B $(BUILD)

# A dependency group of pyproject.toml. These come from PyPI, as conda-forge's builds would hold
# Arrow or the compiler back.
.venv/.group-%: pyproject.toml .venv/.environment.yml
	$(BIN)/python -m pip install --quiet --root-user-action=ignore --no-warn-conflicts \
	  $(GROUP_FLAGS) --group $*
	@touch $@

.venv/.group-mosaic: GROUP_FLAGS := --no-deps

.venv/.environment.yml: environment ;
