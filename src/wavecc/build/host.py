"""Compiling a source for the host."""

import os
import re
from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

from wavecc.binary import host_object
from wavecc.build import Attempt, Failed, Line, launches
from wavecc.engine import Blob, Output, Shelf, kept_on
from wavecc.engine.core import Work
from wavecc.errors import Declined, Why
from wavecc.frontend import Cc1
from wavecc.frontend.cc1_flags import BUNDLE, PACKAGE, Role
from wavecc.plan import Host
from wavecc.system import files

# No prefix map reaches these lines, which would tie an entry to one checkout.
_NAMING_THE_SOURCE = rb"; ModuleID = .*\nsource_filename = .*\n"


@kept_on(Shelf.COMPILATIONS)
class CompileHost(NamedTuple):
    host: Host
    source_digest: str
    output: Output
    bundle: Blob | None  # if the host has waited for it

    async def run(self, work: Work) -> Attempt:
        """Runs all of clang's job, which ends early if the cache has an object of the same IR."""
        from wavecc.build import front_end, objects_by_ir

        if self.host.has_placeholder:
            files.write(self._job.last(BUNDLE), host_object.PLACEHOLDER)
        earlier = objects_by_ir.Earlier(self.host.job, work, self.host.launch_check)
        result = await earlier.compile(
            partial(front_end.run, self._job, self.host.headers.value, work)
        )
        earlier.keep(result := await self._with_launches(result, work))
        return result

    async def _with_launches(self, result: Attempt, work: Work) -> Attempt:
        """They are found in the copy of its IR that the job leaves."""
        is_copied = self.host.launch_check and not self.host.job.first_with(Role.REPORT)
        if isinstance(result, Failed) or result.value.is_ir_known or not is_copied:
            return result
        folder = f"{self.output.path}.ir"
        copies = [file.path for file in os.scandir(folder)] if os.path.isdir(folder) else []
        # A pipeline for fat LTO runs the pass twice. Each name begins with the number of the run.
        first = min(copies, key=lambda path: (len(path), path), default="")
        text = files.read(first) if first else b""
        files.write(path := f"{folder}.ll", re.sub(_NAMING_THE_SOURCE, b"", text, count=1))
        ir = Blob.of(path)
        launched = await launches.in_host_ir(ir, _inlines(self.host.job), work)
        return result._replace(value=result.value._replace(launches=launched, host_ir=ir.digest))

    def describe(self, work: Work) -> Iterator[Line]:
        from wavecc.build import front_end

        return front_end.describe(self._job, self.host.headers.value, work)

    @property
    def _job(self) -> Cc1:
        job = self.host.job
        if self.host.has_placeholder:
            job = job.adding(BUNDLE, f"{job.output}.placeholder")
        elif self.bundle and self.host.holds_package:
            job = job.adding(PACKAGE + self.bundle.path)
        elif self.bundle:
            job = job.adding(BUNDLE, self.bundle.path)
        if not self.host.launch_check or job.first_with(Role.REPORT):
            return job
        # The copy is taken where the IR is smallest. The object stays the same.
        after = f"-print-after={'deadargelim' if _inlines(job) else 'always-inline'}"
        return job.adding("-mllvm", after, "-mllvm", f"-ir-dump-directory={job.output}.ir")


def step_for(host: Host, work: Work) -> CompileHost:
    job, bundle = host.job, None
    if (path := job.last(BUNDLE)) and not host.has_placeholder:
        bundle = Blob(work.engine.inspector.digest(path), path)
    source, output = work.engine.inspector.digest(job.source), Output(job.output, job.suffixes)
    return CompileHost(host._replace(job=job.without(BUNDLE)), source, output, bundle)


async def compile_host(host: Host, work: Work) -> Attempt:
    return await work.get(step_for(host, work))


async def by_plain_clang(host: Host, work: Work) -> Attempt:
    from wavecc.build import front_end

    why_uncached = Declined(Why.HOLDS_BUNDLE) if host.job.has(BUNDLE) else None
    return await front_end.by_plain_clang(host.job, work, why_uncached)


def _inlines(job: Cc1) -> bool:
    is_forbidden = job.has("-fno-inline") or job.has("-fno-inline-functions")
    return job.last("-O", "0") != "0" and not is_forbidden
