"""Running a plan."""

import itertools
import os
import signal
from collections.abc import Callable, Mapping, Sequence

from wavecc.build import simulator_library
from wavecc.build.gpu_file import GpuFile, Say
from wavecc.build.journal import PLAIN_CLANG, Event, Journal
from wavecc.cache import ledger
from wavecc.errors import Declined, Notice, WaveccError
from wavecc.plan import COMPILE, LINKER, Command, GpuCompile, PlainClang, Plan
from wavecc.system import cleanup, files, process, slots, supervisor
from wavecc.system.pool import Pool

BeforeLink = Callable[[Sequence[str]], None]


def execute(
    plan: Plan | PlainClang,
    say: Say,
    listener: Callable[[Event], None],
    before_link: BeforeLink = lambda _: None,
) -> bool:
    """True if all jobs succeeded.

    As with clang, an earlier output is removed only if the very job that writes it fails.
    """

    def prepare_link(argv: Sequence[str]) -> None:
        before_link(argv)
        if plan.library and "-###" not in argv:
            outcome = simulator_library.provide(plan.library, plan.cache)
            listener(Event("", "", "the simulator's library", outcome))

    try:
        if isinstance(plan, PlainClang):
            listener(Event("", "", PLAIN_CLANG, plan.reason, plan.argv))
            prepare_link(plan.argv)
            ok = _run_plain_clang(plan, say)
        else:
            ok = _run_plan(plan, say, listener, prepare_link)
    finally:
        if not isinstance(plan.cache, Declined):
            ledger.settle(plan.cache.store)
    if not ok and plan.library and os.path.exists(plan.library.output):
        say(Notice("note", "if a hip* function is undefined here, the simulator cannot run it"))
    return ok


def _run_plan(
    plan: Plan, say: Say, listener: Callable[[Event], None], before_link: BeforeLink
) -> bool:
    linked = [cleanup.add_output(job.output) for job in plan.commands if job.name == LINKER]
    try:
        with slots.lender(plan.parallelism) as lender, Pool(plan.parallelism.most, lender) as pool:
            journal = Journal(pool, listener, "", scratch=plan.scratch)
            if plan.cluster:
                from wavecc.cluster.dispatcher import Dispatcher

                journal = journal._replace(dispatcher=Dispatcher(plan.cluster, pool))
            failed = pool.complete(_run_compiles(plan, journal, say))
            for command in plan.commands:
                has_inputs = failed.isdisjoint(command.argv)
                if has_inputs and command.name == LINKER:
                    before_link(command.argv)
                if not (has_inputs and pool.complete(_run_command(plan, command, journal, say))):
                    failed.add(command.output)
            return not failed
    except BaseException:
        _abandon(linked)
        raise


def _run_plain_clang(plan: PlainClang, say: Say) -> bool:
    folder = files.new_folder(plan.temporary_root, "wavecc-")
    outputs = []
    if plan.output:
        outputs.append(cleanup.add_output(plan.output))
    try:
        done = _run_jobs(plan, {**plan.variables, "TMPDIR": folder})
    except BaseException:
        _abandon(outputs)
        files.remove_tree(folder)
        raise
    if done.status < 0:
        _abandon(outputs)
    if not any(name.endswith(".sh") for name in os.listdir(folder)):  # clang's crash reproducer
        files.remove_tree(folder)
    if done.ok and plan.epilogue:
        files.append(plan.output or "-", plan.epilogue)
    if done.status < 0 and done.status != -signal.SIGPIPE:
        say(Notice("error", f"clang failed ({done.describe()})"))
    return done.ok


def _abandon(outputs: Sequence[cleanup.Output]) -> None:
    if not outputs:
        return
    supervisor.end_descendants()  # or they could write the output after we have removed it
    for output in outputs:
        files.discard_if_begun(output)


def _run_jobs(plan: PlainClang, variables: Mapping[str, str]) -> process.Exit:
    process.show(plan.diagnostics)
    for argv in plan.jobs or [plan.argv]:
        if plan.jobs:
            os.lseek(0, 0, os.SEEK_SET)
        if not (done := process.run(argv, variables, shares_stderr=True)).ok:
            break
    if plan.jobs and plan.output and not done.ok and _writes(argv, plan.output):
        files.discard_output(plan.output)
    return done


def _writes(argv: Sequence[str], path: str) -> bool:
    return f"-output={path}" in argv or ("-o", path) in itertools.pairwise(argv)


async def _run_compiles(plan: Plan, journal: Journal, say: Say) -> set[str]:
    """Returns the outputs that could not be made."""
    for job in plan.compiles:
        files.require_writable(job.output)
    failed: set[str] = set()
    held: list[list[str | Notice]] = [[] for _ in plan.compiles]  # shown in the order of the files
    tasks = [
        journal.pool.spawn(_compile(plan, job, journal, messages.append))
        for job, messages in zip(plan.compiles, held, strict=True)
    ]
    for job, task, messages in zip(plan.compiles, tasks, held, strict=True):
        if not await task.result():
            if not failed:  # clang starts on no other file for a GPU once one has failed
                _clean_up_after(job)
            failed.add(job.output)
        for message in messages:
            say(message)
    return failed


async def _compile(plan: Plan, job: GpuCompile, journal: Journal, say: Say) -> bool:
    try:
        return await GpuFile(plan, job, journal._replace(source=job.source), say).compile()
    except WaveccError:
        _clean_up_after(job)
        raise


def _clean_up_after(job: GpuCompile) -> None:
    """The host's job writes the object, and clang reaches that job once the bundle is made."""
    for path in job.device_outputs:
        files.discard_output(path)
    if not job.is_relocatable and os.path.exists(job.bundle.path):
        files.discard_output(job.output)


async def _run_command(plan: Plan, command: Command, journal: Journal, say: Say) -> bool:
    argv: tuple[str, ...] | None = command.argv
    journal = journal._replace(source=command.output)
    if plan.device_link and command.name == LINKER:
        from wavecc.build import device_link  # it reads objects, with heavy imports

        argv = await device_link.run(plan, plan.device_link, command.argv, journal, say)
    if argv is None:
        return False
    done = await journal.run(command.name, argv)
    say(done.stderr)
    if done.crashed or (not done.ok and command.name != COMPILE):  # cc1 speaks for itself
        say(Notice("error", f"{command.name} command failed ({done.describe()})"))
    if not done.ok:
        files.discard_output(command.output)
    elif command.staged != command.output:
        files.require_writable(command.output)
        files.publish(command.output, files.read(command.staged))
    return done.ok
