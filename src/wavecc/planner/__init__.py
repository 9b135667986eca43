"""The planner turns a request into a plan, by way of the jobs that plain clang would run for it."""

from wavecc.build import routes
from wavecc.clang_driver import clang_command, clang_jobs
from wavecc.engine.core import Work
from wavecc.errors import Declined
from wavecc.plan import HostLink, PlainClang, Plan, Tool
from wavecc.planner.compiles import Maker
from wavecc.request import Request
from wavecc.request.options import Kind
from wavecc.system import files
from wavecc.toolchain.discovery import Toolchain


def plan(
    request: Request, toolchain: Toolchain, work: Work, precompiles_at_once: bool = False
) -> Plan | PlainClang:
    if request.has(Kind.OTHER_PRODUCT) and request.tuning.by_target:
        from wavecc.planner import assembly_only

        if assembly_only.is_ours(request):
            whole = plan(assembly_only.as_compile(request), toolchain, work)
            if isinstance(whole, Plan):
                return assembly_only.trimmed(whole, request)
    command = clang_command.build(request, toolchain, work.engine.scratch)
    if not request.simulates:
        return _plan(request, toolchain, work, command, None, precompiles_at_once)
    from wavecc.planner import simulator

    library, link_flags = simulator.runtime(request, toolchain, work.engine.scratch)
    planned = _plan(request, toolchain, work, command + link_flags, library, precompiles_at_once)
    return simulator.adapted(planned, toolchain.llvm) if isinstance(planned, Plan) else planned


def _plan(
    request: Request,
    toolchain: Toolchain,
    work: Work,
    command: tuple[str, ...],
    library: Tool | None,
    precompiles_at_once: bool,
) -> Plan | PlainClang:
    def plain(why: Declined) -> PlainClang:
        from wavecc.planner import plain_clang

        return plain_clang.plan(request, toolchain, work, command, library, why)

    if why := routes.of_command(request):
        return plain(why)
    if request.links:  # what clang's driver says then depends on the libraries that there are
        listing = clang_jobs.ask(command, work.engine.scratch)
    else:
        listing = clang_jobs.recall(command, [source.path for source in request.inputs], work)
    if why := routes.of_jobs(listing, toolchain.llvm):
        return plain(why)
    graph = clang_command.device_toolchain(request).recognise(request, toolchain, listing.jobs)
    if isinstance(graph, Declined):
        return plain(graph)
    environ = work.engine.environ
    # One file for one target is often a build system's probe, after which no second one comes.
    is_eager = precompiles_at_once or sum(len(jobs.devices) for jobs in graph.compiles) > 1
    maker = Maker(request, toolchain, environ, work.engine.scratch, is_eager)
    if request.is_relocatable:
        from wavecc.planner.relocatable import RelocatableMaker

        maker = RelocatableMaker(request, toolchain, environ, work.engine.scratch, is_eager)
    compiles = tuple(maker.compile(jobs, number) for number, jobs in enumerate(graph.compiles))
    commands, device_link = maker.commands(graph)
    crash_folder = environ.get("CLANG_CRASH_DIAGNOSTICS_DIR") or files.temporary_root(environ)
    if flag := request.last(Kind.CRASH_FOLDER):
        crash_folder = flag.value
    return Plan(
        compiles=compiles,
        commands=commands,
        device_link=device_link,
        host_link=HostLink(tuple(request.flags), library=library) if request.links else None,
        flags=tuple(request.flags),
        is_verbose=request.has(Kind.VERBOSE),
        crash_folder=crash_folder,
        clang_banner=listing.banner,
        clang_diagnostics=listing.diagnostics,
        warnings=tuple(dict.fromkeys(maker.warnings)),
    )
