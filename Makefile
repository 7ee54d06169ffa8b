RADDLE := target/release/raddle
PYTHON := .tools/python
PEERS := .tools/peers
MPICH_5 := .tools/mpich-5
JULIA := .tools/julia
PACKAGES := scripts/debian-packages
CONDA := micromamba create -y -q -c conda-forge -p

COMPILERS := gcc g++ libc6-dev gfortran clang-22 flang-22 libomp-22-dev libclang-rt-22-dev
TEST_PROGRAMS := bzip2 chromium graphviz hwloc-nox pkg-config strace util-linux qemu-system-x86 \
    environment-modules man-db par2 primecount fasttree imagemagick xtb
MPI_PROGRAMS := mpich libmpich-dev openmpi-bin libopenmpi-dev libsimgrid-dev netpipe-mpich2 bsdutils \
    cmake python3-mpi4py python3-numpy
CROSS_TOOLS := gcc-aarch64-linux-gnu libc6-dev-arm64-cross qemu-user qemu-system-arm clang-22 libomp-22-dev

.PHONY: build demo test lint test-native test-aarch64
.PHONY: bench bench-check bench-kernels bench-network bench-openmp bench-prediction bench-sim bench-stat bench-tasks bench-topology
.NOTPARALLEL:

build:
	@$(PACKAGES) gcc libc6-dev
	cargo build --locked --release

demo: build
	$(CC) -O3 -g -fopenmp examples/heat.c -o target/heat
	@echo "On the compiler's own runtime, and then on raddle's:"
	target/heat
	$(RADDLE) run -- target/heat
	@echo "Where its time goes, as a page in target/heat.html and on one screen:"
	$(RADDLE) stat -o target/heat.txt --json target/heat.json -- target/heat
	$(RADDLE) report target/heat.json -o target/heat.html
	$(RADDLE) report target/heat.json

test: lint test-native test-aarch64

lint: $(PYTHON)/installed
	cargo fmt --all --check
	cargo clippy --locked --workspace --all-targets -- -D warnings
	$(PYTHON)/bin/ruff format --check
	$(PYTHON)/bin/ruff check
	$(PYTHON)/bin/mypy

test-native: $(PYTHON)/installed
	@$(PACKAGES) $(COMPILERS) $(TEST_PROGRAMS) $(MPI_PROGRAMS)
	@scripts/guest-files .tools/guest amd64
	@[ -d $(MPICH_5) ] || ! command -v micromamba >/dev/null || $(CONDA) $(abspath $(MPICH_5)) mpich=5
	@[ -d $(JULIA) ] || ! command -v micromamba >/dev/null || $(CONDA) $(abspath $(JULIA)) julia
	cargo test --locked --workspace

test-aarch64:
	@$(PACKAGES) $(CROSS_TOOLS)
	@scripts/guest-files .tools/guest-arm64 arm64
	scripts/test-aarch64

bench: bench-openmp bench-sim bench-check bench-kernels bench-prediction bench-stat bench-tasks bench-topology

bench-sim: build
	@$(PACKAGES) mpich libmpich-dev libsimgrid-dev python3
	python3 benches/sim.py --raddle $(RADDLE)

# HYBRID names a folder of prebuilt programs; see benches/prediction.py.
bench-prediction: build
	@$(PACKAGES) mpich libmpich-dev python3
	python3 benches/prediction.py --raddle $(RADDLE) $(if $(HYBRID),--programs '$(HYBRID)')

bench-kernels: build
	@$(PACKAGES) likwid python3
	python3 benches/kernels.py --raddle $(RADDLE)

# It needs root. PROGRAMS names a folder of prebuilt programs; see docs/calibration.md.
bench-network: build
	@$(PACKAGES) iproute2 mpich libmpich-dev python3
	python3 benches/network.py --raddle $(RADDLE) $(if $(PROGRAMS),--programs '$(PROGRAMS)')

# PROGRAMS names a folder of prebuilt programs.
bench-stat: build
	@$(PACKAGES) linux-perf gfortran mpich libmpich-dev python3
	python3 benches/counters.py --raddle $(RADDLE) --julia $(JULIA)/bin/julia
	python3 benches/profiling.py --raddle $(RADDLE) $(if $(PROGRAMS),--programs '$(PROGRAMS)')

# MBI and RACES name folders of prebuilt programs; see docs/performance.md.
bench-check: build
	@$(PACKAGES) mpich libmpich-dev python3
	python3 benches/check.py --raddle $(RADDLE) $(if $(MBI),--mbi '$(MBI)') $(if $(RACES),--races '$(RACES)')

# ROOTS names a folder of captured roots; see docs/performance.md.
bench-topology: build $(PEERS)/hwloc
	python3 benches/topology.py --raddle $(RADDLE) --lstopo $(PEERS)/hwloc/bin/lstopo-no-graphics \
	    $(if $(ROOTS),--roots '$(ROOTS)')

# PROGRAMS names a folder of prebuilt programs.
bench-openmp bench-tasks: bench-%: build $(PEERS)/lib/libomp.so
	@$(PACKAGES) $(COMPILERS) python3
	python3 benches/$*.py --raddle $(RADDLE) --peers $(PEERS) \
	    $(if $(PROGRAMS),--programs '$(PROGRAMS)')

$(PYTHON)/installed: requirements-test.txt
	@$(PACKAGES) gcc libc6-dev python3-venv
	python3 -m venv $(PYTHON)
	$(PYTHON)/bin/pip install --quiet --requirement $<
	touch $@

$(PEERS)/lib/libomp.so:
	$(CONDA) $(abspath $(PEERS))/llvm llvm-openmp=23
	$(CONDA) $(abspath $(PEERS))/gnu libgomp=16
	mkdir -p $(PEERS)/lib
	ln -sf ../gnu/lib/libgomp.so.1.0.0 ../llvm/lib/libomp.so $(PEERS)/lib/

$(PEERS)/hwloc:
	$(CONDA) $(abspath $@) libhwloc=2.15
