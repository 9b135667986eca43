"""The cache of precompiled headers. No state that it can get into fails a build."""

import os
import re
from collections.abc import Awaitable, Callable, Mapping, Sequence
from typing import NamedTuple

from wavecc.cache import identity, notes, store
from wavecc.cache.manifest import Inspector, Manifest
from wavecc.cache.store import HEADERS, OTHERS, Store
from wavecc.errors import Declined, WaveccError
from wavecc.execute import files
from wavecc.execute.pool import Pool, until
from wavecc.execute.process import Exit
from wavecc.frontend import depfile, lookups
from wavecc.frontend.base_header import BaseHeader
from wavecc.frontend.cc1 import Cc1
from wavecc.toolchain.llvm_install import Llvm

_OWN_PATH = re.compile(rb"__builtin_(?:FILE|source_location)\b")
_USED_BY_HOST = re.compile(rb"^@llvm\.compiler\.used = .* @(?!__hip_cuid_)([^ ,\]]+)", re.MULTILINE)

Runner = Callable[[str, Sequence[str]], Awaitable[Exit]]


class Entry(NamedTuple):
    folder: str
    headers: tuple[str, ...] = ()  # those in it, as they were spelled

    @property
    def header(self) -> str:
        return f"{self.folder}/base.pch"

    @property
    def stub(self) -> str:
        return f"{self.folder}/stub.hip"

    @property
    def record(self) -> str:
        return f"{self.folder}/record"

    @property
    def inputs(self) -> str:
        return f"{self.folder}/inputs.d"

    @property
    def partial(self) -> str:
        return f"{self.folder}/partial"

    def as_spelled(self, inputs: Sequence[str]) -> tuple[str, ...]:
        """clang makes its headers' paths absolute. Those would say nothing of another checkout."""
        relative = [each for each in self.headers if each[0] != "/"]
        places, known = set(map(os.path.realpath, relative)), set(self.headers)
        doubtful = (x for x in inputs if relative and x[0] == "/" and x not in known)
        respelled = {each for each in doubtful if os.path.realpath(each) in places}
        return tuple(dict.fromkeys((*(x for x in inputs if x not in respelled), *relative)))


class Record(NamedTuple):
    """What a header was made from. clang checks none of this for system headers."""

    manifest: Manifest
    stamps: list[identity.Stamp]  # of the header and its stub
    problem: str  # why it may not be used, if that is so


