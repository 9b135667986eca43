"""Each way in which a precompiled header can change a program, and the cache's own mishaps."""

import os
from collections import Counter

import pytest
from differential import small_sdk
from harness import KERNEL, RUNTIME, finish

from wavecc.frontend.standard_headers import STANDARD_HEADERS

pytestmark = pytest.mark.promise

TARGET = "--offload-arch=gfx90a,gfx1100"  # for one target alone, a first compile builds no header
PASSES = ["gfx1100", "gfx90a", "host"]
BASE, WRAPPER = "hip/hip_runtime.h", "clang's HIP wrapper"
COPY = "void f(int *x) { (void)hipMemcpy(x, x, 4, hipMemcpyDefault); }\n"


def precompiled(journal):
    return journal.where("precompile", "done").targets()


def test_files_share_one_header_for_each_target(cold):
    cold.write("a.hip", "#include <vector>\n" + KERNEL)
    cold.write("sub/b.hip", '// comment\n#include <stdio.h>\n#include "map"\n' + KERNEL)
    cold.run("wavecc", TARGET, "-c", "a.hip")
    second = cold.same_as_clang(TARGET, "-Isub", "sub/b.hip")
    assert second.users_of(BASE) == PASSES
    assert not second.where("precompile")
    assert len(list((cold / "../cache/headers").iterdir())) == len(PASSES)


@pytest.mark.small_sdk
def test_one_file_for_one_target_builds_none_until_it_comes_again(cold):
    both = ["gfx90a", "host"]
    for name, built, users, reused in (("a", [], [], 0), ("b", both, both, 1), ("c", [], both, 1)):
        cold.compile(cold.write("a.hip", f"{KERNEL}int {name};"))
        assert (precompiled(cold.journal), cold.journal.users_of(BASE)) == (built, users)
        assert cold.journal.units_reused() == [(reused, 1)]


def test_a_define_ahead_of_the_runtime_has_its_effect(work):
    work.write("a.hip", "#define HIP_API_PER_THREAD_DEFAULT_STREAM\n" + KERNEL + COPY)
    assert work.same_as_clang(TARGET, "a.hip").users_of(WRAPPER)
    assert b"hipMemcpy_spt" in (work / "out.o").read_bytes()


def test_a_define_on_the_command_line_has_its_effect(work):
    work.write("a.hip", KERNEL + COPY)
    assert work.same_as_clang(TARGET, "-DHIP_API_PER_THREAD_DEFAULT_STREAM", "a.hip").users_of(BASE)
    assert b"hipMemcpy_spt" in (work / "out.o").read_bytes()


def test_a_file_without_the_runtime_may_use_its_names(work):
    work.write("a.hip", "struct float3 { char mine; };\nfloat3 value;\n")
    assert work.same_as_clang(TARGET, "a.hip").users_of(WRAPPER)


def test_the_base_header_has_none_of_a_projects(work):
    work.write(
        "state.h",
        RUNTIME
        + """static __constant__ int scale;
inline void set(int x) { (void)hipMemcpyToSymbol(HIP_SYMBOL(scale), &x, 4); }
""",
    )
    body = "__global__ void kernel(int *x) { *x = scale; }\nvoid f() { set(2); }\n"
    work.write("a.hip", '#include "state.h"\n' + body)
    assert work.same_as_clang(TARGET, "a.hip").users_of(WRAPPER)
    assert any("scale" in each.name for each in work.code_objects("out.o")["gfx90a"].symbols)


@pytest.mark.parametrize("flag", ["-I", "-isystem"])
def test_a_project_file_that_shadows_a_precompiled_one(work, flag):
    work.write("mine/limits.h", "#include_next <limits.h>\n#define MINE 1\n")
    work.write("a.hip", KERNEL + "static_assert(MINE);\n")
    assert work.same_as_clang(TARGET, flag, "mine", "a.hip").where(why="shadowed_header")


@pytest.mark.small_sdk
def test_a_standard_name_in_quotes_may_be_the_projects_own(work):
    work.write("vector", "#define HIP_API_PER_THREAD_DEFAULT_STREAM\n")
    work.write("a.hip", '#include "vector"\n' + KERNEL)
    assert work.same_as_clang(TARGET, "a.hip").users_of(WRAPPER)


@pytest.mark.parametrize("flags", [[], ["-ffunction-sections"]])
def test_cstring_ahead_of_the_runtime_gains_no_device_overloads(work, flags):
    choosy = """namespace mine {
using std::memcpy;
template <class... T> __device__ void memcpy(T... all) { printf("mine"); }
__global__ void copy(int *x) { memcpy((void *)x, (const void *)(x + 1), size_t(4)); }
}
"""
    work.write("a.hip", "#include <cstring>\n" + KERNEL + choosy)
    work.same_as_clang(TARGET, *flags, "a.hip")
    work.write("a.hip", "#include <cstring>\n" + KERNEL.replace("*x = 1", "std::memset(x, 0, 4)"))
    said = work.run("wavecc", TARGET, *flags, "-c", "a.hip", status=1).stderr
    assert "reference to __host__ function 'memset'" in said


