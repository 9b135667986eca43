"""Turning clang's jobs into ours. All that they write goes to the scratch folder first."""

import functools
import os
import re
from collections.abc import Mapping, Sequence

from wavecc import own_warnings
from wavecc.backend import BEFORE_LINK, LINK, WHOLE, CodegenOptions, codegen_options
from wavecc.binary import bundle
from wavecc.build import routes
from wavecc.clang_driver import amdgpu, clang_command
from wavecc.clang_driver.clang_jobs import Argv
from wavecc.clang_driver.job_graph import DeviceJobs, GpuJobs, Graph, values_of
from wavecc.engine import Hint, Output, Program
from wavecc.engine.core import Work
from wavecc.errors import Declined, Why
from wavecc.frontend import Cc1
from wavecc.frontend.cc1_flags import (
    BEFORE_LTO,
    BUNDLE,
    DIAGNOSTICS_FILE,
    DRIVERS_LLVM_OPTIONS,
    DWO_NAME,
    SIDE_FILES,
    Role,
)
from wavecc.own_warnings import OwnWarning
from wavecc.plan import (
    COMPILE,
    LINKER,
    Bundle,
    Command,
    Depfile,
    Device,
    DeviceLink,
    GpuCompile,
    HeaderRules,
    Host,
    LinkStage,
    Tool,
)
from wavecc.planner import cuids
from wavecc.request import Request
from wavecc.request.options import Kind
from wavecc.settings import TargetTuning
from wavecc.targets.target_id import TargetId
from wavecc.toolchain import llvm_install
from wavecc.toolchain.discovery import Toolchain

# Any other word may name a file, to read or to write.
_USUAL_IN_LINK = re.compile(
    r"-flavor|gnu|-m|elf64_amdgpu|-shared|-o|--no-undefined|--(?:no-)?whole-archive"
    r"|--lto-(?:partitions=|CGO)\d+|--fat-lto-objects|--compress-debug-sections=\w+"
    r"|-plugin-opt=(?!--?load\b)[^@]*"
    r"|-m64|-O\d|--gpu-name|sm_\w+|--output-file|-lineinfo|-g|--dont-merge-basicblocks|-v"
    r"|--return-at-end|--?maxrregcount=\d+|--warn-on-[-a-z]+"
)
# lld writes there only if it has bitcode to compile.
_OF_LTO_ALONE = ("-plugin-opt=dwo_dir=", "-plugin-opt=opt-remarks-filename=")
_USUAL_IN_BUNDLER = (
    r"-(?:type|bundle-align|targets|input|output)=.*|-verbose"
    r"|-64|-g|--create|--image3?=.*|/.*/wavecc-.*|--?compress[-\w=]*"
)
_FILES_AND_TARGETS = ("-targets=", "-input=", "-output=")
_PLAIN_BUNDLE_FLAGS = ("-type=o", f"-bundle-align={bundle.ALIGNMENT}")


