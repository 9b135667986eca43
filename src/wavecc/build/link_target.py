"""The device link for one target takes the objects' bitcode to a code object."""

import re
from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

from wavecc.backend import LDS_OVERFLOW, LINK, Outcome, codegen_options, merging
from wavecc.backend.merging import Merged
from wavecc.binary import relocatable
from wavecc.binary.relocatable import Object
from wavecc.build import Cause, Failed, Route, Stage, diagnostics, heap, routes, tools, units
from wavecc.cache import digest_of
from wavecc.engine import Hint, Result, Shelf, kept_on
from wavecc.engine.core import Work
from wavecc.errors import Declined, WaveccError, Why
from wavecc.frontend.cc1_flags import Role
from wavecc.plan import Device
from wavecc.system import files, memory
from wavecc.targets import target_id

_UNDEFINED = re.compile(r"undefined (?:hidden |protected )?symbol: (.*)")
_MOST_FAULTS = 20


class Linked(NamedTuple):
    outcome: Outcome = Outcome()
    deferred: Sequence[int] = ()  # the objects that were compiled with settings for the link
    death: str = ""  # how our back end died, if lld then did its work


Link = Result[Linked] | Failed


class Inputs:
    """The objects that have bitcode for one target, and the files that it is written to."""

    def __init__(self, device: Device, objects: Sequence[Object]) -> None:
        target = target_id.parse(device.target, "the link")
        self.objects = [candidate for candidate in objects if candidate.image_for(target)]
        self.others = [candidate for candidate in objects if not candidate.image_for(target)]
        self.images = [image.data for x in objects if (image := x.image_for(target))]
        self.paths = [f"{device.code_object}.{number}.bc" for number in range(len(self.objects))]

    def write(self) -> None:
        for path, image in zip(self.paths, self.images, strict=True):
            files.write(path, image.head(image.size))

    def named(self, numbers: Sequence[int]) -> str:
        return relocatable.listed([self.objects[number] for number in numbers])


