"""Running a plan: its files for the GPU, and then its other commands."""

import os

from wavecc.build import Say, tools
from wavecc.build.file import FileBuild
from wavecc.engine.core import Work
from wavecc.errors import Notice, WaveccError
from wavecc.plan import COMPILE, DRIVER_ONLY, LINKER, Command, GpuCompile, PlainClang, Plan, Tool
from wavecc.system import cleanup, files, supervisor


def execute(plan: Plan | PlainClang, work: Work, say: Say) -> bool:
    """Returns whether all jobs succeeded.

    As with clang, an earlier output is removed only if the very job that writes it fails.
    """
    library = plan.host_link.library if plan.host_link else None
    if isinstance(plan, Plan):
        linked = [cleanup.add_output(x.output) for x in plan.commands if x.name == LINKER]
        try:
            with work.engine.pool as pool:
                ok = pool.complete(_run(plan, work, say))
        except BaseException:
            supervisor.abandon(linked)
            raise
    else:
        from wavecc.build import whole_command

        if library:
            work.engine.pool.complete(_compile_library(library, work))
        ok = whole_command.run(plan, work.listener, say)
    return ok


def connect(work: Work) -> None:
    """Lets the engine use the cluster, if one is named."""
    if work.engine.environ.get("WAVECC_CLUSTER"):
        from wavecc.cluster import dispatcher, setting

        if cluster := setting.of(work.engine.environ):
            work.engine.cluster = dispatcher.Dispatcher(cluster)


async def _run(plan: Plan, work: Work, say: Say) -> bool:
    connect(work)
    if plan.database_entry:
        await _write_database_entry(plan.database_entry, work)
    failed = await _run_compiles(plan, work, say)
    for command in plan.commands:
        if not failed.isdisjoint(command.argv) or not await _run_command(plan, command, work, say):
            failed.add(command.output)
    return not failed


async def _write_database_entry(command: Command, work: Work) -> None:
    if not (done := await work.run(command.name, command.argv)).ok:
        raise done.error(command.name)
    text = files.read(command.staged).replace(f', "{DRIVER_ONLY}"'.encode(), b"")
    files.publish(command.output, text)


async def _run_compiles(plan: Plan, work: Work, say: Say) -> set[str]:
    """Returns the outputs that could not be made."""
    for file in plan.compiles:
        for path in (file.output, *file.device_outputs.values()):
            files.require_writable(path)
    failed: set[str] = set()
    held: list[list[str | Notice]] = [[] for _ in plan.compiles]  # shown in the order of the files
    tasks = [
        work.engine.pool.spawn(_compile(plan, file, work, messages.append))
        for file, messages in zip(plan.compiles, held, strict=True)
    ]
    for file, task, messages in zip(plan.compiles, tasks, held, strict=True):
        if not await task.result():
            if not failed:  # clang starts on no other file for a GPU once one has failed
                _clean_up_after(file)
            failed.add(file.output)
        for message in messages:
            say(message)
    return failed


async def _compile(plan: Plan, file: GpuCompile, work: Work, say: Say) -> bool:
    try:
        return await FileBuild(plan, file, work._replace(source=file.source), say).run()
    except WaveccError:
        _clean_up_after(file)
        raise


def _clean_up_after(file: GpuCompile) -> None:
    """The host's job writes the object, and clang reaches that job once the bundle is made."""
    for path in file.device_outputs.values():
        files.discard_output(path)
    bundle = file.bundle
    if file.host and (not bundle or (not bundle.holds_host and os.path.exists(bundle.path))):
        files.discard_output(file.output)


async def _compile_library(library: Tool, work: Work) -> None:
    if not (done := await tools.run(library, work)).ok:
        raise WaveccError(f"cannot compile {library.name} ({done.describe()})", done.stderr)


async def _run_command(plan: Plan, command: Command, work: Work, say: Say) -> bool:
    argv: tuple[str, ...] | None = command.argv
    if plan.host_link and command.name == LINKER:
        from wavecc.build import host_link

        host_link.check(plan.host_link, command.argv, say)
        if plan.host_link.library:
            await _compile_library(plan.host_link.library, work)
    work = work._replace(source=command.output)
    if plan.device_link and command.name == LINKER:
        from wavecc.build import device_link  # it reads objects, with heavy imports

        argv = await device_link.run(plan, plan.device_link, command.argv, work, say)
    if argv is None:
        return False
    done = await work.run(command.name, argv)
    say(done.stderr)
    if done.crashed or (not done.ok and command.name != COMPILE):  # cc1 speaks for itself
        say(Notice("error", f"{command.name} command failed ({done.describe()})"))
    if not done.ok:
        files.discard_output(command.output)
    elif command.staged != command.output:
        files.require_writable(command.output)
        files.publish(command.output, files.read(command.staged))
    return done.ok
