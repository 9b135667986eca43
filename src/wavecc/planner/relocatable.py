"""All that `-fgpu-rdc` changes in a plan: objects hold bitcode, and a device link follows."""

import os
from collections.abc import Sequence

from wavecc.backend import BEFORE_LINK, LINK
from wavecc.binary import bundle
from wavecc.build import routes
from wavecc.clang_driver import link_inputs, relocatable_jobs
from wavecc.clang_driver.clang_jobs import Argv
from wavecc.clang_driver.job_graph import (
    Graph,
    LldJob,
    WrappedLink,
    is_wrapper,
    output_of,
    values_of,
)
from wavecc.engine import Hint, Output, Program
from wavecc.errors import Declined, Why
from wavecc.plan import Command, Device, DeviceLink, Tool
from wavecc.planner.compiles import Maker
from wavecc.planner.lto_links import LtoLink
from wavecc.settings import TargetTuning
from wavecc.targets.target_id import TargetId


class RelocatableMaker(Maker):
    stage = BEFORE_LINK

    def objection(self) -> Declined | None:
        return super().objection() or routes.why_not_relocatable(self.request)

    def recognise_whole(self, jobs: Sequence[Argv]) -> Graph | Declined:
        if not self.uses_new_driver:
            return relocatable_jobs.recognise(jobs)
        graph = relocatable_jobs.recognise_packages(jobs)
        if isinstance(graph, Declined) or not self.request.links:
            return graph
        from wavecc.clang_driver import wrapped_link

        if not graph.others or not is_wrapper(graph.others[-1]):
            return Declined(Why.WRAPPED_LINK, "no program or shared library to make")
        link = wrapped_link.parted(graph.others[-1], graph.compiles, self.work)
        if isinstance(link, Declined):
            return link
        targets = [bundle.target_of(job.entry_id) for job in (link.targets if link else ())]
        return routes.why_not_these_targets(self.request, targets) or graph._replace(link=link)

    def for_plain_clang(self) -> tuple[bool, tuple[TargetId, ...]]:
        return True, () if self.request.unlisted_processor else self.request.targets

    def tuning_of(self, target: str) -> TargetTuning:
        return super().tuning_of(target).before_link()

    def commands(self, graph: Graph) -> tuple[tuple[Command, ...], DeviceLink | None]:
        if not (jobs := graph.link):
            return super().commands(graph)
        if isinstance(jobs, WrappedLink):
            return self._wrapped(graph, jobs)
        linker = tuple(jobs.originals.get(word, word) for word in graph.others[-1])
        commands, _ = super().commands(graph._replace(others=(*graph.others[:-1], linker)))
        coming = {compiled.host.output for compiled in graph.compiles if compiled.host}
        known = {*jobs.originals.values(), *coming}
        objects = (word for word in linker if word in known)
        # In clang's order, as the first of several weak definitions wins. It takes device code
        # from an archive even if the host takes a shared library instead.
        inputs = link_inputs.of((linker[0], *objects, *jobs.archives, *linker[1:]), coming)
        devices = tuple(map(self._linked_device, jobs.targets))
        path = values_of(jobs.bundler, "-output=")[0]
        return commands, DeviceLink(
            devices=devices,
            inputs=tuple(inputs),
            bundle=self.bundle(path, jobs.bundler, jobs.host_entry_id, devices),
            unbundler=(jobs.bundler[0], "-unbundle", "-type=o", f"-targets={jobs.host_entry_id}"),
            assembler=jobs.assembler,
            assembly=jobs.assembler[-2],
            object=output_of(jobs.assembler) or "",
        )

    def _wrapped(self, graph: Graph, jobs: WrappedLink) -> tuple[tuple[Command, ...], DeviceLink]:
        path, devices = (
            values_of(jobs.bundler, "-output=")[0],
            (*map(self._linked_device, jobs.targets),),
        )
        at, registering = jobs.linker.index("-o") + 2, f"{path}.o"
        linker = (*jobs.linker[:at], registering, *jobs.linker[at:])
        commands, _ = super().commands(graph._replace(others=(*graph.others[:-1], linker)))
        bundled = self.bundle(path, jobs.bundler, jobs.host_entry_id, devices)
        return commands, DeviceLink(devices, jobs.inputs, bundled, registering, jobs.wrapper)

    def _linked_device(self, link: LldJob) -> Device:
        target, llvm = bundle.target_of(link.entry_id), self.toolchain.llvm
        given = (super().tuning_of(target), llvm.clang, f"{link.code_object}.o")
        lto = LtoLink(link.lld, link.triple, *given)
        # Another LLVM's lld may not read our bitcode.
        is_required = lto.tuning.is_set or bool(llvm.borrowed_lld_folder)
        options = lto.completed(self.codegen_options(lto.untuned, LINK, is_required))
        lld = (*link.lld, *lto.tuning_for_lld, "-o", link.code_object)
        own = next((os.path.basename(word) for word in link.lld if self.scratch in word), "")
        return Device(
            target=target,
            entry_id=link.entry_id,
            job=lto.job.adding("-w") if "-w" in self.request.flags else lto.job,
            headers=Hint(Declined(Why.NO_GPU_SOURCE)),
            codegen_options=options,
            tuning=routes.remaining_tuning(lto.tuning, target, options),
            link_tools=(Tool("link", lld),),
            linker=Program(lld[0]),
            outputs=(Output(link.code_object),),
            why_uncached=Declined(Why.UNUSUAL_LINK, own) if own else None,
        )
