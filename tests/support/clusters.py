"""A stock Dask scheduler and workers on loopback, whose jobs a test can count and disturb."""

import contextlib
import json
import os
import signal
import subprocess
from pathlib import Path

from harness import BIN, Workspace, wait_until

# Each job's process logs itself, and then does what the file `fault` says, for as long as it does.
_SITE = """import os, signal, sys, time
FOLDER = os.path.dirname(__file__)
def fault():
    with open(FOLDER + "/fault") as file:
        return file.read()
def disturb(event, _):
    if event == "os.chdir":  # the last thing ahead of compiling
        with open(FOLDER + "/jobs", "a") as log:
            print(os.getpid(), os.getppid(), file=log)
        if fault() == "crash":
            os.kill(os.getpid(), signal.SIGSEGV)
        while fault() == "spin":
            time.sleep(0.001)
if any(x.endswith("job_process") for x in sys.orig_argv):
    sys.addaudithook(disturb)
"""
_LOOPBACK = ("--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0")


class Cluster:
    def __init__(self, folder, *flags, port=0, **variables):
        folder.mkdir()
        self.folder, self.workers = folder, []
        self._place = Workspace(folder, folder / "cache")
        paths = filter(None, (str(folder), self._place.environ.get("PYTHONPATH")))
        self._environ = {**self._place.environ, "PYTHONPATH": ":".join(paths), **variables}
        (folder / "sitecustomize.py").write_text(_SITE)
        self.reset()
        self._file = ("--scheduler-file", folder / "scheduler.json")
        self.scheduler = self._start("scheduler", "--port", port, *flags)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for each in (*self.workers, self.scheduler):
            each.kill()
            each.wait()

    @property
    def address(self):
        def written():
            with contextlib.suppress(OSError, ValueError):
                return json.loads(self._file[1].read_text())["address"]

        return wait_until(written)

    @property
    def variables(self):
        """For a compile that sends every job."""
        return {"WAVECC_CLUSTER": self.address, "WAVECC_CLUSTER_MIN_SIZE": 0}

    def add_workers(self, *variables):
        """One for each set of variables."""
        for each in variables:
            flags = ("--no-nanny", "--nthreads", 1, "--name", len(self.workers))
            self.workers.append(self._start("worker", *flags, **each))
        log = self.folder / "log"
        wait_until(lambda: log.read_text().count("Registered to") >= len(self.workers))
        return self

    def reset(self):
        (self.folder / "jobs").write_text("")
        self.set_fault("")

    def set_fault(self, name):
        (self.folder / "next").write_text(name)
        (self.folder / "next").rename(self.folder / "fault")

    def jobs(self):
        """The process of each that has begun, and that of its worker."""
        lines = (self.folder / "jobs").read_text().splitlines()
        return [tuple(map(int, each.split())) for each in lines]

    def _start(self, *argv, **variables):
        with open(self.folder / "log", "ab") as log:
            return subprocess.Popen(
                [*map(str, (BIN / "dask", *argv, *_LOOPBACK, *self._file))],
                env={k: str(v) for k, v in (self._environ | variables).items()},
                cwd=self._place.folder,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
            )


def is_running(pid):
    with contextlib.suppress(OSError):
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] != "Z"
    return False


@contextlib.contextmanager
def stopped(pid):
    os.kill(pid, signal.SIGSTOP)
    try:
        yield
    finally:
        os.kill(pid, signal.SIGCONT)
