# Each target installs what it needs: wavecc into .venv, and the toolchain into WAVECC_HOME.

PYTHON ?= python3
BIN := .venv/bin
CLANG_FORMAT := .venv/clang-format/bin/clang-format
CCACHE := .venv/ccache/bin/ccache
PATCHELF := .venv/patchelf/bin/patchelf
BUILD_TOOLS := .venv/cmake-3.25/bin/cmake .venv/cmake/bin/cmake .venv/ninja/bin/ninja $(CCACHE)
OTHER_TOOLCHAINS := .venv/sdk-6 .venv/sdk-7 .venv/llvm-23 .venv/clang-19
OTHER_TOOLCHAINS += .venv/debian-23/wavecc .venv/llvm-24/wavecc
BENCH := $(BIN)/python
PIP := $(BIN)/python -m pip install --quiet --disable-pip-version-check

.PHONY: demo test bench bench-compiling bench-profiles bench-lds bench-binaries bench-simulating
.PHONY: bench-editing bench-linking bench-tuning test-all test-lds stress fuzz lint toolchain bytecode
.PHONY: gpu-programs test-gpu bench-cuda bench-cluster test-toolchain test-tools
.PHONY: test-promise bench-real bench-modules bench-clang-19
.NOTPARALLEL:

demo: toolchain
	@$(BIN)/python examples/demo.py

test: SELECTION := -m 'not long'
test-promise: SELECTION := -m promise
test test-all test-promise: .venv/dev-installed test-toolchain test-tools
	$(BIN)/pytest --numprocesses=auto --maxprocesses=8 --dist=worksteal $(SELECTION)

test-toolchain: bytecode
	$(BIN)/wavetool setup --libraries --cuda

test-tools: $(BUILD_TOOLS) $(OTHER_TOOLCHAINS) .venv/old-comgr .venv/browser .venv/oldest-python
test-tools: .venv/amd-llvm .venv/nginx .venv/minio

# The folder runs on any machine with the driver, and needs no network.
GPU_TARGETS ?= sm_80,sm_90
gpu-programs: toolchain
	$(BIN)/wavetool setup --cuda
	$(BIN)/python tests/gpu/build.py build/gpu $(GPU_TARGETS)

test-gpu: gpu-programs
	build/gpu/run.sh

# No process may take over 4 GiB, nor all of it over two hours.
CAPPED := prlimit --data=4294967296: timeout --foreground 2h
stress: .venv/dev-installed test-toolchain
	$(CAPPED) $(BIN)/pytest --numprocesses=auto --maxprocesses=8 --dist=worksteal tests/stress
	$(CAPPED) $(BIN)/python bench/scaling.py

PROGRAMS ?= 1000
test-lds: toolchain
	$(BIN)/python tests/support/lds_trial.py $(PROGRAMS)

# A missed goal fails the run, but hides none of the other figures.
bench: PARTS := compiling editing modules linking profiles lds binaries simulating tuning cuda cluster
bench:
	@$(MAKE) --no-print-directory --keep-going $(addprefix bench-,$(PARTS))

bench-compiling: toolchain $(CCACHE)
	$(BENCH) bench/compiling.py $(COMMANDS)

bench-editing: toolchain $(CCACHE)
	$(BIN)/wavetool setup --libraries
	$(BENCH) bench/editing.py $(ROCPRIM)

bench-real: toolchain $(CCACHE) .venv/cmake/bin/cmake build/real/blas .venv/dev-installed .venv/nginx
	$(BENCH) bench/real.py

build/real/blas: SUITE := forky
build/real/blas-7: SUITE := experimental
build/real/blas build/real/blas-7: | .venv/installed
	mkdir -p $(@D)
	$(BIN)/python .ci/unpack_debian.py $@ $(SUITE) libhipblas-dev librocblas-dev libhipblas-common-dev

bench-modules: toolchain
	$(BENCH) bench/modules.py

bench-linking: toolchain
	$(BENCH) bench/linking.py

bench-profiles: toolchain
	$(BIN)/wavetool setup --libraries
	$(BIN)/python bench/profiles.py

bench-cuda: toolchain
	$(BIN)/wavetool setup --cuda
	$(BIN)/python bench/cuda.py

bench-cluster: toolchain .venv/dev-installed
	$(BIN)/wavetool setup --libraries
	$(BIN)/python bench/cluster.py

bench-clang-19: toolchain $(CCACHE) .venv/clang-19
	WAVECC_LLVM=$(CURDIR)/.venv/clang-19/lib/llvm-19 \
		LD_LIBRARY_PATH=$(CURDIR)/.venv/clang-19/lib/x86_64-linux-gnu $(BIN)/python bench/compiling.py

# Most benchmarks run under Debian's LLVM 23 or 24, as in `make bench-editing LLVM=24`.
ifdef LLVM
DEBIANS := $(CURDIR)/.venv/$(if $(filter 23,$(LLVM)),debian-23,llvm-24)
BENCH := WAVECC_LLVM=$(DEBIANS)/lib/llvm-$(LLVM) ROCM_PATH=$(CURDIR)/.venv/sdk-7 BLAS=blas-7
BENCH += $(DEBIANS)/wavecc/bin/python
bench-real: build/real/blas-7
# With the same rocPRIM as under LLVM 22, and by its full path, as there. HIP 7's makes twenty
# times the kernels of that file.
ROCPRIM := -- -isystem $(CURDIR)/bench/rocprim_3 -isystem $(CURDIR)/build/rocprim-3
toolchain: $(OTHER_TOOLCHAINS) build/rocprim-3
endif

