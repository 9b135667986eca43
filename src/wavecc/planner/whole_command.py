"""Planning a command that goes to clang's driver as a whole."""

from wavecc.clang_driver import clang_command, clang_jobs, tuning_flags
from wavecc.errors import Declined, Why
from wavecc.plan import HostLink, PlainClang, Tool
from wavecc.planner import ccache, cuids
from wavecc.planner.compiles import Maker
from wavecc.request import piped_inputs
from wavecc.request.options import Kind
from wavecc.system import files


def plan(maker: Maker, command: tuple[str, ...], library: Tool | None, why: Declined) -> PlainClang:
    request, toolchain, environ = maker.request, maker.toolchain, maker.environ
    is_rejected = why.why is Why.COMMAND_REJECTED
    is_new = bool(request.tuning.by_target) and not is_rejected and maker.uses_new_driver
    warnings = () if is_rejected else tuning_flags.check(request, why, is_new)
    shows_cuid, targets = (False, ()) if request.passthrough else maker.for_plain_clang()
    added = [flag.words[0] for flag in request.all(Kind.VERBOSE, Kind.DRY_RUN)]
    if shows_cuid:
        added += cuids.for_driver(request)
    if is_new:
        added += clang_command.unreported([*tuning_flags.for_new_drivers_link(request)])
    is_dry = request.has(Kind.DRY_RUN)
    links = request.links and not is_dry
    whole = PlainClang(
        argv=(command[0], *added, *clang_command.tuned(command, request)[1:]),
        variables=clang_command.variables(toolchain, environ),
        why=why,
        output=None if is_dry else request.output,
        temporary_root=files.temporary_root(environ),
        warnings=warnings,
        host_link=HostLink(tuple(request.flags), targets, library) if links else None,
        epilogue=ccache.epilogue(request, toolchain, environ),
    )
    if not piped_inputs.needs_rewinding(request):
        return whole
    listing = clang_jobs.ask(whole.argv, maker.scratch)
    banner = listing.banner if request.has(Kind.VERBOSE) else ""
    if not listing.ok:
        return whole
    return whole._replace(jobs=listing.jobs, diagnostics=banner + listing.diagnostics)
