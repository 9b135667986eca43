"""With ccache in front, under its default settings, no change on our side leaves a stale object."""

import os
import shutil
from pathlib import Path

import pytest
from harness import BARE, BIN, HOME, ROOT

pytestmark = pytest.mark.promise

CCACHE = BIN.parent / "ccache/bin/ccache"  # `make test` installs it
SOURCE = '#include "bare.h"\n__global__ void kernel(int *x) { x[0] = x[1] * x[2]; }\n'


def is_hit(work, *flags, compiler=(CCACHE, "wavecc"), **variables):
    """It compiles a.hip to out.o, and says if ccache served that."""
    if not (work / "a.hip").exists():
        os.utime(work.write("a.hip", SOURCE), (0, 0))  # ccache distrusts a new file
    work.run(CCACHE, "--zero-stats")
    work.run(*compiler, *(flags or BARE), "-c", "a.hip", "-o", "out.o", **variables)
    counts = dict(map(str.split, work.run(CCACHE, "--print-stats").stdout.splitlines()))
    hits = int(counts["direct_cache_hit"]) + int(counts["preprocessed_cache_hit"])
    assert hits + int(counts["cache_miss"]) == 1
    return hits == 1


@pytest.fixture(autouse=True)
def _target(work):
    work.environ["HCC_AMDGPU_TARGET"] = "gfx90a"


def test_a_variable_that_can_change_the_object_misses_and_another_hits(work):
    assert not is_hit(work)
    assert is_hit(work, WAVECC_JOBS=1, WAVECC_CACHE="off", HIPCC_LINK_FLAGS_APPEND="-lm")
    assert not is_hit(work, HIPCC_COMPILE_FLAGS_APPEND="--gpu-max-threads-per-block=64")
    assert work.kernels("max_threads") == {"kernel": 64}
    assert not is_hit(work, HCC_AMDGPU_TARGET="gfx90a:xnack+")
    assert list(work.payloads()) == ["gfx90a:xnack+"]
    assert not is_hit(work, WAVECC_PASSTHROUGH=1)
    assert not is_hit(work, WAVECC_LLVM=ROOT / ".venv/llvm-23")
    assert is_hit(work)


def test_a_file_that_a_variable_names_counts_by_its_contents(work):
    for bound in (64, 128):
        work.write("flags", f"--gpu-max-threads-per-block={bound}")
        assert not is_hit(work, HIPCC_COMPILE_FLAGS_APPEND="@flags")
        assert work.kernels("max_threads") == {"kernel": bound}


def test_a_change_of_the_settings_file_misses(work):
    for bound in (64, 128):
        entry = f'format = 1\n[[kernel]]\nmatch = "*"\nmax-threads-per-block = {bound}\n'
        work.write("s.toml", entry)
        assert not is_hit(work, *BARE, "--gpu-settings=s.toml")
        assert work.kernels("max_threads") == {"kernel": bound}
    assert is_hit(work, *BARE, "--gpu-settings=s.toml")


def test_a_device_library_that_is_replaced_in_place_misses(work):
    shutil.copytree(f"{HOME.sdk}/amdgcn/bitcode", work / "bitcode")
    work.environ["HIP_DEVICE_LIB_PATH"] = "bitcode"
    flags = [flag for flag in BARE if flag != "-nogpulib"]
    assert [is_hit(work, *flags), is_hit(work, *flags)] == [False, True]
    shutil.copy(work / "bitcode/oclc_finite_only_on.bc", work / "bitcode/oclc_finite_only_off.bc")
    assert not is_hit(work, *flags)


def test_an_upgrade_of_wavecc_misses(work):
    shutil.copytree(ROOT / "src/wavecc", work / "site/wavecc")
    assert not is_hit(work, PYTHONPATH="site")
    with (work / "site/wavecc/passes/inlining.py").open("a") as file:
        file.write("# A later version.\n")
    assert not is_hit(work, PYTHONPATH="site")


def test_ccache_may_stand_in_under_the_compilers_name(work):
    (work / "wavecc").symlink_to(CCACHE)
    assert not is_hit(work, compiler=["./wavecc"])
    assert not is_hit(work, compiler=["./wavecc"], HIPCC_COMPILE_FLAGS_APPEND="-fno-unroll-loops")


def test_the_sdks_own_compiler_is_watched_too(work):
    version = Path(HOME.sdk, "include/hip/hip_version.h").read_text()
    work.write("sdk/include/hip/hip_version.h", version)
    script = f'#!/bin/sh\nexec {HOME.packages}/bin/clang --offload-arch=gfx90a "$@"'
    work.write("sdk/bin/hipcc", script).chmod(0o755)
    work.environ |= {"ROCM_PATH": "sdk", "WAVECC_PASSTHROUGH": "sdk"}
    assert [is_hit(work), is_hit(work)] == [False, True]
    assert not is_hit(work, HIPCC_COMPILE_FLAGS_APPEND="-fno-unroll-loops")
    work.write("sdk/bin/hipcc", f"{script} -fno-unroll-loops")
    assert not is_hit(work)


def test_without_ccache_the_preprocessors_output_has_nothing_of_ours(work):
    work.write("a.hip", SOURCE)
    assert "ccache_marker" not in work.run("wavecc", *BARE, "-E", "a.hip").stdout
