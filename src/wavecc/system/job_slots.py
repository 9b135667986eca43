"""Asking whether one more job may run: of make's jobserver, or of the other compilers."""

import contextlib
import fcntl
import os
import re
import signal
import stat
from collections.abc import Iterator, Mapping

from wavecc.system import cleanup, cpus
from wavecc.system.process import ENDING_SIGNALS

_AUTHORITY = re.compile(r"--jobserver-(?:auth|fds)=(?:fifo:((?:\\.|\S)+)|(-?\d+),(-?\d+))")


class JobSlots:
    """These have no limit. The first job always runs, as the build has started us for it."""

    def grant(self, jobs: int) -> bool:
        """Tries to hold enough for so many jobs."""
        return True

    def keep(self, jobs: int) -> None:
        """Gives back what so many do not need."""


def jobserver_of(environ: Mapping[str, str]) -> str | None:
    """make names its pipe to every command, but leaves it open only for some."""
    if not (named := _AUTHORITY.findall(environ.get("MAKEFLAGS", "").partition(" -- ")[0])):
        return None
    fifo, *descriptors = named[-1]
    ends = [re.sub(r"\\(.)", r"\1", fifo)] if fifo else [f"/proc/self/fd/{x}" for x in descriptors]
    with contextlib.suppress(OSError):
        first, last = os.stat(ends[0]), os.stat(ends[-1])
        return ends[0] if stat.S_ISFIFO(first.st_mode) and os.path.samestat(first, last) else None
    return None


def opened(
    environ: Mapping[str, str], shares_cpus: bool, cleanups: contextlib.ExitStack
) -> JobSlots:
    """Without a jobserver, it may share the CPUs with the other compilers that this user runs."""
    jobserver = jobserver_of(environ)
    if not jobserver and not shares_cpus:
        return JobSlots()
    flags = os.O_RDWR | os.O_NONBLOCK  # a pipe is opened anew, so that only our reads do not wait
    if not jobserver:
        flags |= os.O_CREAT | os.O_NOFOLLOW
    try:
        file = os.open(jobserver or f"/dev/shm/wavecc-cpus-{os.getuid()}", flags, 0o600)
    except OSError:
        return JobSlots()
    slots = _Jobserver(file, jobserver) if jobserver else _Cpus(file)
    cleanups.callback(os.close, file)
    cleanups.callback(slots.keep, 0)
    return slots


class _Jobserver(JobSlots):
    def __init__(self, pipe: int, path: str) -> None:
        self._pipe, self._path = pipe, path
        self._tokens: list[bytes] = []

    def grant(self, jobs: int) -> bool:
        if len(self._tokens) + 1 < jobs:
            with _undisturbed(), contextlib.suppress(OSError):
                self._tokens += filter(None, [os.read(self._pipe, 1)])
                cleanup.hold_tokens(self._path, b"".join(self._tokens))
        return len(self._tokens) + 1 >= jobs

    def keep(self, jobs: int) -> None:
        while self._tokens and len(self._tokens) >= jobs:
            with _undisturbed(), contextlib.suppress(OSError):
                token = self._tokens.pop()
                cleanup.hold_tokens(self._path, b"".join(self._tokens))
                os.write(self._pipe, token)


class _Cpus(JobSlots):
    """Each job locks the byte of one CPU in an empty file. The kernel frees it however we end."""

    def __init__(self, file: int) -> None:
        self._file = file
        self._cpus = cpus.slots()
        self._held: list[int] = []

    def grant(self, jobs: int) -> bool:
        for cpu in self._cpus:
            if len(self._held) < jobs and cpu not in self._held:
                with contextlib.suppress(OSError):
                    fcntl.lockf(self._file, fcntl.LOCK_EX | fcntl.LOCK_NB, 1, cpu)
                    self._held.append(cpu)
        return jobs <= max(len(self._held), 1)

    def keep(self, jobs: int) -> None:
        while len(self._held) > jobs:
            fcntl.lockf(self._file, fcntl.LOCK_UN, 1, self._held.pop())


@contextlib.contextmanager
def _undisturbed() -> Iterator[None]:
    """A token must not be lost between the pipe and our list."""
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, ENDING_SIGNALS)
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)
