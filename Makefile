RADDLE := target/release/raddle
PYTHON := .tools/python
PEERS := .tools/peers
PACKAGES := scripts/debian-packages

COMPILERS := gcc g++ libc6-dev gfortran clang-22 flang-22 libomp-22-dev libclang-rt-22-dev
TEST_PROGRAMS := bzip2 hwloc-nox pkg-config strace util-linux qemu-system-x86 busybox-static \
    par2 primecount fasttree imagemagick xtb
CROSS_TOOLS := gcc-aarch64-linux-gnu libc6-dev-arm64-cross qemu-user clang-22 libomp-22-dev

.PHONY: build demo test lint test-native test-aarch64 bench

build:
	@$(PACKAGES) gcc libc6-dev
	cargo build --locked --release

demo: build
	$(CC) -O3 -fopenmp examples/heat.c -o target/heat
	@echo "On the compiler's own runtime, and then on raddle's:"
	target/heat
	$(RADDLE) run -- target/heat

test: lint test-native test-aarch64

lint: $(PYTHON)/installed
	cargo fmt --all --check
	cargo clippy --locked --workspace --all-targets -- -D warnings
	$(PYTHON)/bin/ruff format --check
	$(PYTHON)/bin/ruff check
	$(PYTHON)/bin/mypy

test-native: $(PYTHON)/installed
	@$(PACKAGES) $(COMPILERS) $(TEST_PROGRAMS)
	@scripts/guest-kernel .tools/vmlinuz
	cargo test --locked --workspace

test-aarch64:
	@$(PACKAGES) $(CROSS_TOOLS)
	scripts/test-aarch64

# PROGRAMS names a folder of prebuilt programs; see docs/performance.md.
bench: build $(PEERS)/lib/libomp.so
	@$(PACKAGES) $(COMPILERS) python3
	python3 benches/openmp.py --raddle $(RADDLE) --peers $(PEERS) $(if $(PROGRAMS),--programs '$(PROGRAMS)')

$(PYTHON)/installed: requirements-test.txt
	@$(PACKAGES) gcc libc6-dev python3-venv
	python3 -m venv $(PYTHON)
	$(PYTHON)/bin/pip install --quiet --requirement $<
	touch $@

$(PEERS)/lib/libomp.so:
	micromamba create -y -q -p $(abspath $(PEERS)) -c conda-forge llvm-openmp=23
	micromamba create -y -q -p $(abspath $(PEERS))/gnu -c conda-forge libgomp=16
	ln -sf ../gnu/lib/libgomp.so.1.0.0 $(PEERS)/lib/
