"""All that `-fgpu-rdc` changes in a plan: objects hold bitcode, and a device link follows."""

import re
from collections.abc import Sequence

from wavecc.backend import BEFORE_LINK, LINK, CodegenOptions, remarks
from wavecc.binary import bundle
from wavecc.build import routes
from wavecc.clang_driver import clang_command, link_inputs, relocatable_jobs
from wavecc.clang_driver.clang_jobs import Argv
from wavecc.clang_driver.job_graph import DeviceJobs, Graph, LldJob, output_of, values_of
from wavecc.engine import Hint, Output, Program
from wavecc.errors import Declined, Why
from wavecc.frontend import Cc1
from wavecc.frontend.cc1_flags import BEFORE_LTO, Role
from wavecc.plan import Command, Device, DeviceLink, Tool
from wavecc.planner.compiles import Maker
from wavecc.settings import TargetTuning, knobs
from wavecc.targets.target_id import TargetId

_OPTION = "-plugin-opt="
_USUAL = re.compile(
    r"-flavor|gnu|-m|elf64_amdgpu|-shared|--no-undefined|--lto-(?:partitions=|CGO)\d+"
    r"|-plugin-opt=(?:-.*|mcpu=.*|O[0-3])|--fat-lto-objects|--compress-debug-sections=\w+"
)
# Our back end lacks these, and lld sets them whether it is asked or not.
_SECTIONS = ("-function-sections=1", "-data-sections=1")


class RelocatableMaker(Maker):
    stage = BEFORE_LINK

    def objection(self) -> Declined | None:
        return super().objection() or routes.why_not_relocatable(self.request)

    def recognise_whole(self, jobs: Sequence[Argv]) -> Graph | Declined:
        return relocatable_jobs.recognise(jobs)

    def for_plain_clang(self) -> tuple[bool, tuple[TargetId, ...]]:
        return True, () if self.request.unlisted_processor else self.request.targets

    def tuning_of(self, target: str) -> TargetTuning:
        return super().tuning_of(target).before_link()

    def device(self, jobs: DeviceJobs, cuid: str, depfile_flags: Sequence[str]) -> Device:
        job = jobs.compile.with_role(Role.BACK_END, BEFORE_LTO)
        return super().device(jobs._replace(compile=job), cuid, depfile_flags)

    def commands(self, graph: Graph) -> tuple[tuple[Command, ...], DeviceLink | None]:
        if not (jobs := graph.link):
            return super().commands(graph)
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

    def _linked_device(self, link: LldJob) -> Device:
        target, llvm = bundle.target_of(link.entry_id), self.toolchain.llvm
        tuning = super().tuning_of(target)
        # A bound is for the files of one command, and a library's kernels may need larger blocks.
        flags = {name: value for name, value in tuning.flags.items() if name != knobs.BOUND}
        tuning = tuning._replace(flags=flags)
        untuned = _as_cc1(link.lld, llvm.clang, f"{link.code_object}.o")
        if "-w" in self.request.flags:
            untuned = untuned.adding("-w")
        job = clang_command.tuned_job(untuned, tuning._replace(entries=()))
        added = job.values("-mllvm")[len(untuned.values("-mllvm")) :]
        # Another LLVM's lld may not read our bitcode.
        options = self._options(link.lld, untuned, tuning.is_set or bool(llvm.borrowed_lld_folder))
        lld = (*link.lld, *(_OPTION + option for option in added), "-o", link.code_object)
        return Device(
            target=target,
            entry_id=link.entry_id,
            job=job,
            headers=Hint(Declined(Why.NO_GPU_SOURCE)),
            codegen_options=options,
            tuning=routes.remaining_tuning(tuning, target, options),
            link_tools=(Tool("link", lld),),
            linker=Program(lld[0]),
            outputs=(Output(link.code_object),),
            why_uncached=options if isinstance(options, Declined) else None,
        )

    def _options(self, lld: Argv, job: Cc1, is_required: bool) -> CodegenOptions | Declined:
        for word in lld[1:]:
            if not _USUAL.fullmatch(word):
                return Declined(Why.UNHANDLED_LINKER_FLAG, word)
        options = self.codegen_options(job, LINK, is_required)
        if isinstance(options, Declined):
            return options
        partitions = ["1", *values_of(lld, "--lto-partitions=")][-1]
        return options._replace(is_partitioned=partitions != "1")


def _as_cc1(lld: Argv, clang: str, output: str) -> Cc1:
    """Returns the job that would set up the optimiser and the code generator as these flags do."""
    words, level = ["-triple", "amdgcn-amd-amdhsa", "-emit-obj", "-discard-value-names"], "O2"
    words += ["-mrelocation-model", "pic", "-pic-level", "2"]
    for option in values_of(lld, _OPTION):
        name, _, value = option.partition("=")
        if name == "mcpu":
            words += ["-target-cpu", value]
        elif name == "-mattr":
            words += [word for feature in value.split(",") for word in ("-target-feature", feature)]
        elif name in remarks.FLAGS:
            words.append(f"{remarks.FLAGS[name]}={value}")
        elif name.startswith("-") and option not in _SECTIONS:
            words += ["-mllvm", option]
        elif name.startswith("O"):
            level = name
    if level > "O1":
        words += ["-vectorize-loops", "-vectorize-slp"]
    return Cc1(clang, (), output, "ir", "").adding(f"-{level}", *words)
