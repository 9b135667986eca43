"""The planner turns a request into a plan, by way of the jobs that plain clang would run for it."""

from wavecc.build import routes
from wavecc.clang_driver import clang_command, clang_jobs
from wavecc.clang_driver.clang_jobs import Argv, JobListing
from wavecc.clang_driver.job_graph import EMITS_BUNDLE
from wavecc.engine.core import Work
from wavecc.errors import Declined
from wavecc.plan import DRIVER_ONLY, Command, HostLink, PlainClang, Plan, Tool
from wavecc.planner.compiles import Maker
from wavecc.request import Request
from wavecc.request.options import TUNING_KINDS, Kind
from wavecc.system import files
from wavecc.toolchain.discovery import Toolchain


def plan(
    request: Request, toolchain: Toolchain, work: Work, is_checked: bool = False
) -> Plan | PlainClang:
    if request.is_device_only and request.tuning.by_target:
        from wavecc.planner import assembly_only

        if assembly_only.is_ours(request):
            whole = plan(assembly_only.as_compile(request), toolchain, work)
            if isinstance(whole, Plan):
                return assembly_only.trimmed(whole, request)
    maker = Maker(request, toolchain, work)
    if request.is_relocatable:
        from wavecc.planner.relocatable import RelocatableMaker

        maker = RelocatableMaker(request, toolchain, work)
    maker.is_eager = maker.is_checked = is_checked
    if not request.simulates:
        return _plan(maker, clang_command.build(request, toolchain, maker.scratch), None, work)
    from wavecc.planner import simulator

    command = clang_command.build(simulator.without_real_runtime(request), toolchain, maker.scratch)
    library, link_flags = simulator.runtime(request, toolchain, maker.scratch)
    planned = _plan(maker, command + link_flags, library, work)
    return simulator.adapted(planned, toolchain.llvm) if isinstance(planned, Plan) else planned


def _plan(
    maker: Maker, command: tuple[str, ...], library: Tool | None, work: Work
) -> Plan | PlainClang:
    def plain(why: Declined) -> PlainClang:
        from wavecc.planner import whole_command

        return whole_command.plan(maker, command, library, why)

    request, environ = maker.request, maker.environ
    is_tuned = request.has(*TUNING_KINDS, Kind.SIMULATE) and not request.passthrough
    if request.links and is_tuned and not request.is_relocatable and maker.uses_new_driver:
        from wavecc.clang_driver import tuning_flags

        tuning_flags.check_wrapped_link(request, command)
    if why := maker.objection():
        return plain(why)
    listing = _jobs(request, command, work)
    why = routes.why_not_these_jobs(request, listing, maker.toolchain.llvm)
    jobs = why or _unwrapped(listing.jobs, work)
    if isinstance(graph := jobs if isinstance(jobs, Declined) else maker.recognise(jobs), Declined):
        return plain(graph)
    if why := routes.why_not_this_graph(graph):
        return plain(why)
    # One file for one target is often a build system's probe, after which no second one comes.
    maker.is_eager |= sum(len(jobs.devices) for jobs in graph.compiles) > 1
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
        database_entry=_database_entry(request, command, maker.scratch),
    )


def _jobs(request: Request, command: tuple[str, ...], work: Work) -> JobListing:
    if request.links:  # what clang's driver says then depends on the libraries that there are
        return clang_jobs.ask(command, work.engine.scratch)
    sources = [source.path for source in request.inputs]
    if request.is_device_only and len(sources) == 1 and request.output and work.engine.stores:
        from wavecc.clang_driver import renamed_jobs

        if listing := renamed_jobs.recall(command, sources[0], request.output, work):
            return listing
    return clang_jobs.recall(command, sources, work)


def _unwrapped(jobs: tuple[Argv, ...], work: Work) -> tuple[Argv, ...] | Declined:
    if not any(EMITS_BUNDLE in argv for argv in jobs):
        return jobs
    from wavecc.clang_driver import wrapped_jobs

    return wrapped_jobs.unwrapped(jobs, work)


def _database_entry(request: Request, command: tuple[str, ...], scratch: str) -> Command | None:
    """clang's driver writes it, and can be told to run no job."""
    if not (flag := request.last(Kind.DATABASE_ENTRY)):
        return None
    staged = f"{scratch}/entry.json"
    argv = (*clang_command.tuned(command, request), DRIVER_ONLY, "-MJ", staged)
    return Command("the entry of -MJ", argv, staged, flag.value)
