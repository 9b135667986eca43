"""Targets that LLVM cannot tell apart share its work, and each still gets clang's code."""

import json
import re

import pytest
import sdks
from harness import BARE, RUNTIME

from wavecc.backend import kinship
from wavecc.compare import comparison
from wavecc.llvm.subtargets import Description
from wavecc.toolchain import llvm_install

pytestmark = pytest.mark.promise

SDKS = {22: {}, 23: {"WAVECC_LLVM": sdks.LLVMS[23], "ROCM_PATH": sdks.TOOLS / "sdk-7"}}
# Whether the second array goes into registers depends on their number, and one kernel spills.
KERNELS = """
template <int threads, int items> __global__
__attribute__((amdgpu_flat_work_group_size(1, threads), amdgpu_waves_per_eu(8)))
void scan(float *x, int n) {
  float own[items], picked[24];
  int thread = __builtin_amdgcn_workitem_id_x();
  for (int i = 0; i < items; ++i) own[i] = x[i * threads + thread];
  for (int i = 0; i < 24; ++i) picked[i] = x[n * i];
  picked[n] = own[0];
  SCAN;
#pragma unroll
  for (int i = 0; i < items; ++i) x[i * threads + thread] = own[i] + picked[thread];
}
template __global__ void scan<64, 2>(float *, int);
template __global__ void scan<1024, 170>(float *, int);
"""
ROCPRIM = (
    RUNTIME
    + """#include <rocprim/block/block_scan.hpp>
#define SCAN rocprim::block_scan<float, threads>().inclusive_scan(own, own)
__global__ void library(float *x) { x[0] = erff(x[1]) + clock64(); }
"""
    + KERNELS
)
# For the processors that rocPRIM or the device libraries do not know.
STANDARD = """#include <numeric>
#include "bare.h"
#define SCAN std::partial_sum(own, own + items, own), __builtin_amdgcn_s_barrier()
""" + KERNELS.replace(
    "  for (int i = 0; i < items; ++i) own", "#pragma unroll\n  for (int i = 0; i < items; ++i) own"
)
SMALL = '#include "bare.h"\n__global__ void kernel(int *x) { *x = 1; }\n'


def kinships(work):
    libllvm = llvm_install.find({name: str(x) for name, x in work.environ.items()}).libllvm
    code = "import json, sys; from wavecc.backend import kinship as k; "
    code += "print(json.dumps(k.read(sys.argv[1])))"
    return json.loads(work.run("python", "-c", code, libllvm).stdout)


def assert_clangs(work, *argv, targets):
    """Returns the journal of ours."""
    work.compile("-O3", "-cuid=test", *argv, targets=targets, WAVECC_PASSTHROUGH=1)
    expected, named = (work / "out.o").read_bytes(), names_in(work)
    work.compile("-O3", "-cuid=test", *argv, targets=targets)
    assert not work.journal.where("plain clang")
    assert [
        x for x in comparison.compare((work / "out.o").read_bytes(), expected) if x.differences
    ] == []
    assert names_in(work) == named
    return work.journal


def names_in(work):
    """Returns each code object's ELF flags, and the target that its metadata names."""
    return {
        target: (data[0x30:0x34], data.partition(b"amdhsa.target")[2].partition(b"amdhsa.v")[0])
        for target, data in work.payloads().items()
    }


def ran(journal, half):
    """Returns the names under which that half of the back end has done any work."""
    return sorted(event["cpu"] for event in journal.where(half) if event["ran"])


def assert_split_once(journal, *targets):
    """The targets run side by side, and whichever is ready first makes the split for the others."""
    reused = journal.where("units", "split_once")
    (first,) = set(reused.column("target_of_split"))
    assert sorted([first, *reused.targets()]) == sorted(targets)