@kept_on(Shelf.COMPILATIONS)
class LinkTarget(NamedTuple):
    device: Device
    objects: tuple[str, ...]  # the digests of their bitcode
    inputs: Hint[Inputs]
    others: Hint[Sequence[Device]]  # all targets of the link
    progress: Hint[units.Progress]

    @staticmethod
    def of(
        device: Device, inputs: Inputs, others: Sequence[Device], progress: units.Progress
    ) -> "LinkTarget":
        digests = tuple(digest_of(image.head(image.size)) for image in inputs.images)
        return LinkTarget(device, digests, Hint(inputs), Hint(others), Hint(progress))

    async def run(self, work: Work) -> Link:
        inputs, options = self.inputs.value, self.device.codegen_options
        inputs.write()
        merged = options if isinstance(options, Declined) else await self._merge(work)
        first = await self._by_our_back_end(merged, work)
        by_lld = {Route.PLAIN_CLANG: partial(self._lld, inputs.paths, None, work)}
        needs_our_passes = self.device.tuning.needs_our_passes
        result = await routes.follow(first, by_lld, work, needs_our_passes, "lld alone")
        death = diagnostics.death_in(first) if isinstance(first, Failed) else ""
        if death and isinstance(result, Result):
            # The next link must try our back end again, which orders the kernels otherwise.
            result = result._replace(
                value=Linked(death=death), observed=Declined(Why.BACK_END_CRASHED)
            )
        if isinstance(result, Failed) and isinstance(options, Declined):
            result = await self._overflow_of_lds(result, work) or result
        if isinstance(result, Failed) and isinstance(result.cause, Declined):
            return await self._explained(diagnostics.without_place(result.cause.reason), work)
        for path in inputs.paths:
            files.discard(path)
        return result

    async def _merge(self, work: Work) -> Merged | Declined | WaveccError:
        inputs = self.inputs.value
        if not inputs.paths:
            return Declined(Why.NOTHING_TO_LINK)
        await heap.prepare_workers(work)
        merge = partial(merging.run, work.engine.llvm.libllvm, inputs.paths, self.device.bitcode)
        need = memory.for_merging(sum(image.size for image in inputs.images))
        done, merged = await work.call("merge", merge, need)
        return merged or Declined(Why.MERGING_FAILED, done.describe())

    async def _by_our_back_end(self, merged: Merged | Declined | WaveccError, work: Work) -> Link:
        options = self.device.codegen_options
        if isinstance(options, Declined):
            return _failed(options)
        if not isinstance(merged, Merged):
            return _failed(merged)
        back_end = units.BackEnd(self.device, options, work, self.progress.value)
        if failure := await back_end.run(units.Input(self.others.value)):
            return _failed(failure)
        result = Result(Linked(back_end.outcome, merged.deferred), back_end.stderr)
        result = result._replace(observed=back_end.doubt or result.observed)
        linked = await self._lld(back_end.objects, result, work)
        error = await back_end.simulate() if isinstance(linked, Result) else None
        return _failed(error) if error else linked

    async def _overflow_of_lds(self, of_lld: Failed, work: Work) -> Failed | None:
        """lld gives only the total. Our back end names the variables, if it fails too."""
        if LDS_OVERFLOW not in str(of_lld.cause):
            return None
        job = self.device.job.without(Role.REMARKS, Role.REPORT)
        options = codegen_options.from_cc1(job, LINK, is_required=False)
        if isinstance(options, Declined) or not isinstance(await self._merge(work), Merged):
            return None
        back_end = units.BackEnd(self.device._replace(job=job), options, work)
        failure = await back_end.run(units.Input(self.others.value))
        return _failed(failure) if isinstance(failure, WaveccError) else None

    async def _lld(self, paths: Sequence[str], ours: Result[Linked] | None, work: Work) -> Link:
        """Without a result of our back end, it gets the bitcode, and may read any file."""
        if not paths:  # lld needs an input
            files.write(empty := f"{self.device.code_object}.a", b"!<arch>\n")
            paths = [empty]
        (lld,), inputs = self.device.link_tools, self.inputs.value
        lld = lld._replace(argv=(*lld.argv, *paths))
        if ours:
            done, result = await tools.run(lld, work), ours
        else:
            done, observed = await tools.observed(lld, paths[0], work)
            result = Result(Linked(), observed=observed)
        text = done.stderr
        for path, origin in zip(inputs.paths, inputs.objects, strict=True):
            text = text.replace(path, origin.place)
        if done.ok:
            return result._replace(stderr=result.stderr + text)
        return await self._explained(text.strip() or f"lld failed ({done.describe()})", work)

    async def _explained(self, failure: str, work: Work) -> Failed:
        """Once the modules are one, LLVM no longer knows which object a symbol came from."""
        inputs = self.inputs.value
        survey = partial(merging.survey, work.engine.llvm.libllvm, inputs.paths)
        symbols = (await work.call("", survey))[1] if inputs.paths else None
        missing, repeated = symbols if isinstance(symbols, merging.Symbols) else ({}, {})
        faults = []
        for name in dict.fromkeys(_UNDEFINED.findall(failure)):
            if users := missing.get(name):
                faults.append(f"undefined device symbol '{name}', used by {inputs.named(users)}")
        notes = relocatable.compiled_for(inputs.others) if faults else []
        for name, definers in repeated.items():
            faults.append(f"device symbol '{name}' is defined in {inputs.named(definers)}")
        if any(name.startswith("__hip_cuid_") for name in repeated):
            notes = [*notes, "those have the same unit ID; compile one of them with -cuid=TEXT"]
        first, *rest = faults[:_MOST_FAULTS] or [failure]
        return _failed(WaveccError(first, *(f"also, {fault}" for fault in rest), *notes))


def _failed(cause: Cause) -> Failed:
    return Failed(Route.WITHOUT_PCH, Stage.BACK_END, cause)
