"""What the engine does for any step: its key, its outputs, and what must not be kept."""

import json
import os
import re
import shutil
from pathlib import Path
from typing import NamedTuple

import pytest
from harness import ROOT

from wavecc.backend import Calls, Outcome, Warnings
from wavecc.cache import results
from wavecc.cache.manifest import NOTHING, Manifest
from wavecc.engine import Blob, Hint, Output, Program, Result, Shelf, batches, kept_on
from wavecc.engine.journal import Verdict
from wavecc.errors import Declined, Why
from wavecc.passes import Decision

pytestmark = pytest.mark.promise


class Shell(NamedTuple):
    """Each run adds a line to the file `runs`."""

    script: str
    inputs: tuple = ()
    output: Output = Output("out")
    program: Program = Program("/bin/sh")
    hint: Hint = Hint(None)

    async def run(self, work):
        script = f"echo >>runs; {self.script}"
        done = await work.run("shell", (self.program.path, "-c", script, self.output.path))
        return Result(done.status, done.stderr) if self.hint.value or done.ok else done


@kept_on(Shelf.COMPILATIONS)
class Read(NamedTuple):
    path: str
    some_setting: int = 0

    async def run(self, work):
        manifest = Manifest({self.path: work.engine.inspector.digest(self.path)}, [], [], [])
        return Result(Path(self.path).read_text(), observed=manifest)


class InPlace(NamedTuple):
    async def run(self, work):
        return Result(Path("large").read_text(), observed=NOTHING.with_stamps(["large"]))


class Around(NamedTuple):
    inner: Shell

    async def run(self, work):
        await work.get(self.inner)
        return Result("it made do")


class Upper(NamedTuple):
    ir: Blob
    output: Output

    def process_state(self):
        return None

    def compute(self, libllvm):
        text = Path(self.ir.path).read_text()
        with open("runs", "a") as log:
            print(file=log)
        if text == "crash":
            os._exit(1)
        if text == "loud":
            os.write(2, b"mind\n")
        Path(self.output.path).write_text(text.upper())
        return Result(len(text))

    def died(self, libllvm, done):
        return Declined(Why.LLVM_ERROR, self.ir.path)


def runs():
    return len(Path("runs").read_text())


def once(command, step, **variables):
    with command(**variables) as work:
        return work._replace(source="a.hip").now(step)


def test_a_hit_restores_the_outputs_and_the_diagnostics(command):
    script = 'echo mind >&2; echo made >"$0"'
    first = once(command, Shell(script, output=Output("one", ("", ".absent"))))
    second = once(command, Shell(script, output=Output("two", ("", ".absent"))))
    assert (first.was_cached, second.was_cached, runs()) == (False, True, 1)
    assert (second.stderr, Path("two").read_text()) == ("mind\n", "made\n")
    assert not Path("two.absent").exists()


def test_files_and_programs_count_by_their_contents_and_hints_not_at_all(command):
    def run(name, text, program="#!/bin/sh\necho >>runs", hint=None):
        Path(name).write_text(text)
        Path(f"{name}.sh").write_text(program)
        Path(f"{name}.sh").chmod(0o755)
        tool = Program(f"./{name}.sh")
        return once(command, Shell(f"file={name}", (Blob.of(name),), program=tool, hint=Hint(hint)))

    assert not run("a", "1").was_cached
    assert run("b", "1", hint="other").was_cached
    assert not run("b", "2").was_cached
    assert not run("b", "1", program="#!/bin/sh\n").was_cached


def test_an_output_may_stand_anywhere_among_the_fields(command):
    for name in ("one", "two"):
        result = once(command, Shell("echo made >one", inputs=({"deep": [Output(name)]},)))
    assert (result.was_cached, Path("two").read_text()) == (True, "made\n")


@pytest.mark.parametrize("script", ["file={}.more", "file=more/{}"])
def test_a_path_of_which_an_output_is_only_a_part_stays_in_the_key(command, script):
    for name in ("one", "two"):
        assert not once(command, Shell(script.format(name), output=Output(name))).was_cached


def test_a_failure_is_not_kept(command):
    assert [once(command, Shell("exit 3")).status for _ in range(2)] == [3, 3]
    assert runs() == 2


