"""Turning clang's jobs into ours. All that they write goes to the scratch folder first."""

import os
import re
from collections.abc import Mapping, Sequence

from wavecc import own_warnings
from wavecc.backend import WHOLE, codegen_options
from wavecc.binary import bundle
from wavecc.build import routes
from wavecc.clang_driver import clang_command
from wavecc.clang_driver.clang_jobs import Argv
from wavecc.clang_driver.job_graph import DeviceJobs, GpuJobs, Graph, values_of
from wavecc.engine import Hint, Output, Program
from wavecc.engine.core import Work
from wavecc.errors import Declined, Why
from wavecc.frontend import Cc1
from wavecc.frontend.cc1_flags import DWO_NAME, DWO_OUTPUT, Role
from wavecc.own_warnings import OwnWarning
from wavecc.plan import (
    COMPILE,
    DWO,
    LINKER,
    Bundle,
    Command,
    Depfile,
    Device,
    DeviceLink,
    GpuCompile,
    HeaderRules,
    Host,
    Tool,
)
from wavecc.planner import cuids
from wavecc.request import Request
from wavecc.request.options import Kind
from wavecc.settings import TargetTuning
from wavecc.targets.target_id import TargetId
from wavecc.toolchain.discovery import Toolchain

# Any other word may name a file, to read or to write.
_USUAL_IN_LINK = re.compile(
    r"-flavor|gnu|-m|elf64_amdgpu|-shared|-o|--no-undefined|--(?:no-)?whole-archive"
    r"|--lto-(?:partitions=|CGO)\d+|-plugin-opt=[^/]*|--compress-debug-sections=\w+"
    r"|-m64|-O\d|--gpu-name|sm_\w+|--output-file|-lineinfo|-g|--dont-merge-basicblocks|-v"
    r"|--return-at-end|--?maxrregcount=\d+|--warn-on-[-a-z]+"
)
_DWO_FOLDER = "-plugin-opt=dwo_dir="  # lld writes there only if it has bitcode to compile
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
        self.request, self.toolchain = request, toolchain
        self.environ, self.scratch = work.engine.environ, work.engine.scratch
        self._colour = _colour_flags(request, self.environ)
        self.is_eager = self.is_checked = False  # as in `HeaderRules`
        self.warnings: list[OwnWarning] = []

    def objection(self) -> Declined | None:
        return routes.why_whole_command(self.request)

    def recognise(self, jobs: Sequence[Argv]) -> Graph | Declined:
        return clang_command.device_toolchain(self.request).recognise(self.toolchain, jobs)

    def for_plain_clang(self) -> tuple[bool, tuple[TargetId, ...]]:
        """Returns whether its output shows the CUID, and the targets that its link must find."""
        return self.request.has(Kind.OTHER_PRODUCT), ()

    def compile(self, jobs: GpuJobs, number: int) -> GpuCompile:
        job = jobs.host._replace(output=f"{self.scratch}/{number}-host.o")
        has_placeholder, waits = self.embedding(job)
        depfile = None
        if path := job.last("-dependency-file"):
            depfile = Depfile(
                path, tuple(job.values("-MT")), job.has("-MP"), self.request.tuning.files
            )
        # Each job writes a depfile of its own. Only clang knows which headers are the system's.
        depfile_flags = ("-sys-header-deps",) if not depfile or job.has("-sys-header-deps") else ()
        cuid = cuids.of(self.request, job.source, is_unique=not has_placeholder)
        devices = tuple(self.device(device, cuid, depfile_flags) for device in jobs.devices)
        # With -v always, a result from the cache can show the search path too.
        job = self._own_job(job.without("-v").adding("-v"), cuid, depfile_flags)
        rules = self._header_rules(job)
        severity = own_warnings.severity(own_warnings.LAUNCH_BOUNDS, self.request.flags)
        clangs = (*(device.compile for device in jobs.devices), jobs.host)
        ours = (*(device.job for device in devices), job)
        pairs = zip(ours, clangs, strict=True)
        return GpuCompile(
            source=job.source,
            devices=devices,
            bundle=self.bundle_of_file(jobs, devices, job.output),
            host=Host(job, Hint(rules), severity is not None, has_placeholder, waits),
            output=jobs.host.output,
            depfile=depfile,
            weakens_cuid=bool(cuid) and has_placeholder,
            dwo_files={
                a.last(DWO_OUTPUT): b.last(DWO_OUTPUT) for a, b in pairs if b.has(DWO_OUTPUT)
            },
        )

    def embedding(self, host: Cc1) -> tuple[bool, Declined | None]:
        """Returns whether the host has a placeholder for the bundle, or why it waits for that."""
        waits = routes.why_host_waits(host)
        return not waits, waits

    def tuning_of(self, target: str) -> TargetTuning:
        return self.request.tuning.by_target.get(target, TargetTuning())

    def device(self, jobs: DeviceJobs, cuid: str, depfile_flags: Sequence[str]) -> Device:
        target = bundle.target_of(jobs.entry_id)
        asked = self.tuning_of(target)
        # These come from clang's own job. Each unit adds its tuning to them later.
        options = codegen_options.from_cc1(jobs.compile, self.stage, asked.needs_our_passes)
        tuning = routes.remaining_tuning(asked, target, options)
        if tuning != asked and isinstance(options, Declined):
            from wavecc.clang_driver import tuning_flags

            self.warnings += tuning_flags.lost_bounds(asked, options)
        job = self._own_job(clang_command.tuned_job(jobs.compile, tuning), cuid, depfile_flags)
        link = tuple(word for word in jobs.link if not word.startswith(_DWO_FOLDER))
        words = (word for word in link[1:] if word not in (jobs.code_object, job.output))
        unusual = next((word for word in words if not _USUAL_IN_LINK.fullmatch(word)), "")
        tools, outputs = [Tool("unbundle", argv) for argv in jobs.unbundlers], [jobs.code_object]
        if job.platform.emits_assembly:
            # The assembler can take longer than all of LLVM, and the bundle may hold its input.
            inputs = () if unusual else (job.output,)
            tools.append(Tool("assemble", jobs.link, inputs, jobs.code_object))
            outputs.append(job.output)
        elif jobs.link:
            is_plain = not unusual and job.has(job.platform.code_action)
            tools.append(Tool("link", link if is_plain else jobs.link))
        outputs += job.values(DWO_OUTPUT)
        return Device(
            target=target,
            entry_id=jobs.entry_id,
            job=job,
            headers=Hint(self._header_rules(job)),
            codegen_options=options,
            tuning=tuning,
            link_tools=tuple(tools),
            linker=Program(jobs.link[0]) if jobs.link else None,
            outputs=tuple(map(Output, outputs)),
            why_uncached=Declined(Why.UNUSUAL_LINK, os.path.basename(unusual)) if unusual else None,
        )

    def bundle_of_file(self, jobs: GpuJobs, devices: Sequence[Device], host: str) -> Bundle:
        path = jobs.host.last("-fcuda-include-gpubinary")
        return self.bundle(path, jobs.bundler, jobs.host_entry_id, devices)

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
            made = (output.path for device in devices for output in device.outputs)
            made = (path for path in made if not path.endswith(DWO))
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
        if job.has(DWO_OUTPUT):
            job = job.without(DWO_OUTPUT).adding(DWO_OUTPUT, job.output + DWO)
        if job.last(DWO_NAME).startswith(f"{self.scratch}/"):
            # Under -gsplit-dwarf=single, clang names a temporary object, which no debugger finds.
            name = f"{job.last('-main-file-name')}-{job.last('-target-cpu')}.o"
            job = job.without(DWO_NAME).adding(DWO_NAME, name)
        return job.without("-cuid=").adding(f"-cuid={cuid}") if cuid else job

    def _header_rules(self, job: Cc1) -> HeaderRules:
        return HeaderRules(job, self.toolchain.runtime_include, self.is_eager, self.is_checked)


def _colour_flags(request: Request, environ: Mapping[str, str]) -> tuple[str, ...]:
    """The jobs write to a pipe, so they cannot tell that a terminal is reading."""
    flag = request.last(Kind.COLOUR)
    is_automatic = flag is None or flag.value == "=auto"
    is_plain = environ.get("NO_COLOR") or environ.get("TERM", "dumb") == "dumb"
    return ("-fcolor-diagnostics",) if is_automatic and not is_plain and os.isatty(2) else ()