class HeaderCache(NamedTuple):
    store: Store
    inspector: Inspector
    building: set[str]  # the entries on which this process is at work
    builds_at_once: bool = True  # else a header is built when it is asked for a second time
    keeps_results: bool = True  # of passes and units too

    def entry(self, header: BaseHeader) -> Entry:
        return Entry(f"{self.store.root}/{HEADERS}/{self.store.key(header.key)}")

    def build_command(self, header: BaseHeader) -> tuple[str, ...]:
        entry = self.entry(header)
        return header.build_job(entry.stub, entry.partial, entry.inputs).argv

    async def obtain(
        self, header: BaseHeader, pool: Pool, run: Runner, may_build: bool = True
    ) -> Entry | Declined:
        """The header, which `run` builds first if nobody has."""
        entry = self.entry(header)
        record: Record | Declined | None = self._current(header)
        if not record and self.store.is_read_only:
            return Declined("the cache is read-only")
        try:
            record = record or (
                await self._build_or_await(header, pool, run) if may_build else None
            )
        except (OSError, WaveccError) as error:
            return Declined(f"the cache cannot be written: {error}")
        if not isinstance(record, Record):
            return record or Declined("it is built once the file has been edited")
        if record.problem:
            return Declined(record.problem)
        if shadow := lookups.find_shadow(header.project_folders, record.manifest.names):
            return Declined(f"{shadow} takes the place of a precompiled header")
        self.store.touch_path(entry.folder)
        return entry._replace(headers=tuple(record.manifest.digests))

    def vouch_for(self, header: BaseHeader, job: Cc1, inputs: Sequence[str]) -> None:
        """A file that parsed these headers has no variable that host code uses, so they have none.

        That saves parsing them once more when they are precompiled.
        """
        if isinstance(manifest := self.inspector.describe(job, inputs), Manifest):
            self.store.put(OTHERS, self.store.key(header.key), store.Entry(manifest))

    def _is_vouched_for(self, header: BaseHeader, inputs: Sequence[str]) -> bool:
        if not (found := self.store.get(OTHERS, self.store.key(header.key))):
            return False
        then, now = Manifest(*found.fields), self.inspector.digest
        # The file's own source and headers may have been edited, but none may come or go.
        edited = {x: digest for x in then.digests.keys() - inputs if (digest := now(x))}
        is_same = not self.inspector.change(then._replace(digests=then.digests | edited))
        return is_same and then.digests.keys() >= set(inputs)

    def _current(self, header: BaseHeader) -> Record | None:
        entry = self.entry(header)
        if not (found := store.read_entry(entry.record)):
            return None
        record = Record(Manifest(*found.fields[0]), *found.fields[1:])
        is_current = record.stamps == _stamps(entry) and not self.inspector.change(record.manifest)
        return record if is_current else None

    async def _build_or_await(
        self, header: BaseHeader, pool: Pool, run: Runner
    ) -> Record | Declined:
        entry = self.entry(header)
        if self.store.make_folder(entry.folder.removeprefix(f"{self.store.root}/")):
            self.store.added += store.size_of(os.stat(entry.folder))
            if not header.libraries and (header.is_stopgap or not self.builds_at_once):
                return Declined("it is built when a second compile asks for it")
        await pool.free_slot()  # take the lock only when we can make use of it
        while entry.folder in self.building:
            await until(lambda: entry.folder not in self.building)
            await pool.free_slot()
        with self.store.locking(f"{entry.folder}/lock") as is_ours:
            if not is_ours:  # doing without takes no longer than waiting would
                return Declined("another compiler is building it")
            self.building.add(entry.folder)
            try:
                return self._current(header) or await self._build(header, run)
            finally:
                self.building.remove(entry.folder)

    async def _build(self, header: BaseHeader, run: Runner) -> Record | Declined:
        entry = self.entry(header)
        for left in (entry.record, entry.inputs, entry.partial):  # they may be another user's
            files.discard(left)
        if not os.path.isfile(entry.stub) or files.read(entry.stub) != header.text.encode():
            files.publish(entry.stub, header.text.encode())  # a new date would void headers in use
            os.chmod(entry.stub, self.store.file_mode)
        try:
            done = await run("precompile", self.build_command(header))
            if not done.ok:
                return Declined(f"building it failed ({done.describe()})")
            if not os.path.exists(entry.inputs):
                return Declined("a file that it embeds is missing")
            self.store.added += os.path.getsize(entry.partial)
            os.chmod(entry.partial, self.store.file_mode)
            os.replace(entry.partial, entry.header)
            inputs = depfile.read(entry.inputs)[1:]  # the first is the stub
            # Those warnings would be shown for the file that built it, and never again.
            problem = "its headers draw warnings under these flags" if done.stderr else ""
            unknown = next(map(" ".join, self.inspector.unknowns(header.job, inputs)), "")
            problem = problem or unknown or _trap(header, inputs)
            is_device = header.libraries and header.job.has("-fcuda-is-device")
            if is_device and not problem and not self._is_vouched_for(header, inputs):
                if isinstance(use := await _use_by_host(header, entry, run), Declined):
                    return use
                problem = use
        finally:
            files.discard(entry.partial)
        manifest = self.inspector.describe(header.job, inputs, header.included)
        if unknown:  # it is never used, so this need only say when to try again
            manifest = Manifest({each: self.inspector.digest(each) for each in inputs}, *[[]] * 4)
        if isinstance(manifest, Declined):
            return manifest
        record = Record(manifest, _stamps(entry), problem)
        self.store.added += store.write_entry(
            entry.record, store.Entry(record), self.store.file_mode
        )
        return record


def opened(llvm: Llvm, environ: Mapping[str, str]) -> HeaderCache | Declined:
    if isinstance(found := store.from_environment(environ), Declined):
        return found
    found.memos = (*notes.of_machine(environ), found)
    found.identity = identity.of(llvm, found.memos)
    return HeaderCache(found, Inspector(found), set())


def _stamps(entry: Entry) -> list[identity.Stamp]:
    return [identity.stamp(entry.header), identity.stamp(entry.stub)]


def _trap(header: BaseHeader, inputs: Sequence[str]) -> str:
    """What in a library's headers would make a precompiled header change the program."""
    for path in inputs:
        is_named = path.endswith(tuple(f"/{each}" for each in header.libraries))
        if (is_named or path in header.libraries) and not lookups.has_guard(files.read(path)):
            return f"{path} has no include guard"
    if not all(map(os.path.isabs, inputs)):  # clang makes them absolute
        for path in (each for each in inputs if _OWN_PATH.search(files.read(each))):
            return f"{path} can ask for a header's path, and some of those are relative"
    return ""


async def _use_by_host(header: BaseHeader, entry: Entry, run: Runner) -> str | Declined:
    """A precompiled header forgets that host code uses a variable, and it is then folded away."""
    done = await run("check the header", header.probe_job(entry.stub, entry.partial).argv)
    if done.failed_by_chance:  # a verdict would be kept
        return Declined(f"checking it failed ({done.describe()})")
    if not done.ok:
        return "its headers do not compile on their own"
    found = _USED_BY_HOST.search(files.read(entry.partial))
    return f"host code in its headers may use the variable {os.fsdecode(found[1])}" if found else ""
