"""`--gpu-lds` in whole compiles: bytes, code, errors, and results in the simulator."""

import sys

import lds_trial
import pytest
from harness import CASES, RUNTIME

from wavecc.backend import lds_trials
from wavecc.binary.kernels import Kernel
from wavecc.targets import processors

NEED = {"only_small": 256, "uses_a": 16640, "uses_b": 24832, "uses_both": 41216, "uses_none": 0}
ALL_OF_IT = dict.fromkeys(NEED, 41216) | {"uses_none": 0}
WITH_POINTERS = {name: size + 16 for name, size in NEED.items()} | {
    "only_small": 260,
    "uses_none": 0,
}
INDIRECT = (CASES / "lds_indirect.hip").read_text()


@pytest.mark.parametrize(
    ("strategy", "sizes"),
    [("module", ALL_OF_IT), ("pointer", WITH_POINTERS), ("table", NEED), ("clone", NEED)],
)
def test_helpers(work, strategy, sizes):
    work.compile(CASES / "lds_helpers.hip", f"--gpu-lds={strategy}", "--gpu-simulate")
    assert work.kernels("lds") == sizes
    work.run("wavecc", "--gpu-simulate", "out.o")
    assert work.run("./a.out").stdout == "ok\n"
    code = work.instructions()
    # The kernel's ID goes to its callees in s15. LLVM leaves it out if an attribute says so.
    passes_id = any(each.startswith("s_mov_b32 s15") for each in code["uses_b"])
    assert passes_id == (strategy == "table")
    every = [each for function in code.values() for each in function]
    assert any(each.startswith("ds_read_u16") for each in every) == (strategy == "pointer")


def test_the_strategy_for_one_kernel(work):
    work.write("s.toml", 'format = 1\n[[kernel]]\nmatch = "uses_[ab]"\nlds = "Module"\n')
    flags = ("--gpu-settings=s.toml", "--gpu-lds=table", "--gpu-simulate", "-O0")
    work.compile(CASES / "lds_helpers.hip", *flags)
    assert work.kernels("lds") == NEED | {"uses_a": 41216, "uses_b": 41216}
    work.run("wavecc", "--gpu-simulate", "out.o")
    assert work.run("./a.out").stdout == "ok\n"


def reason_of_auto(work):
    ((_, reason),) = work.journal.decisions("lds-auto")
    return reason


def test_auto_frees_a_kernel_that_cannot_reach_the_variable(work):
    work.compile(CASES / "lds_indirect.hip")
    assert work.kernels("lds")["apply"] == 49152
    work.compile(CASES / "lds_indirect.hip", "--gpu-lds=auto")
    assert work.kernels("lds") == {"apply": 0, "run_stage": 49152}
    assert "apply goes from 1 to 8 waves per SIMD" in reason_of_auto(work)


@pytest.mark.parametrize(
    ("source", "reason"),
    [
        ((CASES / "unroll_lds.hip").read_text(), None),
        (INDIRECT.replace("12288", "64"), "would let no kernel run more blocks"),
        (
            INDIRECT.replace("int which) {", 'int which) { asm volatile("" ::: "v255", "a255");'),
            "raise no occupancy",
        ),
    ],
    ids=["only kernels use LDS", "few bytes", "registers are the limit"],
)
def test_auto_keeps_clangs_code_unless_occupancy_rises(work, source, reason):
    work.write("a.hip", source)
    work.compile("a.hip", "-cuid=a", "--gpu-lds=llvm", WAVECC_PASSTHROUGH=1)
    clangs = work.payloads()
    work.compile("a.hip", "-cuid=a", "--gpu-lds=auto")
    assert work.payloads() == clangs
    if reason:
        assert reason in reason_of_auto(work)
    else:
        assert not work.journal.where("lds-auto")


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        ({}, "helped goes from 1 to 8"),
        ({"vgprs": 200}, "lower the occupancy of other"),
        ({"scratch": 4}, "give other more scratch"),
        ({"lds": 4}, "leave other less dynamic LDS"),
    ],
)
def test_auto_harms_no_kernel(change, reason):
    plain = Kernel("", 8, 0, 8, 0, 0, 0, 0, 256, 64, 1, False, 0, 1, True)
    before = {"helped": plain._replace(lds=49152), "other": plain}
    after = {"helped": plain, "other": plain._replace(**change)}
    is_better, why = lds_trials.compare(processors.hardware_of("gfx90a"), before, after, {"other"})
    assert reason in why
    assert is_better == (not change)


