"""From a request to a plan."""

import os
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from wavecc.backend import BackEndJob, codegen_options
from wavecc.binary import bundle
from wavecc.build import header_cache, steps
from wavecc.clang_driver import (
    clang_command,
    clang_jobs,
    job_graph,
    known_jobs,
)
from wavecc.clang_driver.clang_jobs import Argv
from wavecc.clang_driver.job_graph import DeviceJobs, GpuJobs, Graph
from wavecc.cluster import setting as cluster_setting
from wavecc.errors import Declined, WaveccError, Why
from wavecc.frontend import Cc1, base_header
from wavecc.frontend.cc1_flags import Role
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
    Pass,
    PlainClang,
    Plan,
)
from wavecc.planner import assembly_only, ccache, cuids
from wavecc.request import Request
from wavecc.request.options import Kind
from wavecc.settings import TargetTuning
from wavecc.simulate import library as simulator
from wavecc.simulate.library import Library
from wavecc.system import files, slots
from wavecc.system.slots import Parallelism
from wavecc.toolchain import discovery
from wavecc.toolchain.discovery import Toolchain

_SHOWING = (Kind.VERBOSE, Kind.DRY_RUN)


def plan(
    request: Request, toolchain: Toolchain, environ: Mapping[str, str], scratch: str
) -> Plan | PlainClang:
    if assembly_only.is_ours(request):
        whole = _plan(assembly_only.as_compile(request), toolchain, environ, scratch)
        if isinstance(whole, Plan):
            return assembly_only.trimmed(whole, request)
    return _plan(request, toolchain, environ, scratch)


def _plan(
    request: Request, toolchain: Toolchain, environ: Mapping[str, str], scratch: str
) -> Plan | PlainClang:
    command = clang_command.build(request, toolchain, scratch)
    library = _simulator_library(request, toolchain, scratch)
    if library:
        command += ("-no-hip-rt", "-Xlinker", library.output, *simulator.LINK_FLAGS)
    variables = clang_command.variables(toolchain, environ)
    cache = header_cache.opened(toolchain.llvm, environ)

    def plain(why: Declined, is_rejected: bool = False) -> PlainClang:
        from wavecc.clang_driver import tuning_flags

        warnings = () if is_rejected else tuning_flags.check(request, why)
        shown = (each.words[0] for each in request.arguments if each.kind in _SHOWING)
        output = None if request.has(Kind.DRY_RUN) else request.output
        argv = (
            command[0],
            *shown,
            *cuids.for_driver(request),
            *clang_command.tuned(command, request)[1:],
        )
        root = files.temporary_root(environ)
        rest = (warnings, library, cache, ccache.epilogue(request, toolchain, environ))
        whole = PlainClang(argv, variables, why.reason, output, root, *rest)
        return _job_by_job(whole, request, scratch)

    if declined := _for_clang_alone(request):
        return plain(declined)
    if isinstance(cache, Declined) or request.links:  # a link depends on the libraries there are
        listing = clang_jobs.ask(command, scratch)
    else:
        inputs = [each.path for each in request.inputs]
        listing = known_jobs.ask(command, inputs, scratch, environ, cache.store)
    if not listing.ok:
        return plain(Declined(Why.COMMAND_REJECTED), is_rejected=True)
    if f"clang version {(major := toolchain.llvm.major)}." not in listing.banner:
        return plain(Declined(Why.OTHER_CLANG_VERSION, toolchain.llvm.clang, str(major)))
    graph = clang_command.device_toolchain(request).recognise(request, toolchain, listing.jobs)
    if isinstance(graph, Declined):
        return plain(graph)
    if not isinstance(cache, Declined):
        # Building a header costs more than it saves, until a second compile uses it. One file for
        # one target is often a build system's probe, and no second one comes.
        passes = sum(len(jobs.devices) for jobs in graph.compiles)
        cache = cache._replace(builds_at_once=passes > 1)
    maker = _Maker(request, toolchain, scratch, variables, _colour_flags(request, environ))
    compiles = tuple(maker.compile(jobs, n) for n, jobs in enumerate(graph.compiles))
    commands, device_link = maker.commands(graph)
    return Plan(
        compiles=compiles,
        commands=commands,
        device_link=device_link,
        scratch=scratch,
        libllvm=toolchain.llvm.libllvm,
        lld=toolchain.llvm.lld,
        flags=tuple(request.flags),
        cache=cache,
        parallelism=Parallelism(
            request.jobs or len(os.sched_getaffinity(0)),
            slots.jobserver_of(environ),
            shares_cpus=request.jobs is None,
        ),
        is_verbose=request.has(Kind.VERBOSE),
        crash_folder=_crash_folder(request, environ),
        clang_banner=listing.banner,
        clang_diagnostics=listing.diagnostics,
        warnings=tuple(dict.fromkeys(_lost_bounds(request, compiles))),
        library=library,
        cluster=cluster_setting.of(environ),
    )


