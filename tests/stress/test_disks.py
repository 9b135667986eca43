"""Disks that fill up, caches that are damaged, and many builds at once."""

import random
import shlex

import mishaps
import pytest
from edited_program import EditedProgram
from harness import finish

TARGETS = "--offload-arch=gfx90a,gfx1100"
PLACES = {"WAVECC_CACHE_DIR": "the cache", "TMPDIR": "scratch files", "OUT": "the output"}


@pytest.mark.parametrize("flags", [("-c",), (), ("-fgpu-rdc",)], ids=["object", "program", "rdc"])
@pytest.mark.parametrize("variable", PLACES, ids=PLACES.values())
def test_a_disk_that_fills_up(cold, tmp_path, variable, flags):
    """It is a small tmpfs, in a mount namespace of its own. It grows before the next build."""
    rng, disk = random.Random(f"{variable}{flags}"), tmp_path / "disk"
    disk.mkdir()
    EditedProgram(cold, rng, kernels=20)
    argv = ("wavecc", *flags, TARGETS, "a.hip", "-cuid=any", f"-fcrash-diagnostics-dir={tmp_path}")
    cold.run(*argv, "-o", "out")
    expected = (cold / "out").read_bytes()
    script = f"""mount -t tmpfs -o size=$2k none "$1" || exit 9
        mount -t tmpfs none /dev/shm || exit 9  # we are root in here, and would take root's names
        export OUT=. {variable}="$1"; rm -f out first
        {shlex.join(argv)} -o "$OUT/out"; echo $?
        [ ! -e "$OUT/out" ] || mv "$OUT/out" first
        ls -A "$1" > left; mount --options-mode=ignore -o remount,size=1g "$1" || exit 9
        {shlex.join(argv)} -o out"""
    most = {"WAVECC_CACHE_DIR": 15, "TMPDIR": 11, "OUT": 8}[variable]
    for kibibytes in [4, *(int(2 ** rng.uniform(3, most)) for _ in range(3))]:
        cold.run("wavetool", "cache", "prune", "--size=60M")
        mishaps.remove_a_kind(tmp_path / "cache", rng)
        done = cold.run("unshare", "-rm", "sh", "-c", script, "sh", disk, kibibytes)
        if done.stdout == "0\n":
            assert (cold / "first").read_bytes() == expected
        else:
            assert variable != "WAVECC_CACHE_DIR", done.stderr
            assert (done.stdout, (cold / "first").exists()) == ("1\n", False), done.stderr
            assert "No space left on device" in done.stderr
        assert variable == "WAVECC_CACHE_DIR" or (cold / "left").read_text() == ""
        assert (cold / "out").read_bytes() == expected


def test_sixteen_builds_while_their_cache_is_damaged_and_pruned(cold, tmp_path):
    rng = random.Random(16)
    program = EditedProgram(cold, rng, kernels=20)
    variants = [(TARGETS, f"-O{level}", "-c", "a.hip") for level in (2, 3)]
    for size in ("5G", "5G", "40M", "300K"):
        program.edit()
        for number, flags in enumerate(variants):
            cold.run("wavecc", *flags, f"-o{number}.right", WAVECC_CACHE="off")
        mishaps.damage(tmp_path / "cache", rng)
        children = [
            cold.start("wavecc", *variants[n % 2], f"-o{n}.o", WAVECC_CACHE_SIZE=size)
            for n in range(16)
        ]
        cold.run("wavetool", "cache", "prune", "--size=1M")
        assert [finish(each).stderr for each in children] == [""] * 16
        for n in range(16):
            assert (cold / f"{n}.o").read_bytes() == (cold / f"{n % 2}.right").read_bytes()
        assert [*cold.temporary.iterdir()] == []
