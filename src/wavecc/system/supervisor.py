"""Running a command so that it cleans up after itself, however it is ended."""

import contextlib
import os
import signal
import sys
import time
from collections.abc import Callable, Sequence
from typing import NoReturn

from wavecc.system import cleanup, files, prepare_streams
from wavecc.system.process import ENDING_SIGNALS, adopt_orphans, children, signal_when_parent_dies

_GRACE_SECONDS = 1.0  # for a program to remove its temporary files
_POLL_SECONDS = 0.005

_before_fork: list[float] = []  # the CPU time so far, as a fork's own starts at zero


class _Ended(BaseException):
    """A signal has asked us to stop."""


def supervise(body: Callable[[], int]) -> NoReturn:
    """Run `body` in a fork, and end as it ends.

    A SIGKILL of this process reaches the fork as a SIGTERM, so `finally` blocks run even then.
    If the fork is killed, this process cleans up for it.
    """
    prepare_streams()
    handled = [number for number in ENDING_SIGNALS if signal.getsignal(number) != signal.SIG_IGN]
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)  # if it is ignored, nobody can wait for a child
    signal.pthread_sigmask(signal.SIG_BLOCK, handled)
    parent = os.getpid()
    cleanup.begin()
    adopt_orphans()
    _before_fork.append(time.process_time())
    worker = os.fork()
    if worker == 0:
        _end_with(_work(body, parent, handled))

    def forward(number: int, _: object) -> None:
        with contextlib.suppress(ProcessLookupError):
            os.kill(worker, number)

    for number in handled:
        signal.signal(number, forward)
    signal.pthread_sigmask(signal.SIG_UNBLOCK, handled)
    status = os.waitstatus_to_exitcode(os.waitpid(worker, 0)[1])
    signal.pthread_sigmask(signal.SIG_BLOCK, handled)
    if status < 0 and -status not in (*handled, signal.SIGPIPE):
        end_descendants()
        _clean_up(cleanup.read())
    _end_with(status)


def cpu_seconds() -> float:
    """Returns what the command has taken since it began, without the processes that it started."""
    return sum(_before_fork) + time.process_time()


def end_descendants() -> None:
    """End all that we started, and all that it started."""
    deadline = time.monotonic() + _GRACE_SECONDS
    with contextlib.suppress(ChildProcessError):  # which is how waitpid says that none is left
        while True:
            if os.waitpid(-1, os.WNOHANG)[0] == 0:
                patient = time.monotonic() < deadline
                for child in children(os.getpid()):
                    os.kill(child, signal.SIGTERM if patient else signal.SIGKILL)
                time.sleep(_POLL_SECONDS)


def abandon(outputs: Sequence[cleanup.PendingOutput]) -> None:
    """Removes the outputs that a program had begun to write when we were cut short."""
    if outputs:
        end_descendants()  # or they could write an output after we have removed it
    for output in outputs:
        files.discard_if_begun(output)


def _clean_up(left: cleanup.CleanupList) -> None:
    for pipe, tokens in left.tokens.items():
        with contextlib.suppress(OSError):
            os.write(os.open(pipe, os.O_RDWR | os.O_NONBLOCK), tokens)
    for path in left.files:
        files.discard(path)
    for output in left.outputs:
        files.discard_if_begun(output)
    for path in left.folders:
        files.remove_tree(path)


def _work(body: Callable[[], int], parent: int, handled: list[signal.Signals]) -> int:
    def unwind(number: int, _: object) -> None:
        for later in handled:
            signal.signal(later, lambda *_: None)  # a second one must not cut the clean-up short
        raise _Ended(number)

    for number in handled:
        signal.signal(number, unwind)
    adopt_orphans()
    try:
        try:
            if not signal_when_parent_dies(signal.SIGTERM, parent):
                return 1
            signal.pthread_sigmask(signal.SIG_UNBLOCK, handled)
            status = body()
            sys.stdout.flush()
        finally:
            signal.pthread_sigmask(signal.SIG_BLOCK, handled)
    except _Ended as ended:
        end_descendants()
        for folder in cleanup.read().folders:  # the signal may have cut a `finally` short
            files.remove_tree(folder)
        return -int(ended.args[0])
    except BrokenPipeError:
        return -signal.SIGPIPE
    except Exception:
        sys.__excepthook__(*sys.exc_info())
        return 1
    return status


def _end_with(status: int) -> NoReturn:
    """Exit, or die of the signal that a negative status names, as make and shells expect."""
    if status < 0:
        with contextlib.suppress(OSError):  # SIGKILL has no handler to reset
            signal.signal(-status, signal.SIG_DFL)
        signal.pthread_sigmask(signal.SIG_UNBLOCK, [-status])
        os.kill(os.getpid(), -status)
    # Python's own shutdown costs time, and py-rattler's threads can crash it.
    os._exit(status)
