"""Child processes, which never outlive this one."""

import contextlib
import ctypes
import errno
import os
import pickle
import re
import signal
import sys
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import NamedTuple, NoReturn

from wavecc import system
from wavecc.errors import WaveccError

ENDING_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
_PR_SET_PDEATHSIG = 1
_PR_SET_CHILD_SUBREAPER = 36
_INTERNAL_ERROR = 70  # what clang exits with after a fatal error in LLVM
_SHORTAGE = re.compile(r"No space left|out of memory|Cannot allocate memory|Killed")
# The loader has made the same complaint about the user's LD_PRELOAD when it started us.
_LOADER_LINE = re.compile(r"^ERROR: ld\.so: .*\n", re.MULTILINE)
_BUILD_TOOLS = ("make", "gmake", "ninja", "ninja-build", "samu", "cmake", "meson", "scons")
_prctl = ctypes.CDLL(None).prctl


class Exit(NamedTuple):
    status: int  # negative for a signal
    stderr: str
    cpu_seconds: float
    result: bytes  # what a worker's function returned, pickled
    wall_seconds: float = 0

    @property
    def ok(self) -> bool:
        return self.status == 0

    @property
    def crashed(self) -> bool:
        return self.status < 0 or self.status == _INTERNAL_ERROR

    @property
    def was_killed(self) -> bool:
        return -self.status in (signal.SIGKILL, *ENDING_SIGNALS)

    @property
    def failed_by_chance(self) -> bool:
        """The next run may well succeed. A job that quotes the user's source can fake this."""
        return self.was_killed or (not self.ok and bool(_SHORTAGE.search(self.stderr)))

    def error(self, what: str) -> WaveccError:
        said = (line for line in self.stderr.splitlines() if "error: " in line)
        return WaveccError(f"{what} failed ({self.describe()})", *said)

    def describe(self) -> str:
        if self.status < 0:
            return f"signal {-self.status}, {signal.strsignal(-self.status)}"
        return f"exit status {self.status}"


class Child:
    """A fork that runs `body`. The pipe `lifeline` reaches its end when the child is done.

    Its stderr is a file in memory: clang writes a few bytes at a time, and a pipe would wake us
    for each. With `shares_stderr` it is ours, so that the child can tell if that is a terminal.
    """

    def __init__(self, body: Callable[[], object], shares_stderr: bool = False) -> None:
        self._result, self._stderr = map(system.memory_file, ("result", "stderr"))
        self.lifeline, held = os.pipe()
        os.set_inheritable(held, True)
        parent, self._started_at = os.getpid(), time.monotonic()
        # Until the child has dropped our handlers, a signal would make it run our clean-up.
        mask = signal.pthread_sigmask(signal.SIG_BLOCK, ENDING_SIGNALS)
        try:
            self.pid = os.fork()
            if self.pid == 0:
                _run_in_child(body, parent, 2 if shares_stderr else self._stderr, self._result)
        finally:
            os.close(held)
            signal.pthread_sigmask(signal.SIG_SETMASK, mask)

    def kill(self) -> None:
        with contextlib.suppress(ProcessLookupError, ChildProcessError):
            os.kill(self.pid, signal.SIGKILL)
            self.wait()

    def wait(self) -> Exit:
        _, status, usage = os.wait4(self.pid, 0)
        os.close(self.lifeline)
        stderr, result = os.fsdecode(_drain(self._stderr)), _drain(self._result)
        cpu = usage.ru_utime + usage.ru_stime
        code, seconds = os.waitstatus_to_exitcode(status), time.monotonic() - self._started_at
        return Exit(code, _LOADER_LINE.sub("", stderr), cpu, result, seconds)


def run(argv: Sequence[str], variables: Mapping[str, str], shares_stderr: bool = False) -> Exit:
    """Run one program to its end, with `variables` added to its environment."""
    child = Child(lambda: become(argv, variables), shares_stderr)
    try:
        return child.wait()
    except BaseException:
        child.kill()
        raise


def become(argv: Sequence[str], variables: Mapping[str, str]) -> NoReturn:
    """Replace this process with a program."""
    os.environ.update(variables)
    for ignored_by_python in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(ignored_by_python, signal.SIG_DFL)
    try:
        os.execvp(argv[0], list(argv))
    except OSError as error:
        if error.errno != errno.E2BIG:
            raise OSError(error.errno, error.strerror, argv[0]) from None
    # Too long for the kernel. A response file in memory needs nobody to clean it up.
    words = system.memory_file("arguments", is_inherited=True)
    quoted = (re.sub(r'(["\\])', r"\\\1", word) for word in argv[1:])
    with open(words, "wb", closefd=False) as file:
        file.write(os.fsencode("".join(f'"{word}"\n' for word in quoted)))
    os.execvp(argv[0], [argv[0], f"@/proc/self/fd/{words}"])


