"""Building precompiled headers, and when one is worth it. No state of theirs fails a build."""

import functools
import os
import re
from collections.abc import Generator, Sequence
from typing import NamedTuple

from wavecc import cache
from wavecc.build import Compiled, Line, observer
from wavecc.cache import Store, sightings
from wavecc.cache.manifest import Manifest
from wavecc.engine import Result, Shelf, kept_on
from wavecc.engine.core import Work
from wavecc.engine.journal import HEADER, Verdict
from wavecc.errors import Declined, WaveccError, Why
from wavecc.frontend import base_header, depfile, scans, unsaved_state
from wavecc.frontend.base_header import BaseHeader
from wavecc.frontend.unsaved_state import Unsaved
from wavecc.observe.log import Observation, Watch
from wavecc.plan import HeaderRules
from wavecc.system import files

_USED_BY_HOST = re.compile(rb"^@llvm\.compiler\.used = .* @(?!__hip_cuid_)([^ ,\]]+)", re.MULTILINE)
# clang gives this warning at the end of a file, from a list that it does not save.
_UNUSED_FIELD = "private field"
_UNUSED_GROUPS = re.compile(r"^(?:error=)?(?:all|most|everything|unused|unused-private-field)$")


class HeaderFolder:
    def __init__(self, path: str) -> None:
        self.path, self.header, self.stub = path, f"{path}/base.pch", f"{path}/stub.hip"
        self.inputs, self.partial = f"{path}/inputs.d", f"{path}/partial"


class HeaderRecord(NamedTuple):
    problem: Declined | None  # why the header may not be used, if that is so
    listed: Sequence[str]  # by its depfile
    unsaved: Unsaved
    pasted: Sequence[str]  # as in the log of its build


class Precompiled(NamedTuple):
    """A header that is ready for use."""

    header: BaseHeader
    folder: HeaderFolder
    record: HeaderRecord
    manifest: Manifest  # clang checks none of this for system headers


class KnownSafe(NamedTuple):
    """A file with these headers had no variable that host code uses, so they have none."""

    header: BaseHeader
    working_folder: str


@kept_on(Shelf.HEADERS)
class Precompile(NamedTuple):
    header: BaseHeader
    working_folder: str  # if it matters

    @staticmethod
    def of(header: BaseHeader) -> "Precompile":
        is_anywhere = all(map(os.path.isabs, header.job.search_path))
        return Precompile(header.for_any_file(), "" if is_anywhere else os.getcwd())

    async def run(self, work: Work) -> Result[HeaderRecord] | Declined:
        store, folder = work.engine.stores[0], HeaderFolder(work.folder_of(self))
        # The engine joins only this user's compiles on this machine. Others may share the cache.
        with store.locking(f"{folder.path}/lock") as is_ours:
            if not is_ours:  # doing without takes no longer than waiting would
                return Declined(Why.BEING_BUILT)
            try:
                return work.recall(self) or await self._build(folder, store, work)
            finally:
                files.discard(folder.partial)

    def command(self, folder: HeaderFolder) -> tuple[str, ...]:
        return self.header.build_job(folder.stub, folder.partial, folder.inputs).argv

    async def _build(
        self, folder: HeaderFolder, store: Store, work: Work
    ) -> Result[HeaderRecord] | Declined:
        text = self.header.text.encode()
        for name in ("record", "inputs.d", "partial"):  # they may be another user's
            files.discard(f"{folder.path}/{name}")
        if not os.path.isfile(folder.stub) or files.read(folder.stub) != text:
            files.publish(folder.stub, text)  # a new date would void headers in use
            os.chmod(folder.stub, store.file_mode)
        argv, watch = self.command(folder), Watch(stub=folder.stub)
        done, seen = await observer.run("precompile", argv, watch, work)
        if not done.ok:
            return Declined(Why.PRECOMPILING_FAILED, "building", done.describe())
        if not seen or not os.path.exists(folder.inputs):
            return Declined(Why.MISSING_EMBED if seen else Why.UNOBSERVED)
        manifest = sightings.describe(seen, [folder.path], work.engine.inspector)
        if isinstance(manifest, Declined):
            return manifest
        store.added += os.path.getsize(folder.partial)
        os.chmod(folder.partial, store.file_mode)
        os.replace(folder.partial, folder.header)
        problem = self._problem(folder, done.stderr, seen, manifest)
        problem = problem or await self._problem_alone(folder, manifest, work)
        listed = depfile.read(folder.inputs)[1:]  # the first is the stub
        record = HeaderRecord(problem, listed, unsaved_state.of_header(seen), seen.pasted)
        return Result(record, observed=manifest.with_stamps([folder.header, folder.stub]))

    def _problem(
        self, folder: HeaderFolder, stderr: str, seen: Observation, manifest: Manifest
    ) -> Declined | None:
        """Returns what would make a header that has just been built change a program."""
        if stderr:  # that would be shown for the file that built it, and never again
            return Declined(Why.HEADER_WARNS)
        if doubt := sightings.doubt_about(seen, [folder.path]):
            return Declined(Why.UNREPEATABLE, "one of its headers", doubt)
        for path in manifest.digests:
            is_named = f"/{path}".endswith(tuple(f"/{name}" for name in self.header.libraries))
            if is_named and not scans.has_guard(files.read(path)):
                return Declined(Why.NO_GUARD, path)
        return unsaved_state.objection(seen, self.header.job.has("-fcuda-is-device"))

    async def _problem_alone(
        self, folder: HeaderFolder, manifest: Manifest, work: Work
    ) -> Declined | None:
        """Returns what shows only when the headers are compiled as a file of their own."""
        job = self.header.job
        is_device = job.has("-fcuda-is-device")
        may_warn = any(map(_UNUSED_GROUPS.search, job.values("-W")))
        if not self.header.libraries or not (is_device or may_warn):
            return None
        safe = work.recall(KnownSafe(*self))
        if safe and safe.value.covers(manifest):
            return None
        argv = self.header.probe_job(folder.stub, folder.partial).argv
        done = await work.run("check the header", argv)
        if done.failed_by_chance:
            return Declined(Why.PRECOMPILING_FAILED, "checking", done.describe())
        if not done.ok or _UNUSED_FIELD in done.stderr:
            return Declined(Why.HEADER_WARNS if done.ok else Why.HEADER_FAILS_ALONE)
        # A precompiled header forgets that host code uses a variable, and it is then folded away.
        if is_device and (used := _USED_BY_HOST.search(files.read(folder.partial))):
            return Declined(Why.HOST_USES_VARIABLE, os.fsdecode(used[1]))
        return None


