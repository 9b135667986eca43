"""One cache for several checkouts, installations and users."""

import fcntl
import os
import shutil
import stat
import time

import pytest
from harness import BARE, KERNEL, RUNTIME, long, wait_until

import wavecc

SOURCE = """#include "bare.h"
#include "scale.h"
__global__ void kernel(int *x) { int unused; *x = SCALE; }
%s
"""
NAMING = "__global__ void name(const char **x) { *x = __FILE__; }"


def check_out(work, *names, extra=""):
    for name in names:
        work.write(f"{name}/include/scale.h", "#define SCALE 3\n")
        source = work.write(f"{name}/src/a.hip", SOURCE % extra)
    wait_until(lambda: time.time() > source.stat().st_ctime + 0.05)


def build(work, name, *flags, is_absolute=True, **variables):
    """Returns the journal, having checked that no cache gives the same bytes."""
    root = work / name
    top = f"{root}/" * is_absolute
    flags = (*(each.format(root) for each in flags), f"-I{top}include", f"{top}src/a.hip")
    argv = (
        "env",
        "-C",
        root,
        "wavecc",
        "--offload-arch=gfx90a",
        *BARE,
        "-Wall",
        "-MD",
        "-c",
        *flags,
    )
    work.run(*argv, "-o", "plain.o", WAVECC_CACHE="off")
    said = work.run(*argv, WAVECC_JOURNAL=work.new_journal(), **variables).stderr
    assert (root / "a.o").read_bytes() == (root / "plain.o").read_bytes()
    assert (root / "a.d").read_text().split()[1:] == (root / "plain.d").read_text().split()[1:]
    assert f"\n{top}src/a.hip:3:38: warning: unused" in f"\n{said}"
    return work.journal


def snapshot(folder):
    return {x: (x.stat().st_mtime_ns, x.stat().st_ctime_ns) for x in (folder, *folder.rglob("*"))}


@pytest.mark.parametrize(
    ("flags", "is_absolute"),
    [
        ([], False),
        (["-ffile-prefix-map={}=.", "-g"], True),
        long(["-ffile-prefix-map={}=/x"], True),
    ],
)
def test_another_checkout_runs_no_clang(cold, flags, is_absolute):
    check_out(cold, "one", "the other", extra=NAMING)
    build(cold, "one", *flags, is_absolute=is_absolute)
    assert build(cold, "the other", *flags, is_absolute=is_absolute).hits() == ["gfx90a", "host"]
    cold.write("the other/include/scale.h", "#define SCALE 4\n")
    journal = build(cold, "the other", *flags, is_absolute=is_absolute)
    assert "scale.h changed" in journal.misses()["gfx90a"]


def test_absolute_paths_with_no_map_still_share_units(cold):
    check_out(cold, "one", "two")
    build(cold, "one")
    assert build(cold, "two").units_reused() == [(1, 1)]


@pytest.mark.parametrize(
    ("flags", "is_absolute"),
    [
        (["-g"], False),
        (["-g", "-fmacro-prefix-map={}=."], True),
        long(["-fdebug-prefix-map={}=."], True),
        long(["-ffile-prefix-map={}=.", '-DTOP="{}"'], True),
    ],
)
def test_a_path_that_reaches_the_object_is_never_another_checkouts(cold, flags, is_absolute):
    check_out(cold, "one", "two", extra=NAMING + "\n#ifdef TOP\nconst char *top = TOP;\n#endif")
    build(cold, "one", *flags, is_absolute=is_absolute)
    assert not build(cold, "two", *flags, is_absolute=is_absolute).hits()


def test_a_header_that_is_named_in_full_is_not_looked_for_in_another_checkout(cold):
    check_out(cold, "one", "two", extra=f'#include "{cold / "one/more.h"}"')
    for name in ("one", "two"):
        cold.write(f"{name}/more.h", "int more = 1;\n")
    time.sleep(0.05)
    build(cold, "one", "-ffile-prefix-map={}=.")
    cold.write("one/more.h", "int more = 2;\n")
    assert not build(cold, "two", "-ffile-prefix-map={}=.").hits()


