"""With -ffile-prefix-map, the bytes depend on no folder and on no chance."""

import shutil
from pathlib import Path

import pytest
from harness import HOME, ROOT, long

SOURCE = """#include <hip/hip_runtime.h>
#include <stddef.h>
#include "names.h"
static __device__ size_t total = 1;
__device__ __noinline__ int NAME(int x) { __shared__ int a[9]; a[x] = 1; return a[1] + total++; }
static __global__ void kernel(int *x) { *x = NAME(*x) + __FILE__[*x]; }
const void *OTHER = (void *)kernel;
"""


def build(work, place, seed, flags, light):
    folder = work / place
    for n in "12":  # two sources that differ only in their folder and in a header
        work.write(f"{place}/{n}/a.hip", SOURCE)
        work.write(f"{place}/{n}/names.h", f"#define NAME f{n}\n#define OTHER p{n}\n")
    (folder / "home").mkdir()
    (folder / "home/toolchain").symlink_to(HOME.toolchain)
    variables = {"WAVECC_HOME": folder / "home", "ROCM_PATH": folder / "home/toolchain/sdk"}
    variables |= {"PYTHONHASHSEED": seed, "WAVECC_CACHE_DIR": folder / "cache"}
    common = f"wavecc --offload-arch=gfx90a -fPIC {flags}"
    header = f"-nogpuinc -isystem {ROOT}/tests/inputs/light" * light
    each = f'{common} {header} -ffile-prefix-map="$PWD=." -c "$PWD/a.hip"'
    link = f"{common} -shared -fno-rtlib-add-rpath 1/a.o 2/a.o -o all.so"
    script = f'cd "{place}" && (cd 1 && {each}) && (cd 2 && {each}) && {link}'
    work.run("sh", "-c", script, **variables)
    return {name: Path(folder, name).read_bytes() for name in ("1/a.o", "2/a.o", "all.so")}


@pytest.mark.parametrize(
    ("flags", "light"),
    [
        ("--gpu-lds=clone --offload-compress", True),
        ("-g", True),
        ("-fgpu-rdc --gpu-lds=table", True),
        ("-fgpu-rdc -g --offload-compress", True),
        long("-g", False),
        long("-fgpu-rdc", False),
    ],
)
def test_the_same_bytes(work, flags, light):
    one, other = build(work, "a", 1, flags, light), build(work, "far/off", 2, flags, light)
    assert [name for name in one if one[name] != other[name]] == []


@pytest.mark.light
@pytest.mark.parametrize("prefix_map", ["$PWD=.", "$PWD/="])
def test_a_folder_that_is_reached_through_a_link(work, prefix_map):
    for place in ("one", "far/two"):
        work.write(f"{place}/a.hip", SOURCE)
        work.write(f"{place}/names.h", "#define NAME f\n#define OTHER p\n")
    (work / "link").symlink_to("far/two")
    flags = f'-fgpu-rdc -ffile-prefix-map="{prefix_map}" -DX="$PWD/a:$PWD/b" -c "$PWD/a.hip"'
    for place in ("one", "link"):
        work.run("sh", "-c", f"cd {place} && wavecc --offload-arch=gfx90a {flags}")
    assert (work / "one/a.o").read_bytes() == (work / "link/a.o").read_bytes()


@pytest.mark.light
@pytest.mark.parametrize("flag", ["-isystem ", long("-idirafter"), long("--include-directory=")])
def test_units_that_differ_in_a_header_of_any_folder_link(work, flag):
    common = "wavecc --offload-arch=gfx90a -fgpu-rdc -fPIC"
    for n in "12":
        work.write(f"{n}/a.hip", SOURCE)
        work.write(f"{n}/inc/names.h", f"#define NAME f{n}\n#define OTHER p{n}\n")
        work.run("sh", "-c", f'cd {n} && {common} {flag}inc -ffile-prefix-map="$PWD=." -c a.hip')
    work.run(*common.split(), "-shared", "1/a.o", "2/a.o")
    shutil.copy(work / "1/a.o", work / "twin.o")
    assert "-cuid=TEXT" in work.run(*common.split(), "-shared", "1/a.o", "twin.o", status=1).stderr
