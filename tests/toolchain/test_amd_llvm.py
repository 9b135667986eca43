"""AMD's own libLLVM, behind upstream's front end."""

import re
import sys

import pytest
import sdks
from amd_stand_in import DEBUG_FLAGS
from harness import BARE, ROOT, hooked, llvm_tool

from wavecc.driver.toolchain_probe import UNUSABLE_LIBRARY

STAND_IN = f"""import sys
sys.path.append("{ROOT}/tests/support")
import amd_stand_in
amd_stand_in.install()
"""
SPLIT = """from wavecc.backend import batching
batching.LEAST_TO_SPLIT = batching._BATCH_OF_LIGHT = batching._BATCH_OF_HEAVY = 1
"""
DEBUG = ("-g", *(word for flag in DEBUG_FLAGS for word in ("-Xclang", flag)))
KERNELS = """#include "bare.h"
struct Pair { int key; float values[3]; };
__device__ Pair table[4];
__device__ __noinline__ float total(const Pair &pair, int index) {
  float scaled = pair.values[index] * pair.key;
  return scaled + 1;
}
template <int N> __global__ void kernel(float *out, int index) {
  __shared__ Pair cells[N];
  Pair own = table[index];
  own.values[index] += N;
  cells[index] = own;
  __builtin_amdgcn_s_barrier();
  float result = total(own, index) + cells[N - index].values[1];
  *out = result;
}
template __global__ void kernel<8>(float *, int);
template __global__ void kernel<16>(float *, int);
"""


@pytest.fixture
def amd(work):
    """The SDK's own LLVM is AMD's."""
    root, llvm = sdks.lay_out(work, "vendor", 6), sdks.TOOLS / "amd-llvm"
    assert llvm.exists(), f"run 'make test', which installs {llvm}"
    (root / "lib/llvm").symlink_to(llvm)
    return work


def build(work, *flags, hook=""):
    argv = ("--offload-arch=gfx90a", "-c", "a.hip", "-o", "out.o", *flags)
    journal = work.journal_of(*hooked("wavecc", STAND_IN + hook), *argv)
    assert journal.units_reused()
    assert not journal.where("plain clang")
    return journal


def kernels(work):
    """Their instructions, less the distances to callees and variables."""
    code = {name: "\n".join(lines) for name, lines in work.instructions().items()}
    distance = r"(s_getpc_b64 .*\n)s_add_u32 .*\ns_addc_u32 .*"
    return {name: re.sub(distance, r"\1", code[name]) for name in code if "kernel" in name}


def locations(work):
    """Where a debugger finds each variable, less the addresses of code."""
    (work / "code.hsaco").write_bytes(work.payloads()["gfx90a"])
    dump = work.run(llvm_tool("llvm-dwarfdump"), "code.hsaco").stdout
    found = set()
    for entry in dump.split("\n\n"):
        if (name := re.search(r'DW_AT_name\t\("(\w+)"|origin\t.*"(\w+)"', entry)) and (
            place := re.search(r"(?s)DW_AT_location\t(.*?)(?:\n +DW_AT|\Z)", entry)
        ):
            ranges = r"indexed .*|\[0x\w+, 0x\w+\)|(?<=DW_OP_addrx) \w+"
            found.add((name[1] or name[2], " ".join(re.sub(ranges, "", place[1]).split())))
    return found


@pytest.mark.promise
def test_it_passes_every_check_and_is_told_from_upstreams_back_end(amd):
    script = """import os
from wavecc.driver import toolchain_probe
from wavecc.toolchain import discovery, llvm_install
sdk = discovery.sdk_of(os.environ)
(llvm, *_), _ = llvm_install.candidates(os.environ, sdk.root)
toolchain = discovery.with_llvm(os.environ, llvm, sdk)
print(toolchain_probe.fault(toolchain, sdk, os.environ, True))"""
    verdict = amd.run(sys.executable, "-c", script).stdout
    assert f"{UNUSABLE_LIBRARY}: our back end does not give its clang's code" in verdict


@pytest.mark.promise
def test_fast_math_stays_on_the_fast_path(amd):
    """Only the target machine's option fuses what the IR does not allow to be."""
    text = (
        "#pragma clang fp contract(off)\n__global__ void sum(float *x) { *x = x[1] * x[2] + *x; }"
    )
    amd.write("a.hip", f'#include "bare.h"\n{text}\n')
    for flags, fused in ((["-ffast-math"], 1), ([], 0)):
        build(amd, *BARE, *flags)
        assert amd.count("v_fma") == {"sum": fused}


def test_its_debug_flags_keep_the_header_and_our_back_end(amd):
    for number in range(2):
        text = f"__global__ void kernel(int *x) {{ *x = {number}; }}"
        amd.write("a.hip", text)
        journal = build(amd, "--cuda-device-only", *DEBUG)
    assert journal.where("precompiled header", "used", target="gfx90a")


@pytest.mark.promise
@pytest.mark.parametrize("level", ["-O0", "-O3"])
def test_splitting_keeps_the_code_and_its_kind_of_debug_information(amd, level):
    amd.write("a.hip", KERNELS)
    made = []
    for hook, units in (("", 1), (SPLIT, 2)):
        flags = (*BARE, *DEBUG, level, f"-DUNITS={units}")
        assert [count for _, count in build(amd, *flags, hook=hook).units_reused()] == [units]
        made.append((kernels(amd), locations(amd)))
    assert made[0] == made[1]
    assert {"own", "cells", "table", "result"} <= {name for name, _ in made[0][1]}
    assert any("DW_OP_LLVM" in place for _, place in made[0][1])


def test_a_file_stays_whole_if_only_its_debug_information_has_a_type(amd):
    hidden = """import re
real = amd_stand_in.with_operations
amd_stand_in.with_operations = lambda text: (
    re.sub(", globals: ![0-9]+", "", real(text))
    .replace("%struct.Pair = ", "%hidden = type { [64 x i8] }\\n%struct.Pair = ")
    .replace("DIOpDeref([4 x %struct.Pair])", "DIOpDeref(%hidden)")
)
"""
    amd.write("a.hip", KERNELS)
    assert build(amd, *BARE, *DEBUG, hook=SPLIT + hidden).units_reused() == [(0, 1)]