class Maker:
    """It plans a command in which each source gets its own device code."""

    stage = WHOLE

    def __init__(self, request: Request, toolchain: Toolchain, work: Work) -> None:
        self.request, self.toolchain, self.work = request, toolchain, work
        self.environ, self.scratch = work.engine.environ, work.engine.scratch
        self._colour = _colour_flags(request, self.environ)
        self.is_eager = self.is_checked = False  # as in `HeaderRules`
        self.warnings: list[OwnWarning] = []

    @functools.cached_property
    def uses_new_driver(self) -> bool:
        return amdgpu.uses_new_driver(self.request, self.toolchain, self.work)

    def objection(self) -> Declined | None:
        return routes.why_whole_command(self.request)

    def recognise(self, jobs: Sequence[Argv]) -> Graph | Declined:
        if self.request.is_partial and not any(BUNDLE in argv for argv in jobs):
            from wavecc.clang_driver import partial_jobs

            return partial_jobs.recognise(jobs, self.request.targets)
        return self.recognise_whole(jobs)

    def recognise_whole(self, jobs: Sequence[Argv]) -> Graph | Declined:
        return clang_command.device_toolchain(self.request).recognise(self.toolchain, jobs)

    def for_plain_clang(self) -> tuple[bool, tuple[TargetId, ...]]:
        """Returns whether its output shows the CUID, and the targets that its link must find."""
        is_early = self.request.has(Kind.EARLY_PRODUCT, Kind.OTHER_PRODUCT)
        return is_early or self.request.is_device_only, ()

    def compile(self, jobs: GpuJobs, number: int) -> GpuCompile:
        prefix, source = f"{self.scratch}/{number}", jobs.jobs[0].source
        output = jobs.host.output if jobs.host else ""
        if jobs.bundler and not (jobs.host and jobs.host.has(BUNDLE)):
            output = values_of(jobs.bundler, "-output=")[0]
        diagnostics_file = jobs.jobs[0].last(DIAGNOSTICS_FILE)
        jobs, device_outputs = self._staged(jobs, output, prefix)
        embeds = bool(jobs.host and jobs.host.has(BUNDLE))
        waits = routes.why_host_waits(jobs.host) if jobs.host and embeds else None
        has_placeholder = embeds and not waits
        # Nothing is linked with a code object, so two of one source cannot clash.
        is_final = not jobs.host and all(device.link for device in jobs.devices)
        cuid = cuids.of(self.request, source, is_unique=not has_placeholder and not is_final)
        depfile, depfile_flags = self._depfile(jobs)
        devices = tuple(self.device(device, cuid, depfile_flags) for device in jobs.devices)
        host, ours = None, [device.job for device in devices]
        if jobs.host:
            # With -v always, a result from the cache can show the search path too.
            job = jobs.host._replace(output=f"{prefix}-host.o").without("-v").adding("-v")
            ours.append(job := self._own_job(job, cuid, depfile_flags))
            rules = self._header_rules(job)
            host = Host(job, Hint(rules), self._checks_launches(), has_placeholder, waits)
            host = host._replace(holds_package=embeds and self.request.is_relocatable)
        return GpuCompile(
            source=source,
            devices=devices,
            bundle=self._bundle_of_file(jobs, devices, host, f"{prefix}.bundle"),
            host=host,
            output=output,
            depfile=depfile,
            weakens_cuid=bool(cuid) and has_placeholder,
            surveyed=self._surveyed(host, devices),
            is_host_first=jobs.is_host_first,
            device_outputs=device_outputs,
            side_files=_places_of_side_files(ours, jobs.jobs),
            diagnostics_file=diagnostics_file,
        )

    def _staged(self, jobs: GpuJobs, output: str, prefix: str) -> tuple[GpuJobs, dict[str, str]]:
        has_side_files = any(job.has(name) for job in jobs.jobs for name in SIDE_FILES)
        if jobs.bundler and not has_side_files and not self.request.has(Kind.TIME_TRACE):
            return jobs, {}
        from wavecc.planner import staging

        return staging.staged(jobs, self.request, output, prefix)

    def _depfile(self, jobs: GpuJobs) -> tuple[Depfile | None, tuple[str, ...]]:
        """Each job also writes one of its own, as only clang knows the system's headers."""
        job = jobs.jobs[-1]
        if not (path := job.last("-dependency-file")):
            return None, ("-sys-header-deps",)
        others = (*job.values("-fdepfile-entry="), *self.request.tuning.files)
        wanted = Depfile(path, tuple(job.values("-MT")), job.has("-MP"), others)
        return wanted, ("-sys-header-deps",) if job.has("-sys-header-deps") else ()

    def _checks_launches(self) -> bool:
        severity = own_warnings.severity(own_warnings.LAUNCH_BOUNDS, self.request.flags)
        is_possible = bool(self.toolchain.llvm.libllvm) and not self.request.is_partial
        return severity is not None and is_possible

    def _surveyed(self, host: Host | None, devices: Sequence[Device]) -> Host | None:
        inferring = [device.tuning for device in devices if device.tuning.infers_bounds]
        if inferring and not host:
            from wavecc.clang_driver import tuning_flags

            self.warnings += tuning_flags.lost_bounds(inferring[0], Declined(Why.NO_HOST))
        return host if inferring else None

    def tuning_of(self, target: str) -> TargetTuning:
        by_target = self.request.tuning.by_target if self.request.generates_device_code else {}
        return by_target.get(target, TargetTuning())

    def codegen_options(self, job: Cc1, stage: str, is_required: bool) -> CodegenOptions | Declined:
        if not (llvm := self.toolchain.llvm).libllvm:
            return Declined(Why.NO_LIBLLVM, llvm.name, llvm_install.cure_for_library(llvm))
        options = codegen_options.from_cc1(job, stage, is_required)
        if isinstance(options, Declined):
            return options
        if any(option not in DRIVERS_LLVM_OPTIONS for option in options.llvm_options):
            from wavecc.cache import named_files

            options = options._replace(named_files=named_files.of(options.llvm_options))
        fuses = options.fuse_everywhere and llvm.version.has_fusion_option
        return options._replace(fuse_everywhere=fuses)

    def device(self, jobs: DeviceJobs, cuid: str, depfile_flags: Sequence[str]) -> Device:
        target = bundle.target_of(jobs.entry_id)
        asked = self.tuning_of(target)
        # These come from clang's own job. Each unit adds its tuning to them later.
        is_linked_here = bool(jobs.link) and jobs.compile.has("-emit-llvm-bc")
        stage = BEFORE_LINK if is_linked_here else self.stage
        if stage == BEFORE_LINK:
            jobs = jobs._replace(compile=jobs.compile.with_role(Role.BACK_END, BEFORE_LTO))
        options, link_stage = (
            self.codegen_options(jobs.compile, stage, asked.needs_our_passes),
            None,
        )
        if is_linked_here:
            jobs, planned = self._link_stage(jobs, asked)
            if isinstance(planned, Declined):
                options = planned
            elif isinstance(options, CodegenOptions):
                # How lld parts a module shows in its code, so there it may have to do the work.
                is_ours = options.level > 0 and not planned.options.is_partitioned
                options = options._replace(keeps_names=True, is_linked_by_us=is_ours)
                link_stage = planned
        tuning = routes.remaining_tuning(asked, target, options)
        if tuning != asked and isinstance(options, Declined):
            from wavecc.clang_driver import tuning_flags

            self.warnings += tuning_flags.lost_bounds(asked, options)
        job = self._own_job(clang_command.tuned_job(jobs.compile, tuning), cuid, depfile_flags)
        tools, why_uncached = self._link_tools(jobs, job)
        outputs = [jobs.code_object, *job.side_files]
        if job.platform.emits_assembly and jobs.link:  # the bundle may hold the assembler's input
            outputs.append(job.output)
        return Device(
            target=target,
            entry_id=jobs.entry_id,
            job=job,
            headers=Hint(self._header_rules(job)),
            codegen_options=options,
            tuning=tuning,
            link_tools=tools,
            linker=Program(jobs.link[0]) if jobs.link else None,
            outputs=tuple(map(Output, outputs)),
            why_uncached=why_uncached,
            link_stage=link_stage,
        )

    def _link_stage(
        self, jobs: DeviceJobs, tuning: TargetTuning
    ) -> tuple[DeviceJobs, LinkStage | Declined]:
        """Also returns the jobs with the tuning that lld can take, in case it does the work."""
        from wavecc.planner.lto_links import LtoLink
        from wavecc.request import tuning_choice

        if not tuning_choice.only_ours(self.request):  # clang's own options do not reach its link
            tuning = tuning._replace(flags={})
        output, llvm = jobs.compile.output, self.toolchain.llvm
        lld = tuple(word for word in jobs.link if word not in ("-o", jobs.code_object, output))
        lto = LtoLink(lld, jobs.compile.last("-triple"), tuning, llvm.clang, output)
        options = lto.completed(self.codegen_options(lto.untuned, LINK, tuning.needs_our_passes))
        jobs = jobs._replace(link=(*jobs.link, *lto.tuning_for_lld))
        if isinstance(options, Declined):
            return jobs, options
        return jobs, LinkStage(options, lto.tuning, Hint(lto.job))

    def _link_tools(self, jobs: DeviceJobs, job: Cc1) -> tuple[tuple[Tool, ...], Declined | None]:
        """Returns them, and why their result is of no use to another command."""
        if not jobs.link:
            return (), None
        has_bitcode = not job.has(job.platform.code_action)
        link = tuple(x for x in jobs.link if has_bitcode or not x.startswith(_OF_LTO_ALONE))
        words = [word for word in link[1:] if word not in (jobs.code_object, job.output)]
        is_observed = has_bitcode or not all(map(_USUAL_IN_LINK.fullmatch, words))
        tool = Tool("link", link, is_observed=is_observed)
        if job.platform.emits_assembly:  # the assembler can take longer than all of LLVM
            inputs = () if is_observed else (job.output,)
            tool = tool._replace(name="assemble", inputs=inputs, output=jobs.code_object)
        own = next((os.path.basename(word) for word in words if self.scratch in word), "")
        unbundlers = (Tool("unbundle", argv) for argv in jobs.unbundlers)
        return (*unbundlers, tool), Declined(Why.UNUSUAL_LINK, own) if own else None

    def _bundle_of_file(
        self, jobs: GpuJobs, devices: Sequence[Device], host: Host | None, staged: str
    ) -> Bundle | None:
        if not jobs.bundler:
            return None
        if host and host.job.has(BUNDLE):
            return self.bundle(host.job.last(BUNDLE), jobs.bundler, jobs.host_entry_id, devices)
        argv = [word for word in jobs.bundler if not word.startswith("-output=")]
        if host:  # it is the last input
            argv.remove(f"-input={values_of(jobs.bundler, '-input=')[-1]}")
            argv.append(f"-input={host.job.output}")
        planned = self.bundle(staged, (*argv, f"-output={staged}"), jobs.host_entry_id, devices)
        return planned._replace(holds_host=bool(host))

    def bundle(
        self, path: str, argv: Argv, host_entry_id: str, devices: Sequence[Device]
    ) -> Bundle:
        stored_id = f"{host_entry_id}-"  # the bundler adds a dash, for the empty target ID
        flags = tuple(word for word in argv[1:] if not word.startswith(_FILES_AND_TARGETS))
        if flags == _PLAIN_BUNDLE_FLAGS and host_entry_id.count("-") == 4:
            return Bundle(path, stored_id, None)
        variables = clang_command.variables(self.toolchain, self.environ)
        if value := self.environ.get(bundle.COMPRESSION_VARIABLE):
            variables[bundle.COMPRESSION_VARIABLE] = value
        inputs: tuple[str, ...] = ()
        if all(re.fullmatch(_USUAL_IN_BUNDLER, word, re.DOTALL) for word in argv[1:]):
            # Compressing takes long enough to be worth caching.
            made = (x.path for device in devices for x in device.outputs)
            aside = {path for device in devices for path in device.job.side_files}
            made = (path for path in made if path not in aside)
            inputs = tuple(dict.fromkeys((*values_of(argv, "-input="), *made)))
        return Bundle(path, stored_id, Tool("bundle", argv, inputs, path, variables))

    def commands(self, graph: Graph) -> tuple[tuple[Command, ...], DeviceLink | None]:
        return tuple(self._command(argv, number) for number, argv in enumerate(graph.others)), None

    def _command(self, argv: Argv, number: int) -> Command:
        position = argv.index("-o") + 1
        output = staged = argv[position]
        if argv[1] not in ("-cc1", "-cc1as") and not os.path.basename(argv[0]).endswith("as"):
            # A linker puts the output's path into maps and depfiles, so it must get the real one.
            return Command(LINKER, argv, output, output)
        if not output.startswith(f"{self.scratch}/"):
            staged = f"{self.scratch}/output-{number}"
        argv = (*argv[:position], staged, *argv[position + 1 :])
        if argv[1] == "-cc1":
            return Command(COMPILE, (*argv, *self._colour), staged, output)
        return Command("assembler", argv, staged, output)

    def _own_job(self, job: Cc1, cuid: str, depfile_flags: Sequence[str]) -> Cc1:
        job = job.adding(*self._colour).without(Role.DEPFILE)
        job = job.adding("-MT", "job", "-dependency-file", f"{job.output}.d", *depfile_flags)
        job = job.with_staged_side_files()
        if job.last(DWO_NAME).startswith(f"{self.scratch}/"):
            # Under -gsplit-dwarf=single, clang names a temporary object, which no debugger finds.
            name = f"{job.last('-main-file-name')}-{job.processor}.o"
            job = job.without(DWO_NAME).adding(DWO_NAME, name)
        return job.without("-cuid=").adding(f"-cuid={cuid}") if cuid else job

    def _header_rules(self, job: Cc1) -> HeaderRules:
        version, include = self.toolchain.llvm.version, self.toolchain.runtime_include
        homes = version.homes_constexpr_classes and job.last("-debug-info-kind=") == "constructor"
        return HeaderRules(job, include, self.is_eager, self.is_checked, homes)


def _places_of_side_files(ours: Sequence[Cc1], clangs: Sequence[Cc1]) -> dict[str, str]:
    """Returns where each belongs, by where it is staged. A later one may replace an earlier one."""
    pairs = zip(ours, clangs, strict=True)
    named = ((a.last(name), b.last(name)) for a, b in pairs for name in SIDE_FILES if a.has(name))
    return {staged: place for staged, place in named if staged != place}


def _colour_flags(request: Request, environ: Mapping[str, str]) -> tuple[str, ...]:
    """The jobs write to a pipe, so they cannot tell that a terminal is reading."""
    flag = request.last(Kind.COLOUR)
    is_automatic = flag is None or flag.value == "auto"
    return ("-fcolor-diagnostics",) if is_automatic and request.has_colour(environ) else ()
