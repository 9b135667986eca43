"""Building a precompiled header, and finding out whether any file may use it."""

import os
import re
from collections.abc import Sequence
from typing import NamedTuple

from wavecc.build import observer
from wavecc.cache import Store, sightings
from wavecc.engine import Result, Shelf, kept_on
from wavecc.engine.core import Work
from wavecc.errors import Declined, Why
from wavecc.frontend import beginnings, depfile, header_diagnostics, pch, unsaved_state
from wavecc.frontend.diagnostics import COLOUR
from wavecc.frontend.pch import Header
from wavecc.frontend.unsaved_state import Unsaved
from wavecc.observe.log import FAILURES_GROUP, STUB_NAME, IncludeTree, Observation, Watch
from wavecc.system import files
from wavecc.system.process import Exit

_USED_BY_HOST = re.compile(rb"^@__clang_gpu_used_external = .*? @([^ ,\]]+)", re.MULTILINE)
# Instantiating a smaller header's templates takes each file less than a guard that it trips would.
_LEAST_BYTES_TO_INSTANTIATE = 6 << 20
_DEFINE = re.compile(r"#[ \t]*define")
_FIRST_ERROR = re.compile(r"^(.+?):\d+:(?:\d+:)? (?:fatal )?error: ", re.MULTILINE)
# clang gives this warning at the end of a file, from a list that it does not save.
_UNUSED_FIELD = re.compile(r"^(.+?):\d+:(?:\d+:)? \w+: private field ", re.MULTILINE)


class HeaderFolder:
    def __init__(self, path: str, header: Header) -> None:
        self.path, self.header = path, f"{path}/base.pch"
        self.inputs, self.partial = f"{path}/inputs.d", f"{path}/partial"
        names = map(beginnings.stub_name, range(len(header.stubs)))
        # Where each stub really is, by where clang is to find it.
        self.stubs = {
            os.path.join(stub.folder or path, name): f"{path}/{name}"
            for stub, name in zip(header.stubs, names, strict=True)
        }
        self.first_stub = next(iter(self.stubs))


class HeaderRecord(NamedTuple):
    # Why the header may not be used, if that is so. Its `detail` may name the file to blame.
    problem: Declined | None
    entered: IncludeTree
    listed: Sequence[str] = ()  # by its depfile
    unsaved: Unsaved = Unsaved()
    pasted: Sequence[str] = ()  # as in the log of its build, and so is the next
    capitals: str = ""
    warnings: str = ""
    names_failures: bool = False  # in a pragma, which may silence LLVM's warnings of them


