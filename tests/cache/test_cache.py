"""Results from the cache: when they are served, when they must not be, and its mishaps."""

import os
import random
import re
import shutil
import stat
import sys
import time

import pytest
from harness import BARE, HOME, finish

pytestmark = pytest.mark.promise

BOTH = "gfx90a,gfx1100"


def source(value="1", before=""):
    return f'#include "bare.h"\n{before}\n__global__ void kernel(int *x) {{ *x = {value}; }}\n'


def build(work, *flags, **options):
    work.compile(*BARE, "a.hip", *flags, **options)
    return work.journal


def value(work, target="gfx90a"):
    moves = re.findall(
        r"v_(?:dual_)?mov_b32\w* v\d, (\w+)", " ".join(work.instructions(target)["kernel"])
    )
    return max(int(each, 0) for each in moves)


def changed_meanwhile(journal):
    return set(map(os.path.basename, journal.where(why="changed_meanwhile").column("subject")))


def entries(work):
    return [x for x in (work / "../cache").rglob("*") if x.is_file() and x.name != "lock"]


def test_an_unchanged_compile_starts_nothing_and_repeats_its_warnings(cold):
    launch = "__global__ void __attribute__((amdgpu_flat_work_group_size(1, 64))) k() {}\n"
    launch += "void f() { k<<<1, 99>>>(); }"
    unrolled = (
        "__global__ void u(int *x) {\n#pragma clang loop unroll(full)\nwhile (*x) ++x; *x = 1; }"
    )
    cold.write("a.hip", source(before=f"#warning mind\n{launch}\n{unrolled}"))
    argv = (*BARE, f"--offload-arch={BOTH}", "--offload-compress", "-c", "a.hip", "-MD")
    first = cold.run("wavecc", *argv).stderr
    assert all(each in first for each in ("mind", "-Wlaunch-bounds", "-Wpass-failed"))
    made = [(cold / name).read_bytes() for name in ("a.o", "a.d")]
    script = """import os, sys
from wavecc.request import WAVECC
from wavecc.driver import main
del os.fork
sys.exit(main.main(WAVECC, sys.argv[1:], os.environ))"""
    assert cold.run(sys.executable, "-c", script, *argv).stderr == first
    assert [(cold / name).read_bytes() for name in ("a.o", "a.d")] == made
    assert "search starts here" in cold.run(sys.executable, "-c", script, *argv, "-v").stderr


def test_a_target_is_built_once(cold):
    cold.write("a.hip", source())
    build(cold, targets=BOTH)
    journal = build(cold, targets="gfx90a,gfx942")
    for step in ("front end", "back end"):
        assert journal.where(step, "done").targets() == ["gfx942"]
    cold.write("a.hip", source(before="int host() { return 7; }"))
    journal = build(cold, "-DUNUSED", "-oother.o", targets=BOTH)
    assert journal.units_reused() == [(1, 1)] * 2
    assert not journal.where("back end")
    assert not journal.where("plain clang")


def test_two_objects_of_one_source_can_be_linked(work):
    work.write("a.hip", source().replace("__global__", "static __global__") + "int main();")
    work.write("main.c++", "int main() {}")
    for name in ("one.o", "two.o"):
        build(work, f"-o{name}")
    assert (work / "one.o").read_bytes() == (work / "two.o").read_bytes()
    work.run("wavecc", "one.o", "two.o", "main.c++")


def test_a_header_of_one_target(cold):
    cold.write(
        "a.hip", source("N", '#ifdef __gfx1100__\n#include "n.h"\n#else\n#define N 3\n#endif')
    )
    for number in (5, 6, 5):
        cold.write("n.h", f"#define N {number}\n")
        journal = build(cold, "-MMD", targets=BOTH)
        assert (value(cold), value(cold, "gfx1100")) == (3, number)
        assert "n.h" in (cold / "out.d").read_text().split()
    assert journal.hits() == ["gfx1100", "gfx90a", "host"]


def test_a_system_header_with_its_old_size_and_date(cold):
    cold.write("a.hip", source("N", "#include <n.h>"))
    for number in (5, 6):
        os.utime(cold.write("system/n.h", f"#define N {number}\n"), (1, 1))
        journal = build(cold, "-isystem", "system", "-MMD")
        assert value(cold) == number
    assert journal.misses()["gfx90a"] == "system/n.h changed"
    assert "n.h" not in (cold / "out.d").read_text()