def show(text: str) -> None:
    """Write to stderr, keeping any bytes of a child's output that are not UTF-8."""
    sys.stderr.flush()
    sys.stderr.buffer.write(os.fsencode(text))
    sys.stderr.buffer.flush()


def signal_when_parent_dies(number: int, parent: int) -> bool:
    """Returns False if `parent` is dead already."""
    _prctl(_PR_SET_PDEATHSIG, ctypes.c_ulong(number))
    return os.getppid() == parent


def limit_cpu(seconds: int | None) -> None:
    """This process gets SIGXCPU after so much CPU time, and leaves no core file however it ends."""
    import resource  # off the compile path

    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    hard = resource.getrlimit(resource.RLIMIT_CPU)[1]
    if seconds and (hard < 0 or seconds < hard):
        resource.setrlimit(resource.RLIMIT_CPU, (seconds, hard))


def adopt_orphans() -> None:
    """Have the children of a child that dies become ours, so that we can end them too."""
    _prctl(_PR_SET_CHILD_SUBREAPER, ctypes.c_ulong(1))


def is_awake(pid: int) -> bool:
    """Returns whether a process exists and has not been stopped."""
    return _statistics(pid)[:1] not in ([], [b"T"], [b"t"], [b"Z"])


def head_start_of(pid: int) -> float:
    """Returns how many seconds before this process another one began."""
    theirs, ours = (sum(map(int, _statistics(x)[19:20])) for x in (pid, os.getpid()))
    return (ours - theirs) / os.sysconf("SC_CLK_TCK")


def outermost_builder() -> str:
    """Returns what tells the run of make or its like that has started us from all others.

    One outside our own session does not count, as it may have started a whole terminal or editor.
    """
    found, pid, session = "", os.getppid(), os.getsid(0)
    with contextlib.suppress(OSError):
        while pid:
            file = os.open(f"/proc/{pid}/stat", os.O_RDONLY)
            start, _, rest = os.read(file, 1024).rpartition(b")")
            os.close(file)
            fields = rest.split(maxsplit=20)
            if int(fields[3]) != session:
                break
            if os.fsdecode(start.partition(b"(")[2]) in _BUILD_TOOLS:
                found = f"{os.uname().nodename} {pid} {int(fields[19])}"
            pid = int(fields[1])
    return found


def children(parent: int) -> Iterator[int]:
    for pid in map(int, filter(str.isdecimal, os.listdir("/proc"))):
        if _statistics(pid)[1:2] == [b"%d" % parent]:
            yield pid


def cpu_ticks(pid: int) -> int:
    return sum(map(int, _statistics(pid)[11:13]))


def cpu_ticks_of_children(parent: int) -> int:
    """Returns the CPU time of those that are running, at any depth, and of those that ended."""
    running = (cpu_ticks(child) + cpu_ticks_of_children(child) for child in children(parent))
    return sum(running) + sum(map(int, _statistics(parent)[13:15]))


def _statistics(pid: int) -> list[bytes]:
    """Returns the fields of its `stat` file from the state on, or none if it is gone."""
    try:
        with open(f"/proc/{pid}/stat", "rb") as file:
            return file.read().rpartition(b")")[2].split()
    except OSError:
        return []


def _drain(descriptor: int) -> bytes:
    with open(descriptor, "rb") as file:
        file.seek(0)
        return file.read()


def _run_in_child(body: Callable[[], object], parent: int, stderr: int, result: int) -> NoReturn:
    status = _INTERNAL_ERROR
    try:
        if signal_when_parent_dies(signal.SIGKILL, parent):
            for number in ENDING_SIGNALS:
                if signal.getsignal(number) != signal.SIG_IGN:
                    signal.signal(number, signal.SIG_DFL)
            signal.pthread_sigmask(signal.SIG_UNBLOCK, ENDING_SIGNALS)
            os.dup2(stderr, 2)
            os.write(result, pickle.dumps(body()))
            status = 0
    except OSError as error:
        what = f"cannot run {error.filename}: " if error.filename else ""
        os.write(2, os.fsencode(f"error: {what}{error.strerror or error}\n"))
        status = 127
    except BaseException:
        sys.__excepthook__(*sys.exc_info())
    finally:
        os._exit(status)