@pytest.mark.parametrize(
    ("llvm", "series", "library"),
    [
        (22, "gfx(10|11|12).*", "rocPRIM"),
        (22, "gfx[6-9].*", "standard"),
        (23, "gfx(103[01]|120.)", "rocPRIM"),
        (23, "gfx(?!117).*", "standard"),
        (24, "gfx.*", "standard"),
    ],
)
def test_every_pair_that_is_joined_gets_clangs_code(cold, llvm, series, library):
    cold.environ |= SDKS[llvm] if llvm in SDKS else sdks.use_debians(cold, llvm).environ
    every = {x: kin for x, kin in kinships(cold).items() if re.fullmatch(series, x)}
    followers = [name for name, (_, family, _) in every.items() if family != name]
    joined = sorted({*followers, *(every[name][1] for name in followers)})
    cold.write("a.hip", ROCPRIM if library == "rocPRIM" else STANDARD)
    flags = () if library == "rocPRIM" else (*BARE, "-std=c++20")
    journal = assert_clangs(cold, "-w", *flags, "a.hip", targets=",".join(joined))
    assert set(ran(journal, "optimiser")) == {every[name][1] for name in joined}
    assert set(ran(journal, "code generator")) == {every[name][2] for name in joined}
    stages = 1 if llvm in SDKS else 2
    assert len(ran(journal, "optimiser")) < stages * len(joined)
    rows = cold.json("report", "out.o")["kernels"]
    assert {row["target"] for row in rows if row["vgpr_spills"] or row["scratch"]} == set(joined)


def test_processors_that_only_llvm_knows_are_joined_too(cold):
    """clang's bundler is LLVM 22's here, and cannot name them, so each is compiled alone."""
    cold.environ |= SDKS[23]
    cold.write("a.hip", STANDARD)
    argv, optimised = (*BARE, "-w", "-std=c++20", "-O3", "-cuid=test", "a.hip"), []
    for name in ("gfx1170", "gfx1171", "gfx1172"):
        cold.compile(*argv, targets=name, WAVECC_PASSTHROUGH=1)
        (expected,) = cold.payloads().values()
        cold.compile(*argv, targets=name)
        assert cold.payloads() == {name: expected}
        optimised += ran(cold.journal, "optimiser")
    assert optimised == ["gfx1170"]


@pytest.mark.parametrize("llvm", SDKS)
def test_gfx1100_and_gfx1101_are_split_and_optimised_once_but_generated_apart(cold, llvm):
    cold.environ |= SDKS[llvm]
    cold.write("a.hip", SMALL.replace("*x = 1", "*x = __builtin_amdgcn_workgroup_id_x()"))
    journal = assert_clangs(cold, *BARE, "a.hip", targets="gfx1100,gfx1101,gfx1102")
    assert_split_once(journal, "gfx1100", "gfx1101", "gfx1102")
    assert ran(journal, "optimiser") == ["gfx1100", "gfx1102"]  # that has fewer registers
    assert ran(journal, "code generator") == ["gfx1100", "gfx1101", "gfx1102"]
    assert cold.instructions("gfx1100") != cold.instructions("gfx1101")


@pytest.mark.parametrize("llvm", SDKS)
@pytest.mark.parametrize(
    "targets", ["gfx90a:xnack+,gfx90a:xnack-", "gfx942:sramecc+:xnack-,gfx942:sramecc-:xnack-"]
)
def test_variants_of_a_processor_are_optimised_once(cold, llvm, targets):
    cold.environ |= SDKS[llvm]
    cold.write("a.hip", ROCPRIM)
    journal = assert_clangs(cold, "-w", "--offload-device-only", "a.hip", targets=targets)
    assert len(ran(journal, "optimiser")) == 1
    assert len(ran(journal, "code generator")) == 2


@pytest.mark.parametrize("flag", ["-O3", "-O0", "-g"])
def test_a_target_that_is_added_later_costs_no_back_end(cold, flag):
    cold.write("a.hip", SMALL)
    cold.compile(*BARE, "-O3", flag, "-cuid=test", "a.hip", targets="gfx1034")
    journal = cold.same_as_clang(*BARE, "-O3", flag, "--offload-arch=gfx1032", "a.hip")
    assert journal.units_reused() == [(1, 1)]


