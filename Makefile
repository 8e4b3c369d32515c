PYTHON ?= python3
BIN := .venv/bin
SERVING := .venv/serving
INSTALLED := .venv/installed
KERNELS := $(shell find engine -name '*.cpp' -o -name '*.h')
PYTEST := $(BIN)/pytest --numprocesses auto --maxprocesses 4 --dist loadfile --no-loadscope-reorder

.PHONY: serve test test-system test-all lint wheel-check bits-check chaos bench heavy-check \
	gpu-check image-check install-check model-check tool-check test-vllm

serve: $(SERVING)
	$(BIN)/solq serve $(ARGS)

test: $(INSTALLED)
	$(PYTEST) -m 'not system' $(ARGS)

test-system: $(INSTALLED)
	$(PYTEST) -m system $(ARGS)

test-all: $(INSTALLED)
	$(PYTEST) $(ARGS)

lint: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

wheel-check: $(INSTALLED)
	$(BIN)/python -m tests.check_wheel

bits-check:
	$(PYTHON) -m tests.instruction_sets

gpu-check: $(INSTALLED)
	$(BIN)/python -m benchmarks.gpu_check --no-gpu

image-check: $(INSTALLED)
	$(BIN)/python -m tests.check_image $(ARGS)

install-check: $(INSTALLED)
	$(BIN)/python -m tests.check_install $(ARGS)

model-check: $(INSTALLED)
	$(BIN)/python -m tests.model_check $(ARGS)

tool-check: $(INSTALLED)
	$(BIN)/python -m tests.tool_check $(ARGS)

test-vllm: $(INSTALLED)
	$(BIN)/pytest --vllm -k 'vllm and not scripted' tests/workers/engines tests/system $(ARGS)

chaos: $(INSTALLED)
	$(BIN)/python -m tests.chaos $(ARGS)

heavy-check: $(INSTALLED)
	$(BIN)/python -m tests.heavy_check $(ARGS)

bench: $(INSTALLED)
	$(BIN)/python -m benchmarks.race $(ARGS)

$(SERVING): PROJECT := .
$(INSTALLED): PROJECT := '.[dev]'
$(SERVING) $(INSTALLED): pyproject.toml constraints.txt setup.py $(KERNELS)
	@$(PYTHON) -c 'import sys; sys.exit(not (3, 11) <= sys.version_info < (3, 15) and \
		"solq needs Python 3.11 to 3.14. Name one: make PYTHON=python3.11")'
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt --editable $(PROJECT) \
		$(if $(TORCH_INDEX),--extra-index-url $(TORCH_INDEX))
	touch $(SERVING) $@
