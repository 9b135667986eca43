"""Every fall-back, and when a header is built. No compiler runs: each job's end is made up."""

import os
import re
from pathlib import Path

import pytest

from wavecc.build import Crash, Failed, Route, Stage, headers, observer, routes
from wavecc.build.precompile import HeaderRecord, Precompile
from wavecc.engine import Result
from wavecc.errors import Declined, WaveccError, Why
from wavecc.frontend import Cc1
from wavecc.observe.log import IncludeTree
from wavecc.plan import HeaderRules
from wavecc.system.process import Exit
from wavecc.targets import HIP

pytestmark = pytest.mark.promise

ERROR, SIGNAL = Exit(1, "", 0, b""), Exit(-11, "", 0, b"")
DECLINED, REFUSED, CRASH = Declined(Why.DEVICE_CONSTRUCTORS), WaveccError("no"), Crash(None, SIGNAL)
SIBLING, WITH_PCH, WITHOUT_PCH, PLAIN_CLANG = Route


@pytest.mark.parametrize(
    ("route", "stage", "cause", "usually", "under_our_tuning"),
    [
        (SIBLING, Stage.AS_CLANG, DECLINED, WITH_PCH, WITH_PCH),
        (WITH_PCH, Stage.AS_CLANG, DECLINED, WITHOUT_PCH, WITHOUT_PCH),
        (WITH_PCH, Stage.LINK, ERROR, WITHOUT_PCH, WITHOUT_PCH),
        (WITH_PCH, Stage.BACK_END, DECLINED, PLAIN_CLANG, WITHOUT_PCH),
        (WITH_PCH, Stage.BACK_END, CRASH, PLAIN_CLANG, None),
        (WITH_PCH, Stage.BACK_END, REFUSED, None, None),
        (WITHOUT_PCH, Stage.AS_CLANG, ERROR, None, None),
        (WITHOUT_PCH, Stage.AS_CLANG, SIGNAL, PLAIN_CLANG, None),
        (WITHOUT_PCH, Stage.BACK_END, DECLINED, PLAIN_CLANG, None),
        (WITHOUT_PCH, Stage.LINK, ERROR, PLAIN_CLANG, None),
        (PLAIN_CLANG, Stage.AS_CLANG, SIGNAL, None, None),
    ],
)
def test_what_follows_a_failure(route, stage, cause, usually, under_our_tuning):
    failed = Failed(route, stage, cause)
    assert (routes.after(failed), routes.after(failed, True)) == (usually, under_our_tuning)


def test_the_routes_are_tried_in_turn_and_each_reason_is_in_the_journal(command, events):
    def ending(result):
        async def attempt():
            return result

        return attempt

    first = Failed(SIBLING, Stage.AS_CLANG, Declined(Why.MENTIONS_PROCESSOR, "a.h", "gfx1101"))
    offered = {
        WITH_PCH: ending(Failed(WITH_PCH, Stage.LINK, ERROR)),
        WITHOUT_PCH: ending(last := Failed(WITHOUT_PCH, Stage.BACK_END, CRASH)),
        PLAIN_CLANG: ending("clang's"),
    }
    with command() as work:
        assert work.engine.pool.complete(routes.follow(first, offered, work)) == "clang's"
        assert [(event.step, event.facts["why"].why) for event in events] == [
            ("shared front end", Why.MENTIONS_PROCESSOR),
            ("precompiled header", Why.SUSPECT_HEADER),
            ("plain clang", Why.BACK_END_CRASHED),
        ]
        assert work.engine.pool.complete(routes.follow(first, offered, work, True)) is last


@pytest.fixture
def ask(command, monkeypatch):
    """Returns which header a compile gets, or why none. `ask.built` lists those that were built."""

    async def build(step, work):
        ask.built.append(re.findall("<(.*)>", step.header.stubs[0].text)[-1])
        problem = Declined(Why.HEADER_WARNS) if "thrust" in ask.built[-1] else None
        return Result(HeaderRecord(problem, IncludeTree([], [])))

    async def library(work):
        return 0

    def ask(include="", is_eager=False, flags=(), **variables):
        source = f"{os.urandom(4).hex()}.hip"
        Path(source).write_text(f"#include <hip/hip_runtime.h>\n{include}\n")
        usual = ("-triple", "amdgcn-amd-amdhsa", "-O3", "-include", HIP.wrapper)
        job = Cc1("clang", (), "a.o", "hip", source).adding(*usual, *flags)
        with command(**variables) as work:
            ready = work.engine.pool.complete(headers.obtain(HeaderRules(job, "/", is_eager), work))
        return ready.why if isinstance(ready, Declined) else ready.choice.description

    monkeypatch.setattr(Precompile, "run", build)
    monkeypatch.setattr(observer, "library", library)
    ask.built = []
    return ask


BASE, LIBRARY = "hip/hip_runtime.h", "rocprim/rocprim.hpp"


def test_a_lone_compile_builds_no_header_and_the_second_does(ask):
    assert ([ask(), ask(), ask()], ask.built) == ([Why.FIRST_REQUEST, BASE, BASE], [BASE])


def test_a_command_with_several_targets_builds_it_at_once(ask):
    assert (ask(is_eager=True), ask(), ask.built) == (BASE, BASE, [BASE])


def test_a_library_is_built_once_a_second_file_has_it(ask):
    include = f"#include <{LIBRARY}>"
    assert ask(include, is_eager=True) is Why.FIRST_REQUEST
    assert (ask(include), ask(include), ask.built) == (LIBRARY, LIBRARY, [LIBRARY])


def test_an_unsafe_library_is_built_once_and_leaves_the_smaller_header(ask):
    got = [ask("#include <thrust/sort.h>") for _ in range(3)]
    assert (got, ask.built) == ([Why.FIRST_REQUEST, BASE, BASE], ["thrust/sort.h", BASE])


def test_a_few_small_files_keep_to_the_header_that_all_projects_share(ask):
    Path("mine.h").write_text("")
    assert ({ask('#include "mine.h"', is_eager=True) for _ in range(4)}, ask.built) == (
        {BASE},
        [BASE],
    )


def test_a_header_is_of_its_flags_alone(ask):
    for define in ("A=1", "A=2", "A=1"):
        assert ask(is_eager=True, flags=("-D", define)) == BASE
    assert ask.built == [BASE, BASE]


def test_nothing_is_built_where_it_could_not_be_kept_or_used(ask):
    assert ask(is_eager=True, WAVECC_CACHE="off") is Why.CACHE_OFF
    assert ask(is_eager=True, WAVECC_CACHE="read-only") is Why.CACHE_READ_ONLY
    assert ask(is_eager=True, flags=["-fsomething-new"]) is Why.UNKNOWN_HEADER_FLAG
    assert ask.built == []
