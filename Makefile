PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/installed
SOURCES := ontologies/inat.json ontologies/imagenet.txt ontologies/cifar100.csv

.PHONY: demo test gpu lint generated

demo: $(INSTALLED)
	$(BIN)/hiergen compile ontologies/inat.json -o generated/inat_head.py
	$(BIN)/python -c "import torch; from generated.inat_head import Head; print(Head(2048)(torch.randn(2, 2048)).shape)"
	$(BIN)/hiergen adopt timm/resnet50.a1_in1k -o runs/demo --force
	$(BIN)/hiergen predict runs/demo examples/cat.jpg

# One thread for each test process, since several of them share the cores.
test: $(INSTALLED)
	OMP_NUM_THREADS=1 $(BIN)/python -m pytest --numprocesses auto --maxprocesses 4 --dist loadfile

# It installs nothing, so that it runs on a machine with no network.
gpu: export PATH := $(CURDIR)/$(BIN):$(PATH)
gpu:
	$(PYTHON) -c "import torch; assert torch.cuda.is_available(), 'PyTorch finds no GPU'"
	OMP_NUM_THREADS=1 $(PYTHON) -m pytest --quiet --numprocesses auto --maxprocesses 8 -k cuda
	$(PYTHON) -m benchmarks.gpu

lint: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/black --check --quiet generated
	$(BIN)/basedpyright

# With FLAGS=--check this writes nothing, and fails if a head is stale.
generated: $(INSTALLED)
	set -e; for source in $(SOURCES); do \
		name=$${source##*/}; \
		$(BIN)/hiergen compile $$source -o generated/$${name%.*}_head.py $(FLAGS); \
	done

$(INSTALLED): pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --editable ".[dev]"
	touch $@