@pytest.mark.parametrize(
    ("include", "shadow"),
    [
        ("#include <sub/n.h>", "first/sub/n.h"),
        ('#include "sub/n.h"', "sub/n.h"),
        ('#define NAME "sub/n.h"\n#include NAME', "sub/n.h"),
        ("#if __has_include(<new.h>)\n#define N 6\n#else\n#define N 5\n#endif", "second/new.h"),
    ],
)
def test_a_new_header_is_found(cold, include, shadow):
    cold.write("a.hip", source("N", include))
    cold.write("second/sub/n.h", "#define N 5\n")
    (cold / shadow).parent.mkdir(parents=True, exist_ok=True)
    flags = ("-Ifirst", "-I./second/")
    build(cold, *flags)
    cold.write(shadow, "#define N 6\n")
    assert f"{shadow} is new" in build(cold, *flags).misses()["gfx90a"]
    assert value(cold) == 6
    (cold / shadow).unlink()
    assert "gfx90a" in build(cold, *flags).hits()
    assert value(cold) == 5


def test_a_folder_under_the_sysroot_is_not_trusted(cold):
    cold.write("a.hip", source("N", "#include <n.h>"))
    for folder, number in (("second", 5), ("first", 6)):
        cold.write(f"{folder}/n.h", f"#define N {number}\n")
        build(cold, "--sysroot=/", f"-I={cold / 'first'}", "-Isecond")
        assert value(cold) == number


def test_a_name_in_a_flag_is_watched(cold):
    cold.write("a.hip", source("N", "#if HAS\n#define N 6\n#else\n#define N 5\n#endif"))
    for number in (5, 6):
        build(cold, "-DHAS=__has_include(<new.h>)", "-Imine")
        assert value(cold) == number
        cold.write("mine/new.h", "")


@pytest.mark.parametrize(
    "test",
    [
        "#define HAS __has_include(<name>)\n#if HAS",
        "#if SAME(__has_include(<name>))",
        "#define MY_HAS_INCLUDE(x) __has_include(x)\n#if MY_HAS_INCLUDE(<name>)",
    ],
)
def test_a_macro_within_the_brackets_is_seen(cold, test):
    macros = "#define SAME(x) x\n#define name fresh\n"
    cold.write("a.hip", source("N", f"{macros}{test}\n#define N 6\n#else\n#define N 5\n#endif"))
    for number in (5, 6):
        build(cold, "-Imine")
        assert value(cold) == number
        cold.write("mine/fresh", "")


def test_a_host_object_that_holds_the_bundle_is_never_reused(cold):
    cold.write(
        "a.hip", source("N", '#ifdef __gfx90a__\n#include "n.h"\n#else\n#define N 3\n#endif')
    )
    made = set()
    for number in (5, 6):
        cold.write("n.h", f"#define N {number}\n")
        build(cold, "-m32")  # the bundle cannot be put into such an object afterwards
        made.add((cold / "out.o").read_bytes())
    assert len(made) == 2


def test_a_file_that_the_link_reads_is_watched(cold):
    cold.write("a.hip", source())
    for text, hits in (("", []), ("", ["gfx90a", "host"]), ("absent", ["host"])):
        cold.write("order", text)
        assert build(cold, "-Xoffload-linker", "--symbol-ordering-file=order").hits() == hits


def test_a_link_that_writes_a_file_runs_each_time(cold):
    cold.write("a.hip", source())
    for _ in range(2):
        assert "gfx90a" not in build(cold, "-Xoffload-linker", "-Map=map").hits()
        (cold / "map").unlink()


def test_the_order_of_the_variables_is_in_the_key(cold):
    lines = ["__device__ int e[4] = {1};", source("s[*x]++", "static __device__ int s[4] = {2};")]
    for each in (lines, lines[::-1]):
        cold.write("a.hip", '#include "bare.h"\n' + "\n".join(each))
        assert build(cold).units_reused() == [(0, 1)]