def test_the_order_of_the_headers_changes_no_other_name_or_macro(work):
    standard = "".join(f"#include <{name}>\n" for name in sorted(STANDARD_HEADERS))
    compile_ = "wavecc -std=c++20 --offload-arch=gfx90a --offload-device-only a.hip"
    brought_in = "-fsyntax-only -Xclang -ast-dump | sed -n 's/.*UsingShadowDecl.* 0x[0-9a-f]* //p'"
    seen = []
    for text in (standard + RUNTIME, RUNTIME + standard):
        work.write("a.hip", text)
        listing = work.run("sh", "-c", f"{compile_} -E -dM; {compile_} {brought_in}").stdout
        seen.append(Counter(listing.splitlines()))
    assert not seen[0] - seen[1]
    assert sorted(line.split()[0] for line in seen[1] - seen[0]) == ["'memcpy'", "'memset'"]


def test_a_changed_sdk_header_is_noticed_even_with_its_old_size_and_date(cold):
    sdk = small_sdk.install(cold / "sdk")
    header = sdk / "include/hip/hip_runtime.h"
    original, date = header.read_text(), header.stat().st_mtime_ns
    cold.write("a.hip", KERNEL + "__global__ void value(int *x) { *x = VALUE; }\n")
    for value in (11, 22):
        header.write_text(f"{original}\n#define VALUE {value}\n")
        os.utime(header, ns=(date, date))
        cold.compile(small_sdk.FLAG, "a.hip", targets="gfx90a,gfx1100", ROCM_PATH=sdk)
        assert cold.journal.users_of(BASE) == PASSES
        assert any(each.endswith(f", {value}") for each in cold.instructions()["value"])


@pytest.mark.small_sdk
def test_damaged_headers_are_built_again(cold):
    cold.write("a.hip", KERNEL)
    cold.run("wavecc", TARGET, "-c", "a.hip", "-o", "out.o")
    expected = (cold / "out.o").read_bytes()
    folders = cold.folder.parent.glob("cache/headers/*")
    for folder, name in zip(folders, ("base.pch", "record", "wavecc-stub-0.hip"), strict=True):
        (folder / name).write_bytes(b"damage")
    cold.write("a.hip", KERNEL + "// edited\n")
    assert precompiled(cold.journal_of("wavecc", TARGET, "-c", "a.hip", "-o", "out.o")) == PASSES
    assert (cold / "out.o").read_bytes() == expected


LIBRARY = """#pragma once
#include <hip/hip_runtime.h>
#include <random>
template <class T> __device__ int pick(T, ...) { return 1; }
template <class T> __device__ int chosen(T x) { return pick(x, 0); }
namespace mine { struct Tag {}; }
inline __device__ int early() { return chosen(mine::Tag()); }
"""
TRAP = """static __constant__ int scale;
inline void set(int x) { (void)hipMemcpyToSymbol(HIP_SYMBOL(scale), &x, 4); }
"""
USER = """#include <any/all.hpp>
namespace mine { __device__ int pick(Tag, int) { return 2; } }
__global__ void kernel(int *x) { *x = early() + %s; }
"""


@pytest.mark.parametrize(
    ("library", "value"),
    [
        (LIBRARY, "5"),
        (LIBRARY + TRAP, "scale"),
    ],
    ids=["a later overload", "a variable that only the header's host code uses"],
)
def test_a_library_is_precompiled_once_its_file_is_edited(work, library, value):
    work.write("lib/any/all.hpp", library)
    work.write("a.hip", USER % len(library))  # or another test's compile is a hit
    work.compile("-Ilib", "-cuid=test", "a.hip")
    assert work.journal.where("precompiled header", why="not_edited_yet")
    work.write("a.hip", USER % value)
    journal = work.same_as_clang("--offload-arch=gfx90a", "-Ilib", "a.hip")
    assert journal.users_of("any/all.hpp") == ["gfx90a", "host"]


@pytest.mark.small_sdk
def test_a_cache_that_cannot_be_written_fails_no_build(work):
    work.write("a.hip", KERNEL)
    journal = work.same_as_clang(TARGET, "a.hip", WAVECC_CACHE_DIR="a.hip/cache")
    assert journal.where(why="cache_unwritable")


@pytest.mark.small_sdk
def test_compilers_that_start_together_build_each_header_once(cold):
    sources = [cold.write(f"{number}.hip", KERNEL) for number in range(4)]
    cold.environ["WAVECC_JOURNAL"] = cold.new_journal()
    for child in [cold.start("wavecc", TARGET, "-c", source) for source in sources]:
        finish(child)
    assert precompiled(cold.journal) == PASSES
    without = cold.journal.where(why="being_built").targets()
    assert sorted(cold.journal.users_of(BASE) + without) == sorted(4 * PASSES)


def test_the_cache_keeps_to_its_size(cold):
    cold.write("a.hip", KERNEL)
    cold.run("wavecc", "--offload-arch=gfx908,gfx90a", "-c", "a.hip", WAVECC_CACHE_SIZE="25M")
    sizes = [path.stat().st_size for path in cold.folder.parent.glob("cache/headers/*/*")]
    assert 0 < sum(sizes) <= 25 * 2**20


@pytest.mark.parametrize("flags", [["-O2", "-g"], ["-O0"], ["-O0", "-gline-tables-only"]])
def test_debug_builds_have_the_base_header(work, flags):
    work.write("a.hip", KERNEL + COPY)
    (file,) = work.json("compare", "--", "--offload-arch=gfx90a", *flags, "a.hip")["files"]
    assert file["precompiled_headers"] == dict.fromkeys(("gfx90a", "host"), f"using {BASE}")
