"""Compiling one source twice, by wavecc and by another compiler, with the same flags."""

import itertools
import os
from collections.abc import Mapping, Sequence
from functools import partial
from typing import NamedTuple

from wavecc.driver import (
    clang_command,
    faces,
    newer_processors,
    options,
    planner,
    request,
    toolchain_choice,
)
from wavecc.driver.options import Kind
from wavecc.driver.request import Input, Request
from wavecc.driver.response_files import COMMAND_LINE, Word
from wavecc.errors import Declined, Notice, WaveccError, render
from wavecc.execute import executor, files, process
from wavecc.execute.journal import HEADER, PLAIN_CLANG, Event
from wavecc.execute.plan import Plan
from wavecc.tool.output import PROGRAM
from wavecc.toolchain.discovery import Toolchain

# The unit ID is part of some names, and by default a hash of the command. The rest make the
# output an ELF object with a plain bundle, and leave the device code as it is.
_COMMON = ("-cuid=compare", "-fno-lto", "--no-offload-compress", "-Qunused-arguments", "-c")
_DROPPED = (Kind.INPUT, Kind.LANGUAGE, Kind.OUTPUT, Kind.VERBOSE, Kind.DRY_RUN, Kind.DEPFILE)


class Objects(NamedTuple):
    ours: bytes | None  # None if the compile failed
    theirs: bytes | None
    by_plain_clang: dict[str, str]  # by target: why wavecc's own back end did not do it
    headers: dict[str, str]  # by pass: which precompiled header it used, or why none


class Pairing(NamedTuple):
    asked: Request
    other: tuple[str, ...]
    toolchain: Toolchain
    environ: Mapping[str, str]

    @property
    def sources(self) -> list[Input]:
        return [each for each in self.asked.inputs if each.is_hip]

    def build(self, source: Input) -> Objects:
        """What the user's command would write is left alone."""
        by_plain_clang: dict[str, str] = {}
        headers: dict[str, str] = {}

        def listen(event: Event) -> None:
            if event.step == PLAIN_CLANG:
                by_plain_clang[event.target or "the whole file"] = event.outcome
            elif event.step == HEADER:
                headers[event.target] = event.outcome

        with files.scratch_folder(self.environ) as scratch:
            path = f"{scratch}/output.o"
            asked = self._request(source, path)
            plan = planner.plan(asked, self.toolchain, self.environ, scratch)
            if isinstance(plan, Plan) and not isinstance(plan.cache, Declined):
                plan = plan._replace(
                    cache=plan.cache._replace(builds_at_once=True, keeps_results=False)
                )
            ok = executor.execute(plan, _say, listen)
            ours = _take(path) if ok else None
            # The other compiler's own flags come last, so that they win.
            program = [*itertools.takewhile(lambda word: word[:1] != "-", self.other)]
            command = clang_command.build(asked, self.toolchain, scratch)
            common = clang_command.tuned(command, asked)[1:]
            argv = (*program, *common, *self.other[len(program) :])
            done = process.run(argv, {"TMPDIR": scratch})
            theirs = _take(path) if done.ok and os.path.isfile(path) else None
        if ours is None and theirs is None:
            raise WaveccError(f"neither compiler can compile {source.path}")
        if theirs is None:
            process.show(done.stderr)
        return Objects(ours, theirs, by_plain_clang, headers)

    def _request(self, source: Input, output: str) -> Request:
        words = (Word(text, COMMAND_LINE) for text in (*_COMMON, "-o", output, source.path))
        kept = (each for each in self.asked.arguments if each.kind not in _DROPPED)
        return self.asked._replace(arguments=(*kept, *options.scan([*words])), inputs=(source,))


def prepare(
    argv: Sequence[str], other: tuple[str, ...] | None, environ: Mapping[str, str]
) -> Pairing:
    asked = request.read(faces.WAVECC, argv, environ)
    toolchain = toolchain_choice.choose({**environ, **asked.sdk_paths}).toolchain
    asked = request.completed(asked, environ, partial(newer_processors.ask, toolchain.llvm.clang))
    if refused := asked.last(Kind.OTHER_PRODUCT, Kind.HOST_ONLY):
        raise WaveccError(f"with {refused.words[0]} there is no object with kernels to compare")
    if asked.is_relocatable:
        raise WaveccError("with -fgpu-rdc there is no machine code to compare until the link")
    pairing = Pairing(asked, other or (toolchain.llvm.clang,), toolchain, environ)
    if not pairing.sources:
        raise WaveccError("the compile arguments name no HIP source")
    for source in pairing.sources:
        if not os.path.isfile(source.path):
            raise WaveccError(f"no such file: '{source.path}'")
    for warning in asked.warnings:
        _say(Notice("warning", warning))
    return pairing


def _say(message: str | Notice) -> None:
    process.show(render(PROGRAM, message))


def _take(path: str) -> bytes:
    data = files.read(path)
    os.unlink(path)
    return data