def test_the_time_is_never_cached_unless_it_is_fixed(cold):
    cold.write("a.hip", source("__TIME__[7]"))
    build(cold)
    assert "a.hip uses the date or the time" in cold.compile(*BARE, "a.hip", "-v")
    assert cold.journal.where("cache", "not_kept", why="unrepeatable", subject="a.hip")
    for seconds in (1, 2, 2):
        journal = build(cold, SOURCE_DATE_EPOCH=seconds)
        assert value(cold) == ord(str(seconds))
    assert journal.hits() == ["gfx90a", "host"]


@pytest.mark.parametrize("edit", ["cp new/n.h old/n.h", "ln -sfn new now"])
def test_a_file_that_is_edited_during_the_compile(cold, edit):
    cold.write("a.hip", source("N", '#include "now/n.h"'))
    cold.write("old/n.h", "#define N 5\n")
    cold.write("new/n.h", "#define N 6\n")
    (cold / "now").symlink_to("old")
    script = f"""import os, sys
from wavecc.request import WAVECC
from wavecc.driver import main
from wavecc.build import observer

def editing(descriptor, read=observer._read_log):
    if b"now/n.h" in os.pread(descriptor, 1 << 20, 0):
        os.system("{edit}")
    return read(descriptor)

observer._read_log = editing
sys.exit(main.main(WAVECC, sys.argv[1:], os.environ))"""
    argv = (*BARE, "--offload-arch=gfx90a", "-c", "a.hip")
    journal = cold.journal_of(sys.executable, "-c", script, *argv)
    assert changed_meanwhile(journal) == {"n.h"}
    build(cold)
    assert value(cold) == 6


def test_the_environment_settings_and_device_libraries_are_in_the_key(cold):
    cold.write("a.hip", source("N", "#include <n.h>"))
    shutil.copytree(cold.json("doctor")["device_libs"], cold / "libs")
    cold.write("s.toml", "format = 1\n")
    argv = ("-nogpuinc", BARE[-1], "--hip-device-lib-path=libs", "--gpu-settings=s.toml", "a.hip")
    for number in (5, 6):
        cold.write(f"{number}/n.h", f"#define N {number}\n")
        cold.compile(*argv, CPATH=number)
        assert value(cold) == number
    shutil.copy(cold / "libs/oclc_daz_opt_on.bc", cold / "libs/oclc_finite_only_off.bc")
    cold.compile(*argv, CPATH=6)
    assert "oclc_finite_only_off.bc changed" in cold.journal.misses()["gfx90a"]
    cold.write("s.toml", 'format = 1\n[[kernel]]\nmatch = "*"\nmax-threads-per-block = 64\n')
    cold.compile(*argv, CPATH=6)
    assert cold.kernels("max_threads") == {"kernel": 64}


def test_another_linker_is_another_toolchain(cold):
    cold.write("a.hip", source())
    for name in ("bin/clang-22", "lib"):
        (cold / "llvm" / name).parent.mkdir(parents=True, exist_ok=True)
        (cold / "llvm" / name).symlink_to(f"{HOME.packages}/{name}")
    for _ in range(2):
        cold.write("llvm/bin/lld", f"#!/bin/sh\n# {time.time()}\n")
        journal = build(cold, WAVECC_LLVM="llvm")
    assert journal.misses()["gfx90a"] == "the toolchain or wavecc changed"
    assert journal.units_reused() == [(0, 1)]


def test_any_damage_is_a_miss(cold):
    cold.write("a.hip", source())
    build(cold)
    expected, rng = (cold / "out.o").read_bytes(), random.Random(7)
    for damage in ("flip", "cut", "swap"):
        contents = [path.read_bytes() for path in entries(cold)]
        for path, data, other in zip(
            entries(cold), contents, contents[1:] + contents, strict=False
        ):
            at = rng.randrange(len(data))
            flipped = data[:at] + bytes([data[at] ^ 1]) + data[at + 1 :]
            path.write_bytes({"flip": flipped, "cut": data[:at], "swap": other}[damage])
        assert not build(cold).hits()
        assert (cold / "out.o").read_bytes() == expected


def test_a_full_disk_fails_no_build_and_leaves_nothing(cold):
    cold.write("a.hip", source())
    script = """import os, sys
from wavecc.request import WAVECC
from wavecc.driver import main
from wavecc import cache

cache.open = lambda file, mode: open("/dev/full" if mode == "wb" else file, mode)
sys.exit(main.main(WAVECC, sys.argv[1:], os.environ))"""
    cold.run(sys.executable, "-c", script, *BARE, "--offload-arch=gfx90a", "-c", "a.hip", "-oout.o")
    assert value(cold) == 1
    assert entries(cold) == []


