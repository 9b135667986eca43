"""Running a whole command by clang's own driver."""

import itertools
import os
import signal
from collections.abc import Mapping

from wavecc.build import Say, host_link
from wavecc.engine.journal import PLAIN_CLANG, Event, Listener, Verdict
from wavecc.errors import Notice
from wavecc.plan import PlainClang
from wavecc.system import cleanup, files, process, supervisor


def run(plan: PlainClang, listener: Listener, say: Say) -> bool:
    listener(Event("", "", PLAIN_CLANG, Verdict.FELL_BACK, {"why": plan.why}, plan.argv))
    if plan.host_link:
        host_link.check(plan.host_link, plan.argv, say)
    folder = files.new_folder(plan.temporary_root, "wavecc-")
    outputs = [cleanup.add_output(plan.output)] if plan.output else []
    try:
        done = _run_jobs(plan, {**plan.variables, "TMPDIR": folder})
    except BaseException:
        supervisor.abandon(outputs)
        files.remove_tree(folder)
        raise
    if done.status < 0:
        supervisor.abandon(outputs)
    if not any(name.endswith(".sh") for name in os.listdir(folder)):  # clang's crash reproducer
        files.remove_tree(folder)
    if done.ok and plan.epilogue:
        files.append(plan.output or "-", plan.epilogue)
    if done.status < 0 and done.status != -signal.SIGPIPE:
        say(Notice("error", f"clang failed ({done.describe()})"))
    return done.ok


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


def _writes(argv: tuple[str, ...], path: str) -> bool:
    return f"-output={path}" in argv or ("-o", path) in itertools.pairwise(argv)