async def obtain(rules: HeaderRules | Declined, work: Work) -> Precompiled | Declined:
    """Returns the largest header that is safe, and builds it first if that is worth it."""
    if isinstance(base := _base(rules, work), Declined):
        return base
    ready: Precompiled | Declined | None = None
    for header in of_libraries(rules):
        if isinstance(ready := await _obtain(header, work), Declined):
            work.note(HEADER, Verdict.UNAVAILABLE, header=header.description, why=ready)
            break
    return ready if isinstance(ready, Precompiled) else await _obtain(base, work)


def of_libraries(rules: HeaderRules | Declined | None) -> tuple[BaseHeader, ...]:
    """Returns the headers with the file's libraries. The host's is safe only if the device's is."""
    if not isinstance(rules, HeaderRules):
        return ()
    choice = _choice(rules)
    if isinstance(choice, Declined) or not choice.library:
        return ()
    before = of_libraries(rules.device)
    return (*before, choice.library) if before or not rules.device else ()


def why_not_build(header: BaseHeader, is_edited: bool, is_first_request: bool) -> Declined | None:
    """A header costs more than it saves until it is used again, so there must be a sign of that."""
    if header.libraries:
        return None if is_edited else Declined(Why.NOT_EDITED_YET)
    return Declined(Why.FIRST_REQUEST) if is_first_request and header.is_doubtful else None


def note_as_safe(rules: HeaderRules | Declined, parsed: Result[Compiled], work: Work) -> None:
    """Spares the libraries a check of their own, as a file that parsed them has proved safe."""
    if isinstance(parsed.observed, Manifest) and _UNUSED_FIELD not in parsed.stderr:
        for header in of_libraries(rules):
            work.remember(KnownSafe(*Precompile.of(header)), Result(parsed.observed))


def describe(rules: HeaderRules | Declined, work: Work) -> Generator[Line, None, str | Declined]:
    """Yields what `obtain` would do, and returns the path of the header for a new file."""
    if isinstance(base := _base(rules, work), Declined):
        return base
    for header in (*of_libraries(rules)[-1:], base):
        folder = HeaderFolder(work.folder_of(step := Precompile.of(header)))
        when = "unless it is cached"
        if header.libraries:
            when = "to be used instead once the file has been edited"
        elif header.is_doubtful:
            when += " or was never asked for before"
        yield f"precompile {header.description}, {when}"
        yield step.command(folder)
    return folder.header


def _base(rules: HeaderRules | Declined, work: Work) -> BaseHeader | Declined:
    """Returns the header with nothing but HIP's own, which any file may share."""
    if isinstance(work.engine.cache, Declined):
        return work.engine.cache
    choice = rules if isinstance(rules, Declined) else _choice(rules)
    return choice if isinstance(choice, Declined) else choice.base


@functools.cache
def _choice(rules: HeaderRules) -> base_header.Headers | Declined:
    return base_header.choose(rules.job, rules.sdk_include, rules.is_eager)


async def _obtain(header: BaseHeader, work: Work) -> Precompiled | Declined:
    if await observer.library(work) is None:
        return Declined(Why.UNOBSERVED)
    folder = HeaderFolder(work.folder_of(step := Precompile.of(header)))
    try:
        if not work.recall(step) and (why := _why_not(header, folder, work)):
            return why
        result = await work.get(step)
    except (OSError, WaveccError) as error:
        return Declined(Why.CACHE_UNWRITABLE, str(error))
    if isinstance(result, Declined):
        return result
    if result.value.problem or not isinstance(result.observed, Manifest):
        return result.value.problem or Declined(Why.UNOBSERVED)
    searched = (header.job.search_path, header.project_folders)
    manifest = sightings.without_shadows(result.observed, *searched, work.engine.inspector)
    if isinstance(manifest, Declined):
        return manifest
    return Precompiled(header, folder, result.value, manifest)


def _why_not(header: BaseHeader, folder: HeaderFolder, work: Work) -> Declined | None:
    """A header's empty folder is the sign that it has been asked for before."""
    store, is_edited = work.engine.stores[0], bool(work.history and work.history.is_edited)
    if store.is_read_only:
        return Declined(Why.CACHE_READ_ONLY)
    if declined := why_not_build(header, is_edited, is_first_request=False):
        return declined
    if is_new := store.make_folder(folder.path):
        store.added += cache.size_of(os.stat(folder.path))
    return why_not_build(header, is_edited, is_first_request=is_new)
