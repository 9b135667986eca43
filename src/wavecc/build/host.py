"""Compiling a source for the host."""

import hashlib
import itertools
import os
import re
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from wavecc.binary import host_object
from wavecc.build import Attempt, Compiled, Failed, Line, launches, routes
from wavecc.cache import digest_of, manifest
from wavecc.engine import Blob, Hint, Output, Result, Shelf, kept_on, keys
from wavecc.engine.core import Work
from wavecc.engine.journal import CACHE, Verdict
from wavecc.errors import Declined, Why
from wavecc.frontend import Cc1
from wavecc.plan import DWO, Host
from wavecc.system import files

_BUNDLE = "-fcuda-include-gpubinary"
_CHECKSUM_MASK = b"wavecc: checksum".hex()
# No prefix map reaches these lines, which would tie an entry to one checkout.
_NAMING_THE_SOURCE = rb"; ModuleID = .*\nsource_filename = .*\n"


@kept_on(Shelf.COMPILATIONS)
class CompileHost(NamedTuple):
    host: Host
    source_digest: str
    output: Output

    async def run(self, work: Work) -> Attempt:
        from wavecc.binary import line_tables
        from wavecc.build import front_end, headers

        rules = self.host.headers.value
        if self.host.has_placeholder:
            files.write(self._job.last(_BUNDLE), host_object.PLACEHOLDER)
        # With its beginning precompiled, the front end is the lesser part, so it may run twice.
        masks = self._masks(work)
        if masks is None or keys.unknown_effect(self.host.job) or not work.history:
            return await self.compile(work)
        if not await headers.is_in_edit_loop(rules, work):
            return await self.compile(work)
        bare = self._job.emitting_raw_bitcode(f"{self.output.path}.bc")
        first = await front_end.run(front_end.with_own_depfile(bare), rules, work)
        if isinstance(first, Failed) or isinstance(first.observed, Declined):
            return await self.compile(work)
        ir = files.read(bare.output)
        for real, mask in masks.items():
            ir = ir.replace(real.encode(), mask.encode())
        blob = Blob(digest_of(ir), bare.output)
        step = HostObject(self.host, blob, self.output, Hint((self, first)), Hint(masks))
        made = await work.get(step)
        if isinstance(made, Unrepeatable):
            return made.result
        line_tables.restore_checksums(self.output.path, masks)
        if made.was_cached:
            work.note(CACHE, Verdict.SAME_IR)
        return first._replace(value=made.value._replace(inputs=first.value.inputs))

    async def compile(self, work: Work) -> Attempt:
        """Runs all of clang's job, and finds the launches in the copy of its IR that it leaves."""
        from wavecc.build import front_end

        result = await front_end.run(self._job, self.host.headers.value, work)
        if isinstance(result, Failed) or not self.host.launch_check:
            return result
        folder = f"{self.output.path}.ir"
        copies = [file.path for file in os.scandir(folder)] if os.path.isdir(folder) else []
        text = files.read(copies[0]) if len(copies) == 1 else b""
        files.write(path := f"{folder}.ll", re.sub(_NAMING_THE_SOURCE, b"", text, count=1))
        ir = Blob.of(path)
        launched = await launches.in_host_ir(ir, _inlines(self.host.job), work)
        return result._replace(value=result.value._replace(launches=launched, host_ir=ir.digest))

    def describe(self, work: Work) -> Iterator[Line]:
        from wavecc.build import front_end

        return front_end.describe(self._job, self.host.headers.value, work)

    def _masks(self, work: Work) -> dict[str, str] | None:
        """Returns a stand-in for the source's checksum, or None if the IR has most likely changed.

        Debug information shows any edit of a header, and any that moves the source's lines.
        """
        job = self.host.job
        if not job.has("-debug-info-kind="):
            return {}
        text = manifest.read(job.source)
        if text is None or job.has("--compress-debug-sections="):
            return None
        checksum, lines = hashlib.md5(text, usedforsecurity=False).hexdigest(), text.count(b"\n")
        last = work.recall(LastSource(job))
        work.remember(LastSource(job), Result((checksum, lines)))
        is_edited_in_place = last and last.value[0] != checksum and last.value[1] == lines
        return {checksum: _CHECKSUM_MASK} if is_edited_in_place else None

    @property
    def _job(self) -> Cc1:
        job = self.host.job
        if self.host.has_placeholder:
            job = job.adding(_BUNDLE, f"{job.output}.placeholder")
        is_printing = any("print-" in option or "dump" in option for option in job.values("-mllvm"))
        if not self.host.launch_check or is_printing:
            return job
        # The copy is taken where the IR is smallest. The object stays the same.
        after = f"-print-after={'deadargelim' if _inlines(job) else 'always-inline'}"
        return job.adding("-mllvm", after, "-mllvm", f"-ir-dump-directory={job.output}.ir")


class LastSource(NamedTuple):
    """It is the key of the checksum and the number of lines that a job's source had last time."""

    job: Cc1


class Unrepeatable(NamedTuple):
    """The host's compile did not follow from its IR alone."""

    result: Attempt


@kept_on(Shelf.UNITS)
class HostObject(NamedTuple):
    """The object is looked up by its IR, but never made from it.

    `cc1 -x ir` ignores language options such as `-ffp-contract`, so a miss parses again.
    """

    host: Host
    ir: Blob
    output: Output
    origin: Hint[tuple[CompileHost, Result[Compiled]]]  # of the IR
    masks: Hint[Mapping[str, str]]  # what its digest and the object have in place of a checksum

    async def run(self, work: Work) -> Result[Compiled] | Unrepeatable:
        from wavecc.binary import line_tables

        step, first = self.origin.value
        second = await step.compile(work)
        if isinstance(second, Failed) or not second.value.follows_from_ir:
            return Unrepeatable(second)
        # What they read differs if a file was edited in between.
        if (second.stderr, second.observed) != (first.stderr, first.observed):
            return Unrepeatable(second)
        line_tables.replace_checksums(self.output.path, masks := self.masks.value)
        for real, path in itertools.product(masks, self.output.files):
            if line_tables.has_checksum(manifest.read(path) or b"", real):
                line_tables.restore_checksums(self.output.path, masks)
                return Unrepeatable(second)
        return Result(second.value._replace(inputs=()))


def step_for(host: Host, work: Work) -> CompileHost:
    if host.has_placeholder:
        host = host._replace(job=host.job.without(_BUNDLE))
    source = work.engine.inspector.digest(host.job.source)
    return CompileHost(host, source, Output(host.job.output, ("", DWO)))


async def compile_host(host: Host, work: Work) -> Attempt:
    step = step_for(host, work)
    return await work.get(step, why_uncached=_holds_bundle(step.host.job))


async def by_plain_clang(host: Host, work: Work) -> Attempt:
    from wavecc.build import front_end

    why_uncached = _holds_bundle(host.job) or routes.why_fallback_is_uncached(host.job)
    return await front_end.by_plain_clang(host.job, work, why_uncached)


def _holds_bundle(job: Cc1) -> Declined | None:
    return Declined(Why.HOLDS_BUNDLE) if job.has(_BUNDLE) else None


def _inlines(job: Cc1) -> bool:
    is_forbidden = job.has("-fno-inline") or job.has("-fno-inline-functions")
    return job.last("-O", "0") != "0" and not is_forbidden