build/rocprim-3:
	mkdir -p $@ && ln -sfn ../../.venv/sdk-6/include/rocprim $@/rocprim

bench-tuning: toolchain
	$(BIN)/wavetool setup --libraries
	$(BIN)/python bench/tuning.py

bench-lds: toolchain
	$(BENCH) bench/lds.py

bench-binaries: toolchain
	$(BIN)/python bench/binaries.py $(LIBRARY)

bench-simulating: toolchain
	$(BENCH) bench/simulating.py

FUZZ_SECONDS ?= 300
FUZZ_LIMITS := -artifact_prefix=build/ -timeout=10 -malloc_limit_mb=512 -max_total_time=$(FUZZ_SECONDS)
fuzz: test-toolchain
	$(PIP) --editable '.[fuzz]'
	$(BIN)/python tests/support/fuzz.py build/fuzz-corpus $(FUZZ_LIMITS)
	$(BIN)/python tests/support/fuzz_texts.py build/fuzz-texts $(FUZZ_LIMITS)
	$(BIN)/python tests/support/fuzz_isa.py build/fuzz-isa $(FUZZ_LIMITS)
	$(BIN)/python tests/support/fuzz_patchers.py build/fuzz-patchers $(FUZZ_LIMITS)
	$(BIN)/python tests/support/fuzz_comparer.py build/fuzz-comparer $(FUZZ_LIMITS)

lint: .venv/dev-installed $(CLANG_FORMAT)
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(CLANG_FORMAT) --dry-run --Werror src/wavecc/simulate/runtime/* src/wavecc/observe/library/* tests/inputs/programs/* \
		tests/inputs/light/hip/* tests/gpu/*.cu bench/as_cuda/hip/* src/wavecc/tool/*.hip src/wavecc/toolchain/*.h src/wavecc/system/*.c

# Its output changes with its version.
$(CLANG_FORMAT): | .venv/installed
	$(BIN)/python .ci/install_program.py 'clang-format 22.*' .venv/clang-format

$(CCACHE): | .venv/installed
	$(BIN)/python .ci/install_program.py ccache .venv/ccache

.venv/cmake/bin/cmake: | .venv/installed
	$(BIN)/python .ci/install_program.py 'cmake >=4' .venv/cmake

# Debian 12's own, where there is one.
.venv/cmake-3.25/bin/cmake: | .venv/installed
	if cmake --version 2>/dev/null | grep -q 'version 3\.25\.'; \
	then mkdir -p $(@D) && ln -s "$$(command -v cmake)" $@; \
	else $(BIN)/python .ci/install_program.py 'cmake 3.25.*' .venv/cmake-3.25; fi

.venv/ninja/bin/ninja: | .venv/installed
	$(BIN)/python .ci/install_program.py ninja .venv/ninja

# conda-forge's nginx cannot take a PUT.
.venv/nginx: | .venv/installed
	$(BIN)/python .ci/unpack_debian.py $@ bookworm nginx libpcre2-8-0 libssl3

.venv/minio: | .venv/installed
	$(BIN)/python .ci/install_program.py minio-server $@

.venv/oldest-python: | .venv/installed
	$(BIN)/python .ci/install_program.py 'python ==3.11.0' $@

.venv/browser: | .venv/installed
	$(BIN)/python .ci/install_browser.py $@

.venv/sdk-6: | .venv/installed
	$(BIN)/python .ci/unpack_debian.py $@ forky libamdhip64-dev librocprim-dev

.venv/sdk-7: | .venv/installed
	$(BIN)/python .ci/unpack_debian.py $@ experimental libamdhip64-dev libamdhip64-7 \
		librocprim-dev librocthrust-dev rocm-device-libs-22

$(PATCHELF): | .venv/installed
	$(BIN)/python .ci/install_program.py patchelf .venv/patchelf

.venv/debian-23/wavecc: | $(PATCHELF)
	$(BIN)/python .ci/install_debian_llvm.py $(@D) sid 23 $(PATCHELF)

.venv/llvm-24/wavecc: | $(PATCHELF)
	$(BIN)/python .ci/install_debian_llvm.py $(@D) experimental 24 $(PATCHELF)

.venv/clang-19: | .venv/installed
	$(BIN)/python .ci/unpack_debian.py $@ bookworm clang-19 lld-19 clang-tools-19 libllvm19 \
		libclang-cpp19 libclang-common-19-dev libz3-4 libedit2 libbsd0 libmd0 libxml2 libicu72 libffi8

.venv/old-comgr: | .venv/installed
	$(BIN)/python .ci/install_program.py 'rocm-comgr ==6.1.0' $@

.venv/llvm-23: | .venv/installed
	$(BIN)/python .ci/install_program.py clang-23 libllvm23 compiler-rt23 $@

.venv/amd-llvm: | .venv/installed
	$(BIN)/python .ci/install_amd_llvm.py $@

toolchain: bytecode
	@$(BIN)/wavetool doctor >/dev/null || $(BIN)/wavetool setup

# pip does this for an ordinary install. Without it, every compile may compile our Python first.
bytecode: .venv/installed
	@$(BIN)/python -m compileall -q src

.venv/installed: pyproject.toml $(wildcard cmake/* bin/* src/wavecc/launcher.py)
	$(PYTHON) -m venv .venv
	$(PIP) --editable .
	@touch $@

.venv/dev-installed: .venv/installed
	$(PIP) --editable '.[dev]'
	@touch $@
