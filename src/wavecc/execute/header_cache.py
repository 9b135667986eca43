"""The cache of precompiled headers. No state that it can get into fails a build."""

import contextlib
import fcntl
import os
import re
import time
from collections.abc import Awaitable, Callable, Mapping, Sequence
from typing import NamedTuple

from wavecc.errors import Declined, WaveccError
from wavecc.execute import files, header_record
from wavecc.execute.header_record import Record
from wavecc.execute.pool import Pool
from wavecc.execute.process import Exit
from wavecc.frontend import depfile
from wavecc.frontend.base_header import BaseHeader, find_shadow
from wavecc.toolchain import folders

DEFAULT_SIZE = "5G"
_PATIENCE_SECONDS = 30  # for another compiler that is building the header we need
_POLL_SECONDS = 0.05

Runner = Callable[[Sequence[str]], Awaitable[Exit]]


class Entry(NamedTuple):
    folder: str

    @property
    def header(self) -> str:
        return f"{self.folder}/base.pch"

    @property
    def stub(self) -> str:
        return f"{self.folder}/stub.hip"

    @property
    def record(self) -> str:
        return f"{self.folder}/record.json"

    @property
    def inputs(self) -> str:
        return f"{self.folder}/inputs.d"

    @property
    def partial(self) -> str:
        return f"{self.folder}/partial.pch"


class HeaderCache(NamedTuple):
    root: str
    size_limit: int
    builds_at_once: bool = True  # else a header is built when it is asked for a second time

    def entry(self, header: BaseHeader) -> Entry:
        return Entry(os.path.join(self.root, "headers", header.key))

    def build_command(self, header: BaseHeader) -> tuple[str, ...]:
        entry = self.entry(header)
        return header.build_job(entry.stub, entry.partial, entry.inputs).argv

    async def obtain(self, header: BaseHeader, pool: Pool, run: Runner) -> Entry | Declined:
        """The header, which `run` builds first if nobody has."""
        entry = self.entry(header)
        try:
            record = _current(entry) or await self._build_or_await(header, pool, run)
        except (OSError, WaveccError) as error:
            return Declined(f"the cache cannot be written: {error}")
        if isinstance(record, Declined):
            return record
        if record.problem:
            return Declined(record.problem)
        if shadow := find_shadow(header.project_folders, record.names):
            return Declined(f"{shadow} takes the place of a precompiled header")
        with contextlib.suppress(OSError):
            os.utime(entry.folder)  # the least recently used go first
        return entry

    async def _build_or_await(
        self, header: BaseHeader, pool: Pool, run: Runner
    ) -> Record | Declined:
        entry = self.entry(header)
        os.makedirs(self.root, 0o700, exist_ok=True)
        os.makedirs(os.path.dirname(entry.folder), exist_ok=True)
        with contextlib.suppress(FileExistsError):
            os.mkdir(entry.folder)
            if not self.builds_at_once:
                return Declined("it is built when a second compile asks for it")
        with open(f"{entry.folder}/lock", "wb") as lock:
            for _ in range(int(_PATIENCE_SECONDS / _POLL_SECONDS)):
                await pool.free_slot()  # take the lock only when we can make use of it
                if _try_lock(lock.fileno()):
                    try:
                        return _current(entry) or await self._build(header, run)
                    finally:
                        fcntl.flock(lock, fcntl.LOCK_UN)  # forked workers share the open file
                await pool.sleep(_POLL_SECONDS)
        return Declined("another compiler is taking too long to build it")

    async def _build(self, header: BaseHeader, run: Runner) -> Record | Declined:
        entry = self.entry(header)
        files.discard(entry.record)
        if not os.path.isfile(entry.stub) or files.read(entry.stub) != header.text.encode():
            files.publish(entry.stub, header.text.encode())  # a new date would void headers in use
        started = time.time_ns()
        try:
            done = await run(self.build_command(header))
            if not done.ok:
                return Declined(f"building it failed ({done.describe()})")
            os.replace(entry.partial, entry.header)
        finally:
            files.discard(entry.partial)
        record = _describe(header, entry, has_warnings=bool(done.stderr))
        if started <= record.last_change(except_under=entry.folder) <= time.time_ns():
            return Declined("a system header changed while it was being built")
        files.publish(entry.record, record.encode())
        self._prune(keep=entry)
        return record

    def _prune(self, keep: Entry) -> None:
        usage = []
        for found in os.scandir(os.path.dirname(keep.folder)):
            with contextlib.suppress(OSError):  # another compiler may be pruning too
                size = sum(file.stat().st_size for file in (found, *os.scandir(found)))
                usage.append((found.stat().st_mtime, size, found.path))
        total = 0
        for _, size, folder in sorted(usage, reverse=True):
            total += size
            if total > self.size_limit and folder != keep.folder:
                files.remove_tree(folder)


def from_environment(environ: Mapping[str, str]) -> HeaderCache | Declined:
    switch = environ.get("WAVECC_CACHE", "").strip().lower()
    if switch in ("off", "0", "no", "false"):
        return Declined("WAVECC_CACHE is off")
    if switch not in ("", "on", "1", "yes", "true"):
        raise WaveccError(f"WAVECC_CACHE must be 'on' or 'off', not '{environ['WAVECC_CACHE']}'")
    size = _bytes(environ.get("WAVECC_CACHE_SIZE") or DEFAULT_SIZE)
    return HeaderCache(folders.cache(environ), size) if size else Declined("the cache's size is 0")


def _bytes(text: str) -> int:
    size = re.fullmatch(r"\s*(\d+(?:\.\d+)?)\s*(?:([kmgt])i?)?b?\s*", text.lower())
    if not size:
        raise WaveccError(f"WAVECC_CACHE_SIZE must be a size such as 500M or 5G, not '{text}'")
    return int(float(size[1]) * 1024 ** " kmgt".index(size[2] or " "))


def _current(entry: Entry) -> Record | None:
    record = header_record.load(entry.record)
    return record if record and record.is_current() else None


def _describe(header: BaseHeader, entry: Entry, has_warnings: bool) -> Record:
    listed = depfile.prerequisites(os.fsdecode(files.read(entry.inputs)))
    headers = [depfile.unescape(word) for word in listed[1:]]  # the first is the stub
    # Those warnings would be shown for the file that built it, and never again.
    problem = "its headers draw warnings under these flags" if has_warnings else ""
    others = (header.job.clang, entry.header, entry.stub)
    return header_record.make(headers, header.system_folders, others, problem)


def _try_lock(file: int) -> bool:
    try:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True
