"""The first promise: wavecc's objects are plain clang's."""

import pytest
from harness import BARE, CORPUS, KERNEL, ROOT, RUNTIME

from wavecc.compare import comparison

pytestmark = pytest.mark.promise

BOTH_WAVE_SIZES = "--offload-arch=gfx90a,gfx1100"


def joined(work, *names):
    """As one file, for most of the time goes into the headers."""
    return work.write("all.hip", "".join((CORPUS / f"{name}.hip").read_text() for name in names))


def assert_same(work, source, *flags):
    (result,) = work.json("compare", "--", *flags, source)["files"]
    assert result["plain_clang"] == {}, "our own back end must be what is compared"
    uses_header = {said.startswith("using") for said in result["precompiled_headers"].values()}
    assert uses_header == {True}
    assert result["kernels"]
    assert [each for each in result["kernels"] + result["others"] if not each["same"]] == []
    # Debug information lacks the `using` declarations of the precompiled headers.
    assert result["identical"] or any(flag.startswith("-g") for flag in flags)
    return result["kernels"]


@pytest.mark.parametrize(
    ("flags", "targets"),
    [
        ("-O0", "gfx90a"),
        ("-O0 -g", "gfx1100"),
        ("-O1", "gfx1100"),
        ("-O2", "gfx90a"),
        ("-O3", "gfx90a,gfx1100"),
        ("-O3 -g", "gfx90a"),
        ("-ffast-math", "gfx1100"),
    ],
)
def test_corpus(work, flags, targets):
    source = joined(work, "arithmetic", "calls", "waves")
    kernels = assert_same(work, source, f"--offload-arch={targets}", *flags.split())
    assert {each["target"] for each in kernels} == set(targets.split(","))


@pytest.mark.parametrize("target", ["gfx90a", "gfx1100"])
def test_rocprim(work, target):
    source = CORPUS / "primitives.hip"
    kernels = assert_same(work, source, f"--offload-arch={target}")
    assert any("rocprim::" in each["name"] for each in kernels)


def test_split_rocprim(cold):
    argv = ("-O3", "-cuid=same", CORPUS / "scans.hip")
    cold.compile(*argv, WAVECC_PASSTHROUGH=1)
    clangs = (cold / "out.o").read_bytes()
    cold.compile(*argv)
    ((_, units),) = cold.journal.units_reused()
    assert units > 1
    verdicts = comparison.compare((cold / "out.o").read_bytes(), clangs)
    assert sum(x.kind == comparison.KERNEL and "rocprim" in x.symbol for x in verdicts) > 4
    assert [verdict for verdict in verdicts if verdict.differences] == []


@pytest.mark.parametrize(
    "flags",
    [
        "--offload-arch=gfx942:sramecc+:xnack- -Os -munsafe-fp-atomics",
        "--offload-arch=gfx1030 -mcumode -std=c++20",
        "--offload-arch=gfx1201 -fgpu-flush-denormals-to-zero -ffp-contract=fast -fPIC",
        "--offload-arch=gfx908 -fno-unroll-loops -fno-slp-vectorize -mcode-object-version=5",
        "--offload-arch=gfx11-generic -mllvm -amdgpu-early-inline-all -gline-tables-only",
    ],
)
def test_other_targets_and_flags(work, flags):
    assert_same(work, joined(work, "arithmetic", "waves"), *flags.split())


@pytest.mark.parametrize("name", ["search", "softmax"])
def test_files_with_much_host_code(work, name):
    assert_same(work, ROOT / f"bench/project/{name}.hip", "--offload-arch=gfx90a")


@pytest.mark.parametrize(
    ("flag", "subject"),
    [
        ("-floop-interchange", "-floop-interchange"),
        ("-mllvm=-opt-bisect-limit=9", "-mllvm -opt-bisect-limit"),
    ],
)
@pytest.mark.light
def test_a_flag_that_our_back_end_cannot_honour_goes_to_clang(work, flag, subject):
    work.write("a.hip", KERNEL)
    journal = work.same_as_clang("--offload-arch=gfx90a", flag, "a.hip")
    assert journal.where("plain clang", target="gfx90a", why="unhandled_flag", subject=subject)


@pytest.mark.light
def test_device_constructors_go_to_clang(work):
    body = '__host__ __device__ S::S() { asm volatile(""); }'
    work.write(
        "a.hip", RUNTIME + "struct S { int t; __host__ __device__ S(); }; __device__ S s;\n" + body
    )
    argv = ("--offload-arch=gfx90a", "-fgpu-allow-device-init", "-w", "a.hip")
    assert work.same_as_clang(*argv).where("plain clang", why="device_constructors")


def test_the_bytes_do_not_depend_on_the_cache_or_the_job_count(cold):
    made = set()
    for variables in ({}, {}, {"WAVECC_CACHE": "off"}, {"WAVECC_JOBS": 1}, {"WAVECC_JOBS": 9}):
        cold.run("wavecc", BOTH_WAVE_SIZES, "-c", CORPUS / "calls.hip", **variables)
        made.add((cold / "calls.o").read_bytes())
    assert len(made) == 1


@pytest.mark.parametrize("flag", ["-grecord-command-line", "-frecord-gcc-switches"])
def test_a_recorded_command_line_is_that_of_plain_clang(work, flag):
    work.write("a.hip", '#include "bare.h"\n__global__ void kernel(int *x) { *x = 1; }\n')
    work.same_as_clang(*BARE, "-g", flag, "--offload-arch=gfx1030,gfx1031", "a.hip")
    assert flag.encode()[:8] in (work / "out.o").read_bytes()
