"""Compiling one source twice, by wavecc and by another compiler, with the same flags."""

import itertools
import os
from collections.abc import Callable
from typing import NamedTuple

from wavecc import planner
from wavecc.build import run
from wavecc.clang_driver import clang_command
from wavecc.compare.comparison import HOST
from wavecc.driver.side_builds import CompileCommand
from wavecc.engine import Shelf, core
from wavecc.engine.journal import HEADER, PLAIN_CLANG, Event
from wavecc.errors import Notice, WaveccError
from wavecc.request import Input
from wavecc.system import files, process

_CUID = "-cuid=compare"  # it is part of some names, and by default a hash of the command


class Objects(NamedTuple):
    ours: bytes | None  # None if the compile failed
    theirs: bytes | None
    by_plain_clang: dict[str, str]  # by target: why wavecc's own back end did not do it
    headers: dict[str, str]  # by pass: which precompiled header it used, or why none
    our_dwos: dict[str, bytes]  # by target, under -gsplit-dwarf
    their_dwos: dict[str, bytes]


class Pairing(NamedTuple):
    command: CompileCommand
    other: tuple[str, ...]
    say: Callable[[str | Notice], None]

    def build(self, source: Input) -> Objects:
        _, toolchain, environ = self.command
        by_plain_clang: dict[str, str] = {}
        headers: dict[str, str] = {}

        def listen(event: Event) -> None:
            if event.step == PLAIN_CLANG:
                by_plain_clang[event.target or "the whole file"] = event.outcome
            elif event.step == HEADER:
                headers[event.target] = event.outcome

        with files.scratch_folder(environ) as scratch:
            path = f"{scratch}/output.o"
            asked = self.command.of_source(source, path, _CUID)
            with core.opened(toolchain.llvm, environ, asked.jobs, listen) as work:
                work.engine.skipped |= {Shelf.COMPILATIONS, Shelf.UNITS}
                plan = planner.plan(asked, toolchain, work, is_checked=True)
                ok = run.execute(plan, work, self.say)
            ours = _take(path) if ok else None
            our_dwos = _take_dwos(scratch)
            # The other compiler's own flags come last, so that they win.
            program = [*itertools.takewhile(lambda word: word[:1] != "-", self.other)]
            command = clang_command.build(asked, toolchain, scratch)
            common = clang_command.tuned(command, asked)[1:]
            argv = (*program, *common, *self.other[len(program) :])
            done = process.run(argv, {"TMPDIR": scratch})
            theirs = _take(path) if done.ok and os.path.isfile(path) else None
            their_dwos = _take_dwos(scratch)
        if ours is None and theirs is None:
            raise WaveccError(f"neither compiler can compile {source.path}")
        if theirs is None:
            process.show(done.stderr)
        return Objects(ours, theirs, by_plain_clang, headers, our_dwos, their_dwos)


def _take(path: str) -> bytes:
    data = files.read(path)
    os.unlink(path)
    return data


def _take_dwos(folder: str) -> dict[str, bytes]:
    """clang names them output.dwo and output_TARGET.dwo."""
    stems = (name.removesuffix(".dwo") for name in os.listdir(folder) if name.endswith(".dwo"))
    return {stem.partition("_")[2] or HOST: _take(f"{folder}/{stem}.dwo") for stem in stems}
