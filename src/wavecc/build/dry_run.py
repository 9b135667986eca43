"""What `-###` prints. Each step describes itself, and one that is no program is a comment."""

from collections.abc import Iterable, Iterator, Sequence

from wavecc.build import Line, host, launches, target, units
from wavecc.engine.core import Work
from wavecc.plan import Bundle, Device, GpuCompile, Plan
from wavecc.system.quoting import one_line, quote


def of(plan: Plan, work: Work) -> str:
    lines = [line for file in plan.compiles for line in _compile(file, work)]
    if plan.host_link and (library := plan.host_link.library):
        lines += [f"{library.name}, unless it is cached", library.argv]
    if link := plan.device_link:
        for device in link.devices:
            described = units.describe(device, "the objects' bitcode by lld alone")
            lines += _about(f"device link, {device.target}", described)
        lines += _about("device link", _bundle(link.bundle, link.devices))
        lines += ["device link: an object of the bundle", link.wrapper or link.assembler]
    for command in filter(None, (plan.database_entry, *plan.commands)):
        lines += [f"{command.name} -> {command.output}", command.argv]
    return "".join(f"# {one_line(x)}\n" if isinstance(x, str) else f"{quote(x)}\n" for x in lines)


def _compile(file: GpuCompile, work: Work) -> Iterator[Line]:
    if file.surveyed:
        survey = launches.survey_step(file.surveyed, work)
        yield from _about(f"{file.source}, the host's launches", survey.describe(work))
    for device in file.devices:
        step = target.step_for(device, file, {}, work)
        yield from _about(f"{file.source}, {device.target}", step.describe(work))
    bundling = _about(file.source, _bundle(file.bundle, file.devices) if file.bundle else ())
    described = host.step_for(file.host, work).describe(work) if file.host else ()
    for_host = _about(f"{file.source}, host", described)
    holds_host = file.bundle and file.bundle.holds_host
    yield from (*for_host, *bundling) if holds_host else (*bundling, *for_host)
    if file.device_outputs:
        yield f"{file.source}: the devices' code -> {' '.join(file.device_outputs.values())}"
    if file.output:
        what = "host object with the bundle" if file.host and file.bundle else "output"
        yield f"{file.source}: {what} -> {file.output}"


def _bundle(bundle: Bundle, devices: Sequence[Device]) -> Iterator[Line]:
    yield f"bundle {' '.join(device.entry_id for device in devices)}"
    if tool := bundle.bundler:
        variables = [f"{name}={value}" for name, value in tool.variables.items()]
        yield ("env", *variables, *tool.argv) if variables else tool.argv


def _about(subject: str, lines: Iterable[Line]) -> Iterator[Line]:
    return (f"{subject}: {line}" if isinstance(line, str) else line for line in lines)
