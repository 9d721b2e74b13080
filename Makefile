PYTHON ?= python3
VENV := .venv
BIN := $(VENV)/bin
MXNET_VENV := .venv-mxnet
GPU_VENV := .venv-gpu
INSTALL := $(BIN)/python -m pip install --quiet --constraint constraints.txt

.PHONY: demo test test-gpu lint check oracle fuzz bench docs generated

demo: $(VENV)/.installed  ## Train, export and reload a small net on handwritten digits
	$(BIN)/python examples/digits.py

test: $(VENV)/.installed  ## The tests, with a quick part of `remx check`
	OMP_NUM_THREADS=1 $(BIN)/python -m pytest --quiet --numprocesses auto

test-gpu: $(GPU_VENV)/.installed  ## The tests, `remx check` and a benchmark, on an NVIDIA GPU
	$(GPU_VENV)/bin/python -c 'import mxnet as mx; mx.nd.ones(1, mx.gpu()).wait_to_read()'
	status=0; \
	$(GPU_VENV)/bin/python -m pytest --quiet || status=1; \
	$(GPU_VENV)/bin/remx check --device gpu --device gpu-no-cudnn || status=1; \
	$(GPU_VENV)/bin/python -m benchmarks.gpu || status=1; \
	exit $$status

lint: $(VENV)/.installed  ## Style, types and layering
	$(BIN)/ruff format --check .
	$(BIN)/ruff check .
	$(BIN)/mypy
	$(BIN)/lint-imports

check: $(VENV)/.installed  ## Every operator against its reference, on every path
	$(BIN)/remx check

oracle: $(VENV)/.installed $(MXNET_VENV)/.installed  ## The same cases against real MXNet 1.9.1
	$(BIN)/python -m tools.oracle

fuzz: $(VENV)/.installed  ## Ten minutes of coverage-guided fuzzing for each file parser
	$(INSTALL) atheris
	$(BIN)/python -m tools.fuzz

bench: $(VENV)/.peers $(MXNET_VENV)/.installed  ## Speed beside MXNet, PyTorch, ONNX Runtime and OpenVINO
	$(BIN)/python -m benchmarks $(SUITES)

docs: $(VENV)/.installed  ## The manual as a site, in build/site
	$(BIN)/mkdocs build --quiet

generated: $(VENV)/.installed  ## Rewrite the .pyi files and the generated pages of the manual
	$(BIN)/python -m tools.stubs
	$(BIN)/python -m tools.differences
	$(BIN)/remx check --markdown docs/operators.md

$(VENV)/.installed: pyproject.toml constraints.txt
	test -x $(BIN)/python || $(PYTHON) -m venv $(VENV)
	$(INSTALL) --editable '.[all,dev]'
	touch $@

# PyPI's torch for Linux is a CUDA build; TORCH_INDEX may name another. It chooses its own NVRTC.
$(GPU_VENV)/.installed: pyproject.toml constraints.txt
	test -x $(GPU_VENV)/bin/python || $(PYTHON) -m venv $(GPU_VENV)
	grep -v '^nvidia-' constraints.txt > $(GPU_VENV)/constraints.txt
	$(GPU_VENV)/bin/pip install --quiet --constraint $(GPU_VENV)/constraints.txt $(TORCH_INDEX:%=--index-url %) torch
	$(GPU_VENV)/bin/pip install --quiet --constraint $(GPU_VENV)/constraints.txt --editable '.[all,dev]'
	touch $@

# Without dependencies, which for OpenVINO would bring in its telemetry package.
$(VENV)/.peers: $(VENV)/.installed benchmarks/requirements.txt
	$(INSTALL) --no-deps --requirement benchmarks/requirements.txt
	touch $@

# Real MXNet needs NumPy 1.23, and so Python 3.11, in an environment of its own.
$(MXNET_VENV)/.installed: benchmarks/requirements-mxnet.txt
	test -x $(MXNET_VENV)/bin/python || python3.11 -m venv $(MXNET_VENV)
	$(MXNET_VENV)/bin/python -m pip install --quiet --requirement benchmarks/requirements-mxnet.txt
	touch $@
