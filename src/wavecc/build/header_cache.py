"""The cache of precompiled headers. No state that it can get into fails a build."""

import os
import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from wavecc.build.journal import Journal
from wavecc.build.observer import UNSEEN, Observer
from wavecc.cache import identity, notes, shadows, store
from wavecc.cache.manifest import Inspector, Manifest, doubt_about
from wavecc.cache.processor_words import ProcessorWords
from wavecc.cache.store import HEADERS, OTHERS, Store
from wavecc.errors import Declined, WaveccError
from wavecc.frontend import depfile, scans, unsaved_state
from wavecc.frontend.base_header import BaseHeader
from wavecc.frontend.unsaved_state import Unsaved
from wavecc.observe.log import Observation, Watch
from wavecc.system import files
from wavecc.system.pool import until
from wavecc.toolchain.llvm_install import Llvm

_USED_BY_HOST = re.compile(rb"^@llvm\.compiler\.used = .* @(?!__hip_cuid_)([^ ,\]]+)", re.MULTILINE)
# clang gives this warning at the end of a file, from a list that it does not save.
_UNUSED_FIELD = "private field"
_UNUSED_GROUPS = re.compile(r"^(?:error=)?(?:all|most|everything|unused|unused-private-field)$")


class Record(NamedTuple):
    """What a header was made from. clang checks none of this for system headers."""

    manifest: Manifest
    stamps: list[identity.Stamp]  # of the header and its stub
    problem: str  # why it may not be used, if that is so
    listed: Sequence[str]  # by its depfile
    unsaved: Unsaved
    pasted: Sequence[str]  # as in the log of its build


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
        return f"{self.folder}/record"

    @property
    def inputs(self) -> str:
        return f"{self.folder}/inputs.d"

    @property
    def partial(self) -> str:
        return f"{self.folder}/partial"


class Precompiled(NamedTuple):
    """A header that is ready for use."""

    header: BaseHeader
    entry: Entry
    record: Record


class HeaderCache(NamedTuple):
    store: Store
    inspector: Inspector
    observer: Observer
    processor_words: ProcessorWords
    building: set[str]  # the entries on which this process is at work
    builds_at_once: bool = True  # else a header is built when it is asked for a second time
    keeps_results: bool = True  # of passes and units too

    def entry(self, header: BaseHeader) -> Entry:
        return Entry(f"{self.store.root}/{HEADERS}/{self.store.key(header.key)}")

    def build_command(self, header: BaseHeader) -> tuple[str, ...]:
        entry = self.entry(header)
        return header.build_job(entry.stub, entry.partial, entry.inputs).argv

    async def obtain(
        self, header: BaseHeader, journal: Journal, may_build: bool = True
    ) -> Precompiled | Declined:
        """Returns the header, and builds it first if nobody has."""
        if self.observer.library is None:
            return UNSEEN
        record: Record | Declined | None = self._current(header)
        if not record and self.store.is_read_only:
            return Declined("the cache is read-only")
        if not record and not may_build:
            return Declined("it is built once the file has been edited")
        try:
            record = record or await self._build_or_await(header, journal)
        except (OSError, WaveccError) as error:
            return Declined(f"the cache cannot be written: {error}")
        if isinstance(record, Declined):
            return record
        if record.problem:
            return Declined(record.problem)
        searched = (header.job.search_path, header.project_folders)
        manifest = shadows.ruled_out(record.manifest, *searched, self.inspector)
        if isinstance(manifest, Declined):
            return manifest
        self.store.touch_path((entry := self.entry(header)).folder)
        return Precompiled(header, entry, record._replace(manifest=manifest))

    def vouch_for(self, header: BaseHeader, manifest: Manifest, said: str) -> None:
        """Note that a file parsed these headers and has no variable that host code uses.

        So they have none, and need not be parsed once more to see when they are precompiled.
        """
        if _UNUSED_FIELD not in said:
            self.store.put(OTHERS, self.store.key(header.key), store.Entry(manifest))

    def _is_vouched_for(self, header: BaseHeader, manifest: Manifest) -> bool:
        if not (entry := self.store.get(OTHERS, self.store.key(header.key))):
            return False
        earlier = Manifest(*entry.fields)
        return earlier.digests.keys() >= manifest.digests.keys() and earlier.agrees_with(manifest)

    def _current(self, header: BaseHeader) -> Record | None:
        entry = self.entry(header)
        if not (found := store.read_entry(entry.record)):
            return None
        manifest, stamps, problem, listed, unsaved, pasted = found.fields
        record = Record(Manifest(*manifest), stamps, problem, listed, Unsaved(*unsaved), pasted)
        is_current = record.stamps == _stamps(entry) and not self.inspector.change(record.manifest)
        return record if is_current else None

    async def _build_or_await(self, header: BaseHeader, journal: Journal) -> Record | Declined:
        entry, pool = self.entry(header), journal.pool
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
                return self._current(header) or await self._build(header, journal)
            finally:
                files.discard(entry.partial)
                self.building.remove(entry.folder)

    async def _build(self, header: BaseHeader, journal: Journal) -> Record | Declined:
        entry = self.entry(header)
        for left in (entry.record, entry.inputs, entry.partial):  # they may be another user's
            files.discard(left)
        if not os.path.isfile(entry.stub) or files.read(entry.stub) != header.text.encode():
            files.publish(entry.stub, header.text.encode())  # a new date would void headers in use
            os.chmod(entry.stub, self.store.file_mode)
        argv, watch = self.build_command(header), Watch(stub=entry.stub)
        done, seen = await self.observer.run("precompile", argv, watch, journal)
        if not seen:
            return UNSEEN if done.ok else Declined(f"building it failed ({done.describe()})")
        if not os.path.exists(entry.inputs):
            return Declined("a file that it embeds is missing")
        manifest = self.inspector.describe(seen, [entry.folder])
        if isinstance(manifest, Declined):
            return manifest
        self.store.added += os.path.getsize(entry.partial)
        os.chmod(entry.partial, self.store.file_mode)
        os.replace(entry.partial, entry.header)
        problem = _problem(header, entry, done.stderr, seen, manifest)
        if (
            not problem
            and _must_compile_alone(header)
            and not self._is_vouched_for(header, manifest)
        ):
            if isinstance(verdict := await _problem_alone(header, entry, journal), Declined):
                return verdict
            problem = verdict
        listed = depfile.read(entry.inputs)[1:]  # the first is the stub
        unsaved = unsaved_state.of_header(seen)
        record = Record(manifest, _stamps(entry), problem, listed, unsaved, seen.pasted)
        self.store.added += store.write_entry(
            entry.record, store.Entry(record), self.store.file_mode
        )
        return record


