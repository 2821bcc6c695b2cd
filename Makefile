PYTHON ?= python3
VENV ?= .venv
BIN ?= $(VENV)/bin
PIP = $(BIN)/python -m pip install --quiet --disable-pip-version-check
READY ?= $(VENV)/.ready-for-tests
OUT ?= out
PROTO_OUT ?= .
# The small CPU build where an index offers one. Users choose their own with the [torch] extra.
TORCH ?= torch==2.13.0

.PHONY: run test lint test-deploy test-peers test-endurance proto images

run: $(VENV)/.ready
ifndef PAGES
	$(BIN)/oakgall synth -o $(OUT)/sample
	$(BIN)/oakgall run $(OUT)/sample -o $(OUT) --format json,page,txt,overlay
	@cat $(OUT)/sample.txt
else
	$(BIN)/oakgall run $(if $(shell test -e "$(PAGES)" && echo one),"$(PAGES)",$(PAGES)) -o $(OUT) --format json,page,txt,overlay
endif

test: lint
	$(BIN)/pytest

# mypy needs the folders under the names of their packages.
lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	@mkdir -p $(VENV)/packages && cd $(VENV)/packages && ln -sfn "$(CURDIR)/services" oakgall_services \
		&& ln -sfn "$(CURDIR)/gateway" oakgall_gateway
	MYPYPATH=$(VENV)/packages:examples/plugin $(BIN)/mypy -p oakgall -p oakgall_services -p oakgall_gateway -p oakgall_example -p benchmarks

test-deploy: $(READY)
	$(BIN)/pytest -m deploy

test-endurance: $(READY)
	$(BIN)/pytest -m endurance -s

# kraken and TrOCR take several gigabytes, so they get an environment of their own.
test-peers:
	$(PYTHON) -m venv .venv-peers
	.venv-peers/bin/pip install --quiet torch==2.9.1 torchvision==0.24.1 pytest -e '.[kraken,trocr]'
	.venv-peers/bin/pytest -m peers tests/test_peers.py

proto: $(READY)
	$(BIN)/python -m grpc_tools.protoc -Iproto --python_out=$(PROTO_OUT) --pyi_out=$(PROTO_OUT) proto/oakgall/v1/*.proto
	$(BIN)/python -m grpc_tools.protoc -Iproto --grpc_python_out=$(PROTO_OUT) $$(grep -l '^service ' proto/oakgall/v1/*.proto)

$(VENV)/.ready: pyproject.toml
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Oakgall needs Python 3.11 or later; name one with PYTHON=")'
	$(PYTHON) -m venv $(VENV)
	$(PIP) -e .
	@touch $@

$(VENV)/.ready-for-tests: $(VENV)/.ready
	$(PIP) $(TORCH) -e '.[torch,otel,test]'
	@# Clients that the tests drive. Their pins on Pillow exclude each other, and their other needs are met above.
	$(PIP) --no-deps iiif-prezi3==3.1.1 transkribus-metagrapho-api==0.3.3
	@touch $@

# make images REGISTRY=registry.example.org/team builds and pushes; without REGISTRY it only builds.
DOCKER ?= docker
VARIANT ?= cpu
TAG ?= $(shell sed -n 's/^__version__ = "\(.*\)"/\1/p' oakgall/__init__.py)$(if $(filter cuda,$(VARIANT)),-cuda)
STAGES = enhancement binarization layout htr dating writer
ROLES ?= $(STAGES) services trainer $(if $(filter cpu,$(VARIANT)),gateway)

images: $(addprefix image-,$(ROLES))

image-%:
	$(DOCKER) build $(BUILD_FLAGS) -f docker/Dockerfile --target $(if $(filter $*,$(STAGES)),service,$*) \
		--build-arg ROLE=$* --build-arg VARIANT=$(VARIANT) -t $(or $(REGISTRY),localhost/oakgall)/$*:$(TAG) .
	$(if $(REGISTRY),$(DOCKER) push $(REGISTRY)/$*:$(TAG))
