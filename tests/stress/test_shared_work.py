"""Compiles that share a precompiled header or a store, while those fail under them."""

import contextlib
import random
import shutil
import time
from functools import partial

import mishaps
import pytest
import stores
from harness import RUNTIME, finish, processes_in, wait_until

from wavecc.compare import comparison

COMMON = f"#pragma once\n{RUNTIME}#include <map>\n#include <string>\nconstexpr int SCALE = %d;\n"
SOURCE = """#include "common.h"
__global__ void kernel%d(int *x) { x[threadIdx.x] *= SCALE; }
int count%d() { return std::map<int, std::string>{{SCALE, "a"}}.size(); }
"""


class Project:
    """Its files all begin with one header, and it knows plain clang's object for each."""

    def __init__(self, work, count):
        self.work, self.numbers = work, range(count)
        work.write("common.h", COMMON % 3)
        for number in self.numbers:
            work.write(f"{number}.hip", SOURCE % (number, number))
        plain = [self.start(number, WAVECC_PASSTHROUGH=1) for number in self.numbers]
        assert [finish(child).stderr for child in plain] == [""] * count
        self._expected = [self._take(number) for number in self.numbers]

    def start(self, number, **variables):
        flags = ("-O2", "--offload-arch=gfx90a", "-cuid=any", "-fcrash-diagnostics-dir=..")
        return self.work.start("wavecc", *flags, "-c", f"{number}.hip", **variables)

    def start_all(self, **variables):
        return [self.start(number, **variables) for number in self.numbers]

    def check(self, numbers=None):
        """Compares these objects with clang's, and removes them."""
        for number in self.numbers if numbers is None else numbers:
            verdicts = comparison.compare(self._take(number), self._expected[number])
            assert [verdict for verdict in verdicts if verdict.differences] == []
        wait_until(lambda: not processes_in(self.work.folder), seconds=10)
        assert not [*self.work.temporary.iterdir()] and not [*self.work.folder.glob("*.o")]

    def _take(self, number):
        data = (path := self.work / f"{number}.o").read_bytes()
        path.unlink()
        return data


def forget_compiles(cache):
    for kind in ("headers", "passes", "units"):
        shutil.rmtree(cache / kind, ignore_errors=True)


def test_sixteen_builds_make_their_header_once(cold):
    project = Project(cold, 16)
    children = project.start_all(WAVECC_JOURNAL=cold.new_journal())
    assert [finish(child).stderr for child in children] == [""] * 16
    assert cold.journal.where("precompile").targets() == ["gfx90a", "host"]
    assert len(cold.journal.users_of("common.h")) == 32
    project.check()


@pytest.mark.parametrize("victim", mishaps.VICTIMS)
def test_kills_while_a_header_is_built_or_awaited(cold, tmp_path, victim):
    rng, project, cut_short = random.Random(victim), Project(cold, 3), 0
    for _ in range(8):
        shutil.rmtree(tmp_path / "cache", ignore_errors=True)
        children = project.start_all()
        wait_until(lambda: [*tmp_path.glob("cache/headers/*/lock")])
        time.sleep(rng.uniform(0, 1.5))
        mishaps.strike(struck := rng.choice(children), victim, rng)
        for child in children:
            said = child.communicate(timeout=120)[1]
            assert "Traceback" not in said
            assert child is struck or (child.returncode, said) == (0, "")
        cut_short += bool(struck.returncode)
        project.check(made := [n for n in project.numbers if (cold / f"{n}.o").exists()])
        assert len(made) >= 2
        shutil.rmtree(tmp_path / "cache/passes")  # so that whatever is left of a header is used
        for child in project.start_all():
            finish(child)
        project.check()
    assert cut_short or victim != "the compiler", "no kill came in time"


def test_a_cache_that_is_smaller_than_one_header(cold):
    project, small = Project(cold, 6), {"WAVECC_CACHE_SIZE": "2M"}
    for child in project.start_all(**small):
        finish(child)
    project.check()
    for number in project.numbers:
        cold.write(f"{number}.hip", SOURCE % (number, number) + "\n")
        finish(project.start(number, **small, WAVECC_JOURNAL=cold.new_journal()))
        assert cold.json("cache")["bytes"] <= 2 << 20
    assert not cold.journal.where("precompile")  # it has learnt that there is no room
    project.check()


def test_a_store_that_fails_half_way(cold, tmp_path):
    rng, project, warnings = random.Random(29), Project(cold, 4), 0
    with contextlib.closing(stores.Nginx(tmp_path / "nginx")) as nginx:
        faults = [
            nginx.close,
            partial(nginx.start, stores.delayed(100)),
            partial(nginx.start, "return 503;"),
            partial(nginx.start, stores.plain("if ($request_method = PUT) { return 507; }")),
            partial(mishaps.damage, nginx.files, rng),
        ]
        for number, fault in enumerate(faults * 3):
            nginx.start(stores.delayed(0.03)).requests()
            forget_compiles(tmp_path / "cache")
            if rng.random() < 0.5:  # then only the units are there
                for path in nginx.entries("versions"):
                    path.unlink()
            # Each round has a token of its own, and so counts as another build.
            children = project.start_all(
                WAVECC_REMOTE_CACHE=nginx.url,
                WAVECC_REMOTE_CACHE_MODE="read-write",
                WAVECC_REMOTE_CACHE_TOKEN=number,
            )
            wait_until(nginx.requests)
            time.sleep(rng.choice([0, 0.03, 0.3, 2]))
            fault()
            said = "".join(finish(child).stderr for child in children).splitlines()
            assert len(said) <= 1 and all("the remote cache at" in line for line in said)
            warnings += len(said)
            project.check()
    assert warnings, "no fault came in time"
