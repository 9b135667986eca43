"""The executables `wavecc` and `wavec++`."""

import gc
import os
import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from typing import NoReturn

from wavecc import own_warnings
from wavecc.build import executor, steps
from wavecc.build.journal import Event
from wavecc.driver import toolchain_choice
from wavecc.errors import Notice, WaveccError, render
from wavecc.passes import SETTINGS
from wavecc.plan import PlainClang, Plan
from wavecc.planner import planner
from wavecc.request import WAVECC, WAVECXX, DriverMode, Request, parsing, search_path
from wavecc.request.options import QUESTION_KINDS, Kind
from wavecc.system import files, process, supervisor
from wavecc.toolchain import discovery, llvm_install
from wavecc.toolchain.discovery import Toolchain
from wavecc.toolchain.sdk import Sdk


def wavecc() -> NoReturn:
    supervisor.supervise(lambda: main(WAVECC, sys.argv[1:], os.environ))


def wavecxx() -> NoReturn:
    supervisor.supervise(lambda: main(WAVECXX, sys.argv[1:], os.environ))


def main(mode: DriverMode, argv: Sequence[str], environ: Mapping[str, str]) -> int:
    gc.freeze()  # or a collection in a forked worker would touch, and so copy, all of this
    gc.enable()
    try:
        return 0 if _serve(parsing.read(mode, argv, environ), environ) else 1
    except BrokenPipeError:
        raise
    except (WaveccError, OSError) as error:
        process.show(render(mode.program, error))
        return 1


def _serve(asked: Request, environ: Mapping[str, str]) -> bool:
    if asked.has(*QUESTION_KINDS) or not asked.arguments:
        from wavecc.driver import answers

        if answers.answer(asked, environ):
            return True
    settings = {**environ, **asked.sdk_paths}
    chosen: Toolchain | Sdk
    if asked.wants_sdk_compiler:
        chosen = discovery.require_headers(discovery.sdk_of(settings))
    else:
        choice = toolchain_choice.for_platform(asked.platform, settings)
        shown = own_warnings.judge(choice.warnings if asked.compiles_hip else (), asked.flags)
        chosen, asked = choice.chosen, asked._replace(warnings=(*shown, *asked.warnings))
    if isinstance(chosen, Toolchain):
        learn = partial(llvm_install.learn_processor, chosen.llvm.clang)
        asked = parsing.completed(asked, environ, learn)
        if asked.compiles_hip and chosen.sdk:
            asked = asked.with_warnings(search_path.foreign_headers(asked, chosen.sdk, environ))
        if asked.irregular_input:
            from wavecc.request import piped_inputs

            piped_inputs.spool(asked)
    return _build(asked, chosen, environ)


def _build(asked: Request, chosen: Toolchain | Sdk, environ: Mapping[str, str]) -> bool:
    program = asked.mode.program

    def say(message: str | Notice) -> None:
        process.show(render(program, message))

    def warn(messages: Iterable[str]) -> None:
        process.show("".join(render(program, Notice("warning", each)) for each in messages))

    warn(asked.warnings)

    def listen(event: Event) -> None:
        if asked.has(Kind.VERBOSE, Kind.DRY_RUN) and asked.inputs:
            process.show(event.render(program))

    _note_idle_entries(asked, listen)

    def before_link(argv: Sequence[str]) -> None:
        if asked.links and not asked.has(Kind.DRY_RUN):
            from wavecc.driver import link_size

            if asked.is_relocatable and asked.targets and not isinstance(plan, Plan):
                _check_targets(asked, argv)
            warn(own_warnings.judge(link_size.warnings(argv), asked.flags))

    with files.scratch_folder(environ) as scratch:
        plan = _plan(asked, chosen, environ, scratch)
        warn(own_warnings.judge(plan.warnings, asked.flags))
        if isinstance(plan, Plan):
            banner = plan.clang_banner if asked.has(Kind.VERBOSE, Kind.DRY_RUN) else ""
            process.show(banner + plan.clang_diagnostics)
            if asked.has(Kind.DRY_RUN):
                process.show(steps.listing(plan))
                return True
        return executor.execute(plan, say, listen, before_link)


def _plan(
    asked: Request, chosen: Toolchain | Sdk, environ: Mapping[str, str], scratch: str
) -> Plan | PlainClang:
    if isinstance(chosen, Sdk):
        from wavecc.planner import sdk_compiler

        return sdk_compiler.plan(asked, chosen, environ)
    if asked.verbosity:
        from wavecc.driver import answers

        answers.print_verbosely(asked, chosen, scratch)
    return planner.plan(asked, chosen, environ, scratch)


def _check_targets(asked: Request, argv: Sequence[str]) -> None:
    from wavecc.binary import relocatable
    from wavecc.clang_driver import link_inputs

    if asked.passthrough or asked.unlisted_processor:
        return
    relocatable.check_targets([*relocatable.objects_in(link_inputs.of(argv))], asked.targets)


def _note_idle_entries(asked: Request, listen: Callable[[Event], None]) -> None:
    for entry in asked.tuning.idle:
        cause = f"'{entry.match}' matches no kernel, as no target matches '{entry.target}'"
        listen(Event("", "", SETTINGS, f"{entry.place}: {cause}"))