def test_a_device_link_is_joined_too(cold):
    argv = ("wavecc", "-O3", "--offload-arch=gfx1200,gfx1201", "-fgpu-rdc", "-fPIC")
    cold.write("a.hip", f"{RUNTIME}__device__ float f(float x) {{ return erff(x); }}")
    cold.write(
        "b.hip",
        f"{RUNTIME}__device__ float f(float); __global__ void k(float *x) {{ *x = f(*x); }}",
    )
    assert ran(cold.journal_of(*argv, "-c", "a.hip", "b.hip"), "optimiser") == ["gfx1200"] * 2
    cold.run(*argv, "-shared", "a.o", "b.o", "-o", "out.o", WAVECC_PASSTHROUGH=1)
    named, expected = names_in(cold), cold.instructions("gfx1201")
    journal = cold.journal_of(*argv, "-shared", "a.o", "b.o", "-o", "out.o")
    assert_split_once(journal, "gfx1200", "gfx1201")
    assert ran(journal, "optimiser") == ran(journal, "code generator") == ["gfx1200"]
    assert (names_in(cold), cold.instructions("gfx1201")) == (named, expected)


@pytest.mark.parametrize("flag", ["-O3", "-O0"])
@pytest.mark.parametrize(
    "value",
    [
        "__oclc_ISA_version",
        "__oclc_ISA_version == 10301",
        "__oclc_ISA_version > 10300",
        "(__oclc_ISA_version & 1) != 0",
        "unsigned(__oclc_ISA_version - 10301) < 5",
        "[] { switch (__oclc_ISA_version) { case 10301: return 1; default: return 2; } }()",
        '[] { int r; asm("s_mov_b32 %0, .amdgcn.gfx_generation_stepping" : "=s"(r)); return r; }()',
    ],
)
def test_code_that_asks_for_the_stepping_is_kept_apart(work, value, flag):
    version = 'extern "C" __attribute__((constant)) int __oclc_ISA_version;\n'
    work.write(
        "a.hip", f'#include "bare.h"\n{version}__global__ void k(int *x) {{ *x = {value}; }}'
    )
    work.same_as_clang(*BARE[:1], *BARE[2:], flag, "--offload-arch=gfx1030,gfx1031", "a.hip")


@pytest.mark.parametrize("target", ["arch=gfx1100", "arch=gfx1101", "user-sgpr-init16-bug"])
def test_a_function_with_a_target_of_its_own_keeps_them_apart(work, target):
    """LLVM inlines it only into a caller that has all its features."""
    callee = f'__device__ __attribute__((target("{target}"))) int f(int x) {{ return x * x; }}'
    work.write("a.hip", f'#include "bare.h"\n{callee}\n__global__ void k(int *x) {{ *x = f(*x); }}')
    work.same_as_clang(*BARE, "-O3", "-w", "--offload-arch=gfx1100,gfx1101", "a.hip")


def test_the_name_in_a_kernel_or_a_string_is_left_alone(work):
    name = "amdhsa.target-gfx1200"
    text = f'extern "C" __global__ void k(const char **x) asm("{name}");\n'
    text += f'extern "C" __global__ void k(const char **x) {{ *x = "\\xad" "{name}"; }}\n'
    work.write("a.hip", f'#include "bare.h"\n{text}')
    journal = work.same_as_clang(*BARE, "--offload-arch=gfx1201", "a.hip")
    assert journal.where("code generator").column("cpu") == ["gfx1200"]


def test_what_is_not_known_keeps_processors_apart():
    base = Description(frozenset({"common"}), 1, (10, 3))
    described = {
        "gfx1030": base,
        "gfx1031": base,
        "gfx1032": base._replace(features=frozenset({"common", "generated"})),
        "gfx1033": base._replace(features=frozenset({"common", "new"})),
        "gfx1034": base._replace(scheduling_model=2),
        "gfx1035": base._replace(isa_version=(10, 4)),
    }
    kin = {name: x[1:] for name, x in kinship.of(described, ["generated"]).items()}
    assert kin.pop("gfx1031") == ("gfx1030", "gfx1030")
    assert kin.pop("gfx1032") == ("gfx1030", "gfx1032")
    assert kin == {name: (name, name) for name in kin}


def test_nothing_is_joined_under_a_release_whose_source_we_have_not_read():
    assert llvm_install.version_of(max(llvm_install.TESTED) + 1).code_generator_features is None
    assert kinship.read("/no/such/libLLVM.so") == {}