def test_nothing_is_kept_of_a_killed_job_nor_of_a_step_that_made_do_with_it(command):
    step = Around(Shell("kill -9 $$", hint=Hint("it takes any end for an answer")))
    assert [once(command, step).was_cached for _ in range(2)] == [False, False]
    assert runs() == 2


def test_observed_inputs_are_checked_and_a_miss_has_its_cause(command, events):
    for text, setting in (("1", 0), ("1", 0), ("2", 0), ("1", 0), ("1", 5)):
        Path("header").write_text(text)
        assert once(command, Read("header", setting)).value == text
    assert [event.facts.get("cause", event.verdict) for event in events] == [
        "the file is new to the cache",
        Verdict.HIT,
        "header changed",
        Verdict.HIT,
        "the some setting changed",
    ]


def test_a_file_that_is_used_in_place_is_checked_at_each_request(command):
    with command() as work:
        for text in ("first", "another"):
            Path("large").write_text(text)
            assert work.now(InPlace()).value == text


@pytest.mark.parametrize("cache", ["on", "off"])
def test_equal_steps_of_one_command_run_once(command, cache):
    steps = [Shell('echo made >"$0"', output=Output(name)) for name in "abc"]
    with command(WAVECC_CACHE=cache) as work:
        work.engine.pool.complete(work.engine.pool.all([*map(work.get, steps)]))
    assert (runs(), [Path(name).read_text() for name in "abc"]) == (1, ["made\n"] * 3)


def test_a_step_that_is_cancelled_hands_its_turn_on(command):
    async def both(work):
        pool, step = work.engine.pool, Shell("test -e go || exec sleep 60")
        first, second = pool.spawn(work.get(step)), pool.spawn(work.get(step))
        while not Path("runs").exists():
            await pool.sleep(0.01)
        pool.cancel([first])
        Path("go").touch()
        return await second.result()

    with command() as work:
        assert work.engine.pool.complete(both(work)).value == 0


def batch(command, *texts):
    steps, made = [], {}
    for number, text in enumerate(texts):
        Path(f"{number}.ll").write_text(text)
        steps.append(Upper(Blob.of(f"{number}.ll"), Output(f"{number}.o")))
    with command() as work:
        failure = work.engine.pool.complete(batches.Batch(made, work).run(steps))
    return failure or [Path(step.output.path).read_text() for step in steps], made


def test_a_batch_computes_each_distinct_step_once(command):
    assert (batch(command, "a", "b", "a")[0], runs()) == (["A", "B", "A"], 2)
    assert (batch(command, "b", "c", "a")[0], runs()) == (["B", "C", "A"], 3)


def test_a_batch_blames_the_step_that_crashed_and_keeps_nothing_that_printed(command):
    assert batch(command, "a longer one", "crash", "a")[0] == Declined(Why.LLVM_ERROR, "1.ll")
    assert [batch(command, "loud")[1][0].stderr for _ in range(2)] == ["mind\n"] * 2


def test_a_value_comes_back_from_an_entry_with_its_types():
    outcome = Outcome(
        Warnings(("a",)), (Decision("s", "k", True, "r"),), calls=Calls({"f": [("",)]})
    )
    value = [outcome, {(1, 2): frozenset("x")}, Declined(Why.SHADOWED_HEADER, "\udcff"), None, 1.5]
    assert repr(results.decode(json.loads(json.dumps(results.encode(value))))) == repr(value)


@pytest.mark.parametrize(
    "name",
    ["os.system", "wavecc.entry.run", "wavecc.entry.os", "builtins.exec", "wavecc_other.Record"],
)
def test_an_entry_can_name_nothing_but_our_records(name):
    with pytest.raises(ValueError, match="no record of ours"):
        results.decode({name: ["true"]})


def test_the_step_in_the_docs_is_cached(command):
    section = (ROOT / "docs/contributing.md").read_text().partition("## Adding a cached step")[2]
    names = {"__name__": "wavecc.example"}
    exec(re.search(r"(?s)```python\n(.*?)```", section)[1], names)
    step = names["Strip"](Program(shutil.which("strip")), Blob.of("/bin/sh"), Output("stripped"))
    first, made = once(command, step), Path("stripped").read_bytes()
    Path("stripped").unlink()
    assert (first.was_cached, once(command, step).was_cached) == (False, True)
    assert Path("stripped").read_bytes() == made