def _job_by_job(whole: PlainClang, request: Request, scratch: str) -> PlainClang:
    from wavecc.request import piped_inputs

    if not piped_inputs.needs_rewinding(request):
        return whole
    listing = clang_jobs.ask(whole.argv, scratch)
    said = listing.banner * request.has(Kind.VERBOSE) + listing.diagnostics
    return whole._replace(jobs=listing.jobs, diagnostics=said) if listing.ok else whole


def _simulator_library(request: Request, toolchain: Toolchain, scratch: str) -> Library | None:
    if not request.simulates:
        return None
    version = request.last(Kind.CODE_OBJECT_VERSION)
    if version and version.value not in ("5", "6"):
        raise WaveccError(f"the simulator cannot run {version.words[0]}; use 5 or 6")
    if not request.links or "-r" in request.flags or "--emit-static-lib" in request.flags:
        return None
    sdk = discovery.require_headers(toolchain.sdk)
    return simulator.of(toolchain.llvm.clang, sdk, f"{scratch}/simulator.o")


def _lost_bounds(request: Request, compiles: Sequence[GpuCompile]) -> Iterator[OwnWarning]:
    for device in (device for each in compiles for device in each.devices):
        asked = request.tuning.by_target.get(device.front_end.target)
        if asked and isinstance(device.back_end, Declined):
            from wavecc.clang_driver import tuning_flags

            yield from tuning_flags.lost_bounds(asked, device.back_end)


def _for_clang_alone(request: Request) -> Declined | None:
    if request.passthrough:
        return Declined(Why.PASSTHROUGH)
    if request.leaves_targets_to_clang:
        return Declined(Why.UNKNOWN_TARGETS)
    if not request.targets:
        return Declined(Why.NO_GPU_SOURCE)
    if flag := request.last(Kind.OTHER_PRODUCT, Kind.CLANG_ONLY, Kind.HOST_ONLY):
        return Declined(Why.CLANG_ONLY_FLAG, flag.words[0])
    if request.is_relocatable and (name := request.unlisted_processor):
        return Declined(Why.UNLISTED_PROCESSOR, name)
    if path := request.irregular_input:
        return Declined(Why.IRREGULAR_SOURCE, path)
    return None


def _crash_folder(request: Request, environ: Mapping[str, str]) -> str:
    if flag := request.last(Kind.CRASH_FOLDER):
        return flag.value
    return environ.get("CLANG_CRASH_DIAGNOSTICS_DIR") or files.temporary_root(environ)


def _colour_flags(request: Request, environ: Mapping[str, str]) -> tuple[str, ...]:
    """The jobs write to a pipe, so they cannot tell that a terminal is reading."""
    flag = request.last(Kind.COLOUR)
    automatic = flag is None or flag.value == "=auto"
    plain = environ.get("NO_COLOR") or environ.get("TERM", "dumb") == "dumb"
    return ("-fcolor-diagnostics",) if automatic and not plain and os.isatty(2) else ()