def test_auto_counts_whole_granules(work):
    own = "int which) { __shared__ volatile int own[5376]; own[which] = 1;"
    work.write("a.hip", INDIRECT.replace("12288", "64").replace("int which) {", own))
    work.compile("a.hip", "--gpu-lds=auto")
    assert "apply goes from 2 to 3" in reason_of_auto(work)


def test_loads_straight_into_lds_keep_llvms_lowering(work):
    load = "__shared__ int own[64]; __builtin_amdgcn_global_load_lds(data, (To)own, 4, 0, 0);"
    load = f"using To = __attribute__((address_space(3))) void *; {load}"
    work.write(
        "a.hip", INDIRECT.replace("int which) {", f"int which) {{ {load} which = own[which];")
    )
    work.compile("a.hip", "--gpu-lds=auto", targets="gfx942")
    assert "LLVM's lowering is kept, as it loads straight into LDS" in reason_of_auto(work)
    work.compile("a.hip", "--gpu-lds=table", targets="gfx942", status=1)


def test_an_overflow_names_each_variable_and_its_calls(work):
    said = work.compile(CASES / "lds_overflow.hip", targets="gfx90a,gfx950", status=1)
    assert "gfx90a: kernel 'smooth' needs too much LDS: local memory (81920)" in said
    assert (
        "49152 bytes: 'by_row(float const*)::rows', through smooth -> both_ways -> by_row" in said
    )
    assert "32768 bytes: 'by_column(float const*)::columns', through smooth -> both_ways" in said
    assert "no value of --gpu-lds makes it fit" in said
    assert "gfx950" not in said
    assert work.names() == []


def test_an_overflow_names_a_strategy_that_fits(work):
    own = "int which) { __shared__ volatile int own[8192]; own[which] = 1;"
    work.write("a.hip", INDIRECT.replace("int which) {", own))
    said = work.compile("a.hip", status=1)
    assert "::tile', through apply -> (a function pointer) -> stage" in said
    assert "32768 bytes: 'apply::own', in the kernel's own code" in said
    assert "it would fit in 32768 bytes with --gpu-lds=table" in said
    work.compile("a.hip", "--gpu-lds=auto")
    assert work.kernels("lds")["apply"] == 32768


def test_an_overflow_of_the_common_block(work):
    kernels = "__global__ void second(float *x) { *x = by_column(x); }"
    source = (CASES / "lds_overflow.hip").read_text().replace("both_ways(data)", "by_row(data)")
    work.write("a.hip", source + kernels)
    said = work.compile("a.hip", "--gpu-lds=module", status=1)
    assert "::columns', which it cannot reach, but which is in the common block" in said


def test_private_arrays_are_not_moved_into_lds_that_callees_use(work):
    work.write(
        "a.hip",
        RUNTIME
        + """__device__ __noinline__ int all(int i) {
  __shared__ volatile int v[16384];
  return v[i]++;
}
__global__ __launch_bounds__(64) void kernel(int *x) {
  short own[8];
  for (int i = 0; i < x[0]; ++i) own[x[i]] = i;
  x[0] = all(own[x[1]]);
}""",
    )
    work.compile("a.hip", "--gpu-lds=table", "-mllvm", "-amdgpu-promote-alloca-to-vector-limit=1")
    assert work.kernels("lds") == {"kernel": 65536}


def test_a_command_that_clang_must_run_is_refused(work):
    said = work.compile(CASES / "lds_helpers.hip", "--gpu-lds=table", "-S", status=1)
    assert "cannot honour --gpu-lds=table" in said


@pytest.mark.parametrize("batch", range(len(lds_trial.SET_UPS)))
def test_random_programs_agree_with_llvms_lowering(work, batch):
    lds_trial.check_batch(work, batch)


def test_a_planted_wrong_offset_fails_that_test(work):
    script = """import os, sys
from wavecc.request import WAVECC
from wavecc.driver import main
from wavecc.passes.lds.placing import Placer

Placer.word = lambda self, variable, address, word=Placer.word: word(self, variable, address + 128)
sys.exit(main.main(WAVECC, sys.argv[1:], os.environ))"""
    with pytest.raises(AssertionError, match="simulator: error: the LDS variable"):
        lds_trial.results(
            work, lds_trial.write_batch(work, 0), "table", (sys.executable, "-c", script)
        )