@kept_on(Shelf.HEADERS)
class Precompile(NamedTuple):
    header: Header
    working_folder: str  # if it matters

    @staticmethod
    def of(header: Header) -> "Precompile":
        return Precompile(header, pch.working_folder(header.job, header.stubs))

    def folder(self, work: Work) -> HeaderFolder:
        return HeaderFolder(work.folder_of(self), self.header)

    async def run(self, work: Work) -> Result[HeaderRecord] | Declined:
        store, folder = work.engine.stores[0], self.folder(work)
        # The engine joins only this user's compiles on this machine. Others may share the cache.
        with store.locking(f"{folder.path}/lock") as is_ours:
            if not is_ours:  # doing without takes no longer than waiting would
                return Declined(Why.BEING_BUILT)
            try:
                return work.recall(self) or await self._build(folder, store, work)
            finally:
                files.discard(folder.partial)

    def command(self, folder: HeaderFolder) -> tuple[str, ...]:
        return self.header.build_job(folder.first_stub, folder.partial, folder.inputs).argv

    async def _build(
        self, folder: HeaderFolder, store: Store, work: Work
    ) -> Result[HeaderRecord] | Declined:
        self._prepare(folder, store)
        watch = Watch(builds=True, stubs=folder.stubs)
        if self.header.may_instantiate and not self.header.is_base:
            is_device = self.header.job.has("-fcuda-is-device")
            watch = watch._replace(ahead=_LEAST_BYTES_TO_INSTANTIATE, is_device=is_device)
        done, seen = await observer.run("precompile", self.command(folder), watch, work)
        if not done.ok and not seen:
            return Declined(Why.PRECOMPILING_FAILED, "building", done.describe())
        if not seen or (done.ok and not os.path.exists(folder.inputs)):
            return Declined(Why.MISSING_EMBED if seen else Why.UNOBSERVED)
        manifest = sightings.describe(seen, [folder.path], work.engine.inspector)
        if isinstance(manifest, Declined):
            return manifest
        problem = self._problem(folder, done, seen)
        unsaved = unsaved_state.of_header(seen, self.header.job, self.header.is_base)
        if problem := problem or await self._problem_alone(folder, unsaved, work):
            files.discard(folder.header)
            return Result(HeaderRecord(problem, seen.entered), observed=manifest)
        store.added += os.path.getsize(folder.partial)
        os.chmod(folder.partial, store.file_mode)
        os.replace(folder.partial, folder.header)
        record = HeaderRecord(
            problem=None,
            entered=seen.entered,
            listed=[path for path in depfile.read(folder.inputs) if STUB_NAME not in path],
            unsaved=unsaved,
            pasted=seen.pasted,
            capitals="" if self.header.is_base else seen.capitals,
            warnings=done.stderr,
            names_failures=any(FAILURES_GROUP in word for words in seen.pragmas for word in words),
        )
        made = [folder.header, *folder.stubs.values()]
        return Result(record, observed=manifest.with_stamps(made))

    def _prepare(self, folder: HeaderFolder, store: Store) -> None:
        for name in ("record", "inputs.d", "partial"):  # they may be another user's
            files.discard(f"{folder.path}/{name}")
        for path, stub in zip(folder.stubs.values(), self.header.stubs, strict=True):
            if not os.path.isfile(path) or files.read(path) != stub.text.encode():
                files.publish(path, stub.text.encode())  # a new date would void headers in use
                os.chmod(path, store.file_mode)

    def _problem(self, folder: HeaderFolder, done: Exit, seen: Observation) -> Declined | None:
        """Returns what would make a header that has just been built change a program."""
        if not done.ok:
            error = _FIRST_ERROR.search(COLOUR.sub("", done.stderr))
            return Declined(Why.HEADER_FAILS_ALONE, detail=error[1] if error else "")
        if doubt := sightings.doubt_about(seen, [folder.path]):
            return Declined(Why.UNREPEATABLE, "one of its headers", doubt)
        job, defines = self.header.job, bool(_DEFINE.search(self.header.stubs[0].text))
        if defines and unsaved_state.may_warn(
            unsaved_state.UNUSED_MACROS, job.without("-W"), seen.pragmas
        ):
            return Declined(Why.UNSAVED_STATE, "which macros are unused")
        unsaved = unsaved_state.objection(seen, job)
        return unsaved or header_diagnostics.objection(done.stderr, self.header.is_base)

    async def _problem_alone(
        self, folder: HeaderFolder, unsaved: Unsaved, work: Work
    ) -> Declined | None:
        """Returns what shows only when the headers are compiled as a file of their own."""
        job = self.header.job
        # Under -fgpu-rdc, the device's code also notes the other files' kernels that the host uses.
        notes_kernels = job.has("-fcuda-is-device") and job.has("-fgpu-rdc")
        if self.header.is_base or not (notes_kernels or unsaved.warns_of_fields):
            return None
        output = f"{work.engine.scratch}/{os.path.basename(folder.path)}.ll"
        argv = self.header.probe_job(folder.first_stub, output).argv
        done, _ = await observer.run("check the header", argv, Watch(stubs=folder.stubs), work)
        if done.failed_by_chance:
            return Declined(Why.PRECOMPILING_FAILED, "checking", done.describe())
        if unused := _UNUSED_FIELD.search(done.stderr):
            return Declined(Why.UNUSED_FIELD, detail=unused[1])
        if not done.ok:
            return Declined(Why.HEADER_FAILS_ALONE)
        if notes_kernels and (used := _USED_BY_HOST.search(files.read(output))):
            return Declined(Why.HOST_USES_VARIABLE, os.fsdecode(used[1]))
        return None