def test_sixteen_compilers_share_a_small_private_cache(cold):
    for number in range(4):
        cold.write(f"{number}.hip", source(number + 2))
    argv = ("wavecc", *BARE, "--offload-arch=gfx90a", "-c")
    children = [
        cold.start(*argv, f"{n % 4}.hip", f"-o{n}.o", WAVECC_CACHE_SIZE="100k") for n in range(16)
    ]
    assert [finish(each).stderr for each in children] == [""] * 16
    assert [len({(cold / f"{n}.o").read_bytes() for n in range(k, 16, 4)}) for k in range(4)] == [
        1
    ] * 4
    assert 0 < cold.json("cache")["bytes"] <= 100 * 1024
    modes = {stat.S_IMODE(each.stat().st_mode) for each in (cold / "../cache").rglob("*")}
    assert modes == {0o600, 0o700}


def test_wavetool_cache(cold):
    assert "knows of no compile" in cold.run("wavetool", "cache", "why", status=2).stderr
    cold.write("a.hip", source())
    for flags in ((), (), ("-DNEW=1",)):
        build(cold, *flags)
    verdict = cold.json("cache", "why", "a.hip")["passes"]["gfx90a"]
    assert verdict == "miss, as the flags changed (with -D NEW=1); 1 of 1 units reused"
    assert verdict in cold.run("wavetool", "cache", "why").stdout
    found = cold.json("cache")
    assert found["passes"] == {"hit": 2, "missed": 4, "bypassed": 0}
    assert found["units"] == {"hit": 1, "missed": 1}
    assert 0 < cold.json("cache", "prune", "--size=30 KiB")["bytes"] <= 30 * 1024 < found["bytes"]
    cold.write("../cache/headers/mine/mine.txt", "")
    assert cold.json("cache", "clear")["bytes"] == 0
    assert sorted(each.name for each in entries(cold)) == ["ledger", "mine.txt"]


def test_an_edit_of_the_settings_runs_no_front_end(cold):
    cold.write("a.hip", source())
    for threshold in (100, 200):
        entry = f'match = "*"\ninline = {threshold}\nmax-threads-per-block = "auto"'
        cold.write("s.toml", f"format = 1\n[[kernel]]\n{entry}\n")
        build(cold, "--gpu-settings=s.toml")
    assert cold.journal.where("back end", "done")
    assert not cold.journal.where("front end")


def test_a_miss_names_the_flags_and_not_what_follows_from_them(cold):
    cold.write("a.hip", source())
    for flags in (["-O2"], ["-O1", "-w"]):
        build(cold, *flags)
    for cause in cold.journal.where("cache", "missed").column("cause"):
        assert re.fullmatch(r"the flags changed \([^()]*\)", cause)


def test_why_tells_of_the_last_compile_even_if_that_bypassed_the_cache(cold):
    for name, flags in (("a.hip", []), ("b.hip", ["-I=under-the-sysroot"])):
        cold.compile(*BARE, cold.write(name, source()), *flags)
    assert cold.json("cache", "why")["source"] == str(cold / "b.hip")


def test_what_a_bundler_printed_is_not_replayed(cold):
    argv = (*BARE, cold.write("a.hip", source()), "--offload-compress")
    assert "Compress" in cold.compile(*argv, OFFLOAD_BUNDLER_VERBOSE=1)
    assert cold.compile(*argv) == ""


def test_a_warning_of_a_launch_has_its_place_from_any_folder(cold):
    path = cold.write("a.hip", source() + "void f() { kernel<<<1, 2000>>>(nullptr); }")
    folders = (f"-f{kind}-compilation-dir={cold.folder}" for kind in ("debug", "coverage"))
    argv = ("wavecc", *BARE, "--offload-arch=gfx90a", "-g", *folders, "-c", path)
    (cold / "sub").mkdir()
    for folder in (".", "sub"):
        assert "kernel<<<1, 2000>>>" in cold.run("env", "-C", folder, *argv).stderr
