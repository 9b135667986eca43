"""The device link for one target: from the objects' bitcode to a code object."""

import re
from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

from wavecc.backend import BackEndJob, Outcome, merging
from wavecc.backend.merging import Merged, Symbols
from wavecc.binary import relocatable
from wavecc.binary.relocatable import Object
from wavecc.build import back_end, findings
from wavecc.build.back_end import Objects
from wavecc.build.crash import Crash, Failure
from wavecc.build.journal import CACHE, Journal
from wavecc.cache import identity
from wavecc.cache.store import PASSES, Entry, Store, digest_of
from wavecc.errors import Declined, WaveccError
from wavecc.plan import Device
from wavecc.simulate import job as simulation
from wavecc.system import files, memory
from wavecc.targets.target_id import TargetId

_UNDEFINED = re.compile(r"undefined (?:hidden |protected )?symbol: (.*)")
_DEBUGGING = Declined("it can spread code with debug information over the cores")


class Linked(NamedTuple):
    outcome: Outcome = Outcome()
    stderr: str = ""
    deferred: Sequence[int] = ()  # the objects that were compiled with settings for the link


class TargetLink:
    def __init__(
        self,
        device: Device,
        target: TargetId,
        objects: Sequence[Object],
        libllvm: str,
        store: Store | None,
        journal: Journal,
    ) -> None:
        self.objects = [each for each in objects if each.image_for(target)]
        self._others = [each for each in objects if not each.image_for(target)]
        self._images = [x.data for each in objects if (x := each.image_for(target))]
        self._inputs = [f"{device.code_object}.{n}.bc" for n in range(len(self.objects))]
        self._device = device
        self._libllvm = libllvm
        self._store = store if isinstance(device.back_end, BackEndJob) else None
        self._journal = journal

    async def run(self) -> Linked | WaveccError | Crash:
        device, key = self._device, self._key()
        outputs = [device.code_object, *([device.simulated] * device.tuning.is_simulated)]
        if self._store and (found := self._store.get(PASSES, key)):
            for path, data in zip(outputs, found.blobs, strict=True):
                files.write(path, data)
            self._journal.note(CACHE, "hit")
            self._store.counts.update(["passes hit"])
            self._journal.advance(1, 1)
            return Linked(Outcome.from_json(found.fields[0]), *found.fields[1:])
        for path, image in zip(self._inputs, self._images, strict=True):
            files.write(path, image.head(image.size))
        result = await self._link()
        if self._store and isinstance(result, Linked):
            self._store.counts.update(["passes missed"])
            self._store.put(PASSES, key, Entry(result, [*map(files.read, outputs)]))
        for path in self._inputs:
            files.discard(path)
        return result

    def _key(self) -> str:
        if not self._store:
            return ""
        device, digests = self._device, [digest_of(x.head(x.size)) for x in self._images]
        cpu = simulation.processor() if device.tuning.is_simulated else ""
        linker = identity.of_files(device.link[:1], self._store.memos)
        return self._store.key(linker, device.link[1:-1], device.tuning, cpu, digests)

    async def _link(self) -> Linked | WaveccError | Crash:
        job = self._device.back_end
        made = job if isinstance(job, Declined) else await self._by_our_back_end(job)
        if isinstance(made, Linked | WaveccError):
            return made
        if not self._device.tuning.needs_our_passes:
            reason = made.reason if isinstance(made, Declined) else "our back end crashed"
            self._journal.note("lld alone", reason)
            return await self._lld(self._inputs, Linked())
        if isinstance(made, Declined):
            return await self._explained(findings.without_place(made.reason))
        return made

    async def _by_our_back_end(self, job: BackEndJob) -> Linked | Failure:
        device, journal = self._device, self._journal
        if not isinstance(merged := await self._merge(job), Merged):
            self._store = None  # as we do not know if its assembly reads files
            return merged
        self._store = None if merged.reads_files else self._store
        if merged.has_debug_information and not job.options.is_required and not merged.deferred:
            return _DEBUGGING
        settings = job.options._replace(has_debug_information=merged.has_debug_information)
        job = job._replace(options=settings)
        made = await back_end.run(device, job, {}, self._store, journal)
        if not isinstance(made, Objects):
            return made
        if self._store:
            journal.note(CACHE, made.count_in(self._store))
        linked = await self._lld(made.paths, Linked(made.outcome, made.stderr, merged.deferred))
        if isinstance(linked, Linked) and device.tuning.is_simulated:
            return await back_end.simulate(device, job, made.paths, made.outcome, journal) or linked
        return linked

    async def _merge(self, job: BackEndJob) -> Merged | Declined | WaveccError:
        if not self._inputs:
            return Declined("no object has code for this target")
        work = partial(merging.run, self._libllvm, self._inputs, job.bitcode)
        need = memory.for_merging(sum(each.size for each in self._images))
        done, merged = await self._journal.pool.call(work, need)
        self._journal.finished("merge", done)
        return merged or Declined(f"merging the objects failed ({done.describe()})")

    async def _lld(self, inputs: Sequence[str], result: Linked) -> Linked | WaveccError:
        if not inputs:  # lld needs one
            files.write(empty := f"{self._device.code_object}.a", b"!<arch>\n")
            inputs = [empty]
        done = await self._journal.run("link", (*self._device.link, *inputs))
        text = done.stderr
        for path, each in zip(self._inputs, self.objects, strict=True):
            text = text.replace(path, each.place)
        if done.ok:
            return result._replace(stderr=result.stderr + text)
        return await self._explained(text.strip() or f"lld failed ({done.describe()})")

    async def _explained(self, failure: str) -> WaveccError:
        """Once the modules are one, LLVM no longer knows which object a symbol came from."""
        work = partial(merging.survey, self._libllvm, self._inputs)
        found = (await self._journal.pool.call(work))[1] if self._inputs else None
        missing, repeated = found if isinstance(found, Symbols) else ({}, {})

        def named(numbers: Sequence[int]) -> str:
            return relocatable.listed([self.objects[each] for each in numbers])

        undefined = (x for x in dict.fromkeys(_UNDEFINED.findall(failure)) if x in missing)
        faults = [f"undefined device symbol '{x}', used by {named(missing[x])}" for x in undefined]
        notes = relocatable.compiled_for(self._others) if faults else []
        faults += [f"device symbol '{x}' is defined in {named(by)}" for x, by in repeated.items()]
        if any(each.startswith("__hip_cuid_") for each in repeated):
            notes = [*notes, "those have the same unit ID; compile one of them with -cuid=TEXT"]
        first, *rest = faults[:20] or [failure]
        return WaveccError(first, *(f"also, {each}" for each in rest), *notes)
