"""The executables `wavecc` and `wavec++`."""

import contextlib
import gc
import os
import sys
from collections.abc import Mapping, Sequence
from functools import partial
from typing import NoReturn

from wavecc import own_warnings, planner
from wavecc.build import Say, run
from wavecc.driver import toolchain_choice
from wavecc.driver.toolchain_choice import ToolchainChoice
from wavecc.engine import core
from wavecc.engine.core import Work
from wavecc.engine.journal import Event, Listener, Verdict
from wavecc.engine.recording import Recorder
from wavecc.errors import Notice, WaveccError, render
from wavecc.passes import SETTINGS
from wavecc.plan import Plan
from wavecc.request import (
    AS_CLANG,
    WAVECC,
    WAVECXX,
    DriverMode,
    Request,
    is_colour_terminal,
    parsing,
    search_path,
)
from wavecc.request.options import QUESTION_KINDS, Kind
from wavecc.system import files, process, supervisor
from wavecc.toolchain import discovery, llvm_install
from wavecc.toolchain.discovery import Toolchain
from wavecc.toolchain.sdk import Sdk

_OBJECTS_PER_COLLECTION = 200_000  # we make many objects, and hardly any garbage in cycles
_SAYING_WHAT_IS_MADE = (Kind.EARLY_PRODUCT, Kind.OTHER_PRODUCT, Kind.SIDES)


def wavecc() -> NoReturn:
    supervisor.supervise(lambda: main(WAVECC, sys.argv[1:], os.environ))


def wavecxx() -> NoReturn:
    supervisor.supervise(lambda: main(WAVECXX, sys.argv[1:], os.environ))


def clang() -> NoReturn:
    supervisor.supervise(lambda: main(AS_CLANG, sys.argv[1:], os.environ))


def main(mode: DriverMode, argv: Sequence[str], environ: Mapping[str, str]) -> int:
    gc.freeze()  # or a collection in a forked worker would touch, and so copy, all of this
    gc.set_threshold(_OBJECTS_PER_COLLECTION)
    gc.enable()
    has_colour = is_colour_terminal(environ)
    try:
        request = toolchain_choice.read_request(mode, argv, environ)
        has_colour = request.has_colour(environ)
        return 0 if _serve(request, environ) else 1
    except BrokenPipeError:
        raise
    except (WaveccError, OSError) as error:
        process.show(render(mode.program, error, has_colour))
        return 1


def _serve(request: Request, environ: Mapping[str, str]) -> bool:
    if request.has(*QUESTION_KINDS) or not request.arguments:
        from wavecc.driver import answers

        if answers.answer(request, environ):
            return True
        if request.has(Kind.VERSION):
            try:
                return _compile(request, environ)
            finally:
                answers.print_own_version()
    return _compile(request, environ)


def _compile(request: Request, environ: Mapping[str, str]) -> bool:
    settings = {**environ, **request.sdk_paths}
    if request.wants_sdk_compiler:
        return _build(request, discovery.require_headers(discovery.sdk_of(settings)), environ)
    choice, asked = toolchain_choice.for_platform(request.platform, settings), request
    request = _completed(asked, choice, environ)
    if option := toolchain_choice.need_of(request, choice):
        other = toolchain_choice.with_library(choice, settings, option, request.is_relocatable)
        if other is not choice:
            choice, request = other, _completed(asked, other, environ)
    shown = own_warnings.judge(choice.warnings if request.compiles_hip else (), request.flags)
    request = request._replace(warnings=(*shown, *request.warnings))
    if isinstance(chosen := choice.chosen, Toolchain):
        if request.compiles_hip and chosen.sdk:
            request = request.with_warnings(
                search_path.foreign_headers(request, chosen.sdk, environ)
            )
        if request.irregular_input:
            from wavecc.request import piped_inputs

            piped_inputs.spool(request)
    return _build(request, chosen, environ)


def _completed(asked: Request, choice: ToolchainChoice, environ: Mapping[str, str]) -> Request:
    if isinstance(choice.chosen, Sdk):
        return asked
    learn = partial(llvm_install.learn_processor, choice.chosen.llvm.clang)
    return parsing.completed(asked, environ, learn)


def _build(request: Request, chosen: Toolchain | Sdk, environ: Mapping[str, str]) -> bool:
    recorder, said, has_colour = Recorder(), list[str](), request.has_colour(environ)
    is_verbose = request.has(Kind.VERBOSE, Kind.DRY_RUN) and bool(request.inputs)

    def say(message: str | Notice) -> None:
        said.append(render(request.mode.program, message, has_colour))
        process.show(said[-1])

    def listen(event: Event) -> None:
        recorder.listen(event)
        if is_verbose and event.verdict is not Verdict.MEASURED:
            process.show(event.render(request.mode.program))
        if path := environ.get("WAVECC_JOURNAL"):
            files.append(path, f"{event.as_json()}\n".encode())

    _tell_of_request(request, listen, say)
    if isinstance(chosen, Sdk):
        from wavecc.build import whole_command
        from wavecc.planner import sdk_compiler

        return whole_command.run(sdk_compiler.plan(request, chosen, environ), listen, say)
    with core.opened(chosen.llvm, environ, request.jobs, listen) as work:
        if request.verbosity:
            from wavecc.driver import answers

            answers.print_verbosely(request, chosen, work.engine.scratch)
        with _remote_cache(work, say):
            ok = _plan_and_run(request, chosen, work, say)
        if not ok:
            _offer_cures(request, chosen, "".join(said), say)
        if request.inputs and not request.has(Kind.DRY_RUN) and (stores := work.engine.stores):
            # A link has its output's name in the record, and not those of its many objects.
            names = [x.path for x in request.inputs if x.is_hip or x.is_cuda or not request.links]
            products = [flag.name for flag in request.all(*_SAYING_WHAT_IS_MADE)]
            recorder.save(stores[0], names or [request.output or ""], (request.output, products))
        return ok


def _remote_cache(work: Work, say: Say) -> contextlib.AbstractContextManager[None]:
    if not work.engine.environ.get("WAVECC_REMOTE_CACHE"):
        return contextlib.nullcontext()
    from wavecc.driver import remote_cache

    return remote_cache.attached(work, say)


def _tell_of_request(request: Request, listen: Listener, say: Say) -> None:
    for message in request.warnings:
        say(Notice("warning", message))
    for entry in request.tuning.idle:
        cause = f"'{entry.match}' matches no kernel, as no target matches '{entry.target}'"
        listen(Event("", "", SETTINGS, Verdict.NOTED, {"text": f"{entry.place}: {cause}"}))


def _offer_cures(request: Request, toolchain: Toolchain, said: str, say: Say) -> None:
    from wavecc.driver import cures

    for note in cures.notes(request, toolchain.llvm, said):
        say(note)


def _plan_and_run(request: Request, toolchain: Toolchain, work: Work, say: Say) -> bool:
    plan = planner.plan(request, toolchain, work)
    for message in own_warnings.judge(plan.warnings, request.flags):
        say(Notice("warning", message))
    if isinstance(plan, Plan):
        if request.has(Kind.VERBOSE, Kind.DRY_RUN):
            say(plan.clang_banner)
        say(plan.clang_diagnostics)
        if request.has(Kind.DRY_RUN):
            from wavecc.build import dry_run

            say(dry_run.of(plan, work))
            return True
    return run.execute(plan, work, say)