@pytest.mark.parametrize("entrance", ["link", long("one")])
def test_a_precompiled_library_is_never_another_checkouts(cold, entrance):
    def values(folder, value):
        source = "#include <rocprim/v.hpp>\n__global__ void k(int *x) { *x = V + %d; }"
        cold.write(f"{folder}/a.hip", source % value)
        time.sleep(0.05)
        script = 'cd "$0"; exec wavecc --offload-arch=gfx90a -Iinc -MD -c a.hip -o ../out.o'
        return cold.journal_of("sh", "-c", script, folder), "".join(cold.instructions()["k"])

    for name, value in (("one", 0x100), ("two", 0x200)):
        cold.write(f"{name}/inc/rocprim/v.hpp", f'{RUNTIME}#include <map>\n#include "./d.hpp"\n')
        cold.write(f"{name}/inc/rocprim/d.hpp", f"#pragma once\n#define V {value}\n")
    (cold / "link").symlink_to("one")
    values(entrance, 1)
    assert values(entrance, 2)[0].users_of("rocprim/v.hpp")
    assert str(cold.folder) not in (cold / "out.d").read_text()
    assert "0x202" in values("two", 2)[1]


def test_another_installation_of_the_same_programs_hits(cold, tmp_path):
    check_out(cold, "one")
    build(cold, "one")
    shutil.copytree(wavecc.__path__[0], tmp_path / "site/wavecc")
    assert build(cold, "one", PYTHONPATH=tmp_path / "site").hits() == ["gfx90a", "host"]


@pytest.mark.small_sdk
def test_a_read_only_cache_is_used_and_never_touched(cold, tmp_path):
    check_out(cold, "one")
    build(cold, "one")
    before = snapshot(tmp_path / "cache")
    assert build(cold, "one", WAVECC_CACHE="Read-Only").hits() == ["gfx90a", "host"]
    cold.write("b.hip", KERNEL)
    cold.compile("b.hip", targets="gfx90a,gfx942", WAVECC_CACHE="read-only")
    assert cold.journal.where("precompiled header", "unused", why="cache_read_only")
    refusal = cold.run("wavetool", "cache", "clear", status=2, WAVECC_CACHE="read-only").stderr
    assert "cannot clear the cache" in refusal
    assert snapshot(tmp_path / "cache") == before


@pytest.mark.long
def test_a_teams_cache_is_open_to_it_and_no_writer_waits(cold, tmp_path):
    (cache := tmp_path / "cache").mkdir()
    cache.chmod(0o2770)
    cold.write("a.hip", KERNEL)
    argv = ("wavecc", "--offload-arch=gfx90a,gfx1100", "-c", "a.hip")
    cold.run("sh", "-c", 'umask 077; exec "$@"', "sh", *argv)
    (header, *_) = cache.glob("headers/*/base.pch")
    for each in (x for x in cache.rglob("*") if x.name != "inputs.d"):
        assert stat.S_IMODE(each.stat().st_mode) == (0o2770 if each.is_dir() else 0o660), each

    missed = cold.json("cache")["passes"]["missed"]
    locks = [os.open(each, os.O_RDWR) for each in cache.rglob("lock")]
    for each in locks:
        fcntl.flock(each, fcntl.LOCK_EX)
    header.unlink()
    cold.write("a.hip", KERNEL + "int more;\n")
    assert cold.journal_of(*argv).where("precompiled header", why="being_built")
    assert cold.json("cache")["passes"]["missed"] == missed + 3
    for each in locks:
        os.close(each)
    cold.json("cache", "prune")
    assert cold.json("cache")["passes"]["missed"] == missed + 3
    assert not [*cache.glob("slips/*")]
