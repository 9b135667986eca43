"""Compiles that are killed at 200 random moments."""

import contextlib
import os
import random
import time
from functools import partial

import mishaps
import pytest
from edited_program import EditedProgram
from harness import ROOT, processes_in, wait_until

from wavecc.compare import comparison

KILLS, TOKENS = 25, b"ab"
LIGHT = ("-nogpuinc", "-isystem", f"{ROOT}/tests/inputs/light")
COMMANDS = {
    "object": (*LIGHT, "-c"),
    "precompiled header": ("-c",),
    "program": LIGHT,
    "device link": (*LIGHT, "-fgpu-rdc"),
}


def has_begun(child):
    """Until then, an interrupt may meet Python's own start-up, which is not in our hands."""
    return child.poll() is not None or any(mishaps.descendants(child.pid))


@contextlib.contextmanager
def jobserver(path):
    os.mkfifo(path)
    with open(os.open(path, os.O_RDWR | os.O_NONBLOCK), "r+b", buffering=0) as tokens:
        yield tokens


@pytest.mark.parametrize("victim", mishaps.VICTIMS)
@pytest.mark.parametrize("command", COMMANDS)
def test_nothing_is_wrong_partial_or_lost(cold, tmp_path, command, victim):
    rng, out, cut_short = random.Random(command + victim), cold / "out", 0
    program = EditedProgram(cold, rng, kernels=2 if command == "precompiled header" else 20)
    argv = ("wavecc", *COMMANDS[command], "--offload-arch=gfx90a,gfx1100", "a.hip", "-o", out)
    argv += (f"-fcrash-diagnostics-dir={tmp_path}",)
    flags, sources = f"-j3 --jobserver-auth=fifo:{tmp_path}/tokens", cold.names()
    with jobserver(tmp_path / "tokens") as tokens:
        for _ in range(KILLS):
            while program.edit() == "nothing":
                pass
            began = time.monotonic()
            cold.run(*argv, WAVECC_CACHE_DIR=tmp_path / "undisturbed")
            seconds, expected = time.monotonic() - began, out.read_bytes()
            out.unlink()
            tokens.write(TOKENS)
            child = cold.start(*argv, MAKEFLAGS=flags, WAVECC_JOBS=3)
            wait_until(partial(has_begun, child))
            time.sleep(rng.uniform(0, 0.9) * seconds)
            mishaps.strike(child, victim, rng)
            said = child.communicate(timeout=120)[1]
            wait_until(lambda: not processes_in(cold.folder), seconds=10)
            assert "Traceback" not in said
            if not out.exists():
                assert child.returncode, said
            elif (made := out.read_bytes()) != expected:  # lld has its own order of the kernels
                assert "lld took over" in said
                assert not any(
                    x.differences for x in comparison.compare_device_code(made, expected)
                )
            assert {*cold.names()} <= {*sources, "out"}
            assert [*cold.temporary.iterdir()] == [], said
            assert sorted(tokens.read() or b"") == [*TOKENS], said
            cut_short += not out.exists() or bool(said)
            cold.run(*argv)
            assert out.read_bytes() == expected
    assert cut_short, "no kill came in time"