class _Maker(NamedTuple):
    """Turns clang's jobs into ours. All that they write goes to the scratch folder first."""

    request: Request
    toolchain: Toolchain
    scratch: str
    variables: Mapping[str, str]
    colour: tuple[str, ...]

    def compile(self, jobs: GpuJobs, number: int) -> GpuCompile:
        stem = f"{self.scratch}/{number}"
        host = jobs.host._replace(output=f"{stem}-host.o")
        placeholder: str | Declined | None = f"{stem}-placeholder"
        if self.request.is_relocatable:
            placeholder = None
        elif flag := host.first_with(Role.UNKNOWN):
            placeholder = Declined(Why.UNKNOWN_HOST_FLAG, flag.name)
        wanted = None
        if path := host.last("-dependency-file"):
            targets = tuple(host.values("-MT"))
            wanted = Depfile(path, targets, host.has("-MP"), self.request.tuning.files)
        unit_id = cuids.of(self.request, host.source, is_unique=not isinstance(placeholder, str))
        is_all_listed = not wanted or host.has("-sys-header-deps")
        devices = tuple(self._device(each, unit_id, is_all_listed) for each in jobs.devices)
        # With -v always, a result from the cache can show the search path too.
        host_pass = self._pass("host", host.without("-v").adding("-v"), unit_id, is_all_listed)
        vouching = devices[0].front_end.library_headers if host_pass.library_headers else ()
        return GpuCompile(
            source=host.source,
            devices=devices,
            bundle=self._bundle(jobs, host.output),
            host=host_pass._replace(
                library_headers=vouching and vouching + host_pass.library_headers
            ),
            placeholder=placeholder,
            output=jobs.host.output,
            depfile=wanted,
            weakens_unit_id=bool(unit_id) and isinstance(placeholder, str),
        )

    def _bundle(self, jobs: GpuJobs, host: str) -> Bundle:
        path, bundler = jobs.host.last("-fcuda-include-gpubinary"), jobs.bundler
        if self.request.is_relocatable:  # the host is the last input
            path = f"{host}.bundled"
            kept = [word for word in bundler if not word.startswith("-output=")]
            kept.remove(f"-input={job_graph.values_of(bundler, '-input=')[-1]}")
            bundler = (*kept, f"-input={host}", f"-output={path}")
        return Bundle.of(path, bundler, jobs.host_entry_id, self.variables)

    def commands(self, graph: Graph) -> tuple[tuple[Command, ...], DeviceLink | None]:
        others, device_link = list(graph.others), None
        if jobs := graph.link:
            from wavecc.planner import link_planner

            others[-1] = tuple(jobs.originals.get(word, word) for word in others[-1])
            coming = {each.host.output for each in graph.compiles}
            context = (self.request, self.toolchain.llvm, self.variables)
            device_link = link_planner.of(jobs, others[-1], coming, *context)
        return tuple(self._command(argv, n) for n, argv in enumerate(others)), device_link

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
            return Command(COMPILE, (*argv, *self.colour), staged, output)
        return Command("assembler", argv, staged, output)

    def _device(self, jobs: DeviceJobs, unit_id: str, lists_system_headers: bool) -> Device:
        target, output = bundle.target_of(jobs.entry_id), jobs.compile.output
        tuning = self.request.tuning.by_target.get(target, TargetTuning())
        if self.request.is_relocatable:
            tuning = tuning.before_link()
        chosen = codegen_options.from_cc1(jobs.compile, is_required=tuning.needs_our_passes)
        back_end: BackEndJob | Declined
        if not isinstance(chosen, Declined):
            libllvm = self.toolchain.llvm.libllvm
            back_end = BackEndJob(
                libllvm, chosen, f"{output}.bc", output, keeps_bitcode=tuning.is_simulated
            )
        elif option := tuning.beyond_clang:
            from wavecc.clang_driver import tuning_flags

            raise tuning_flags.refusal(f"{option} for {target}", chosen)
        else:
            back_end, tuning = chosen, tuning.without_our_bounds()
        job = clang_command.tuned_job(jobs.compile, tuning)
        front_end = self._pass(target, job, unit_id, lists_system_headers)
        if self.request.is_relocatable and isinstance(back_end, Declined):
            header = Declined(Why.BITCODE_ORDER)
            front_end = front_end._replace(header=header, library_headers=())
        linking = (jobs.unbundlers, jobs.link, jobs.code_object, jobs.entry_id)
        return Device(front_end, back_end, tuning, *linking)

    def _pass(self, target: str, job: Cc1, unit_id: str, lists_system_headers: bool) -> Pass:
        job = steps.listing_inputs(job.adding(*self.colour), lists_system_headers)
        if unit_id:
            job = job.without("-cuid=").adding(f"-cuid={unit_id}")
        include = clang_command.device_toolchain(self.request).include_folder(self.toolchain)
        found = base_header.choose(job, include)
        if isinstance(found, Declined):
            return Pass(target, job, found)
        return Pass(target, job, found.base, (found.library,) if found.library else ())