def opened(llvm: Llvm, environ: Mapping[str, str]) -> HeaderCache | Declined:
    if isinstance(found := store.from_environment(environ), Declined):
        return found
    private = notes.of_machine(environ)
    found.memos = (*private, found)
    found.identity = identity.of(llvm, found.memos)
    observer = Observer(llvm, private, found.memos)
    return HeaderCache(found, Inspector(), observer, ProcessorWords(found), set())


def _stamps(entry: Entry) -> list[identity.Stamp]:
    return [identity.stamp(entry.header), identity.stamp(entry.stub)]


def _problem(
    header: BaseHeader, entry: Entry, said: str, seen: Observation, manifest: Manifest
) -> str:
    """Returns what would make a header that has just been built change a program, if anything."""
    if said:  # that would be shown for the file that built it, and never again
        return "its headers draw warnings under these flags"
    if doubt := doubt_about(seen, [entry.folder]):
        return f"one of its headers {doubt}"
    for path in manifest.digests:
        is_named = f"/{path}".endswith(tuple(f"/{name}" for name in header.libraries))
        if is_named and not scans.has_guard(files.read(path)):
            return f"{path} has no include guard"
    return unsaved_state.objection(seen, header.job.has("-fcuda-is-device"))


def _must_compile_alone(header: BaseHeader) -> bool:
    may_warn = any(_UNUSED_GROUPS.search(value) for value in header.job.values("-W"))
    return bool(header.libraries) and (header.job.has("-fcuda-is-device") or may_warn)


async def _problem_alone(header: BaseHeader, entry: Entry, journal: Journal) -> str | Declined:
    """As `_problem`, for what shows only when the headers are compiled as a file of their own."""
    done = await journal.run("check the header", header.probe_job(entry.stub, entry.partial).argv)
    if done.failed_by_chance:  # a verdict would be kept
        return Declined(f"checking it failed ({done.describe()})")
    if not done.ok:
        return "its headers do not compile on their own"
    if _UNUSED_FIELD in done.stderr:
        return "its headers draw warnings under these flags"
    if not header.job.has("-fcuda-is-device"):
        return ""
    # A precompiled header forgets that host code uses a variable, and it is then folded away.
    used = _USED_BY_HOST.search(files.read(entry.partial))
    return f"host code in its headers may use the variable {os.fsdecode(used[1])}" if used else ""
