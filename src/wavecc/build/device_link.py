"""The device link of `-fgpu-rdc`: all targets at once, then one object for the host's linker."""

import os
from collections.abc import Iterator, Sequence
from functools import partial

from wavecc import own_warnings
from wavecc.binary import bundle, relocatable
from wavecc.binary.relocatable import FATBIN, HANDLE, Object
from wavecc.build import Crash, Failed, Say, tools
from wavecc.build.diagnostics import Reporter
from wavecc.build.link_target import Inputs, Link, LinkTarget
from wavecc.engine import Result
from wavecc.engine.core import Work
from wavecc.errors import Notice, WaveccError
from wavecc.own_warnings import OwnWarning
from wavecc.plan import DeviceLink, Plan
from wavecc.system import files, progress
from wavecc.targets import target_id


async def run(
    plan: Plan, link: DeviceLink, linker: Sequence[str], work: Work, say: Say
) -> tuple[str, ...] | None:
    """Returns the command for the host's linker, or None after an error."""
    objects = list(relocatable.objects_in(link.inputs))
    if not objects:
        return tuple(word for word in linker if word != link.object)
    if not await link_targets(plan, link, objects, work, say):
        return None
    if not await tools.write_bundle(link.bundle, link.devices, work, say):
        return None
    return await _for_host(link, objects, linker, work, say)


async def link_targets(
    plan: Plan, link: DeviceLink, objects: Sequence[Object], work: Work, say: Say
) -> bool:
    """Writes the code object of each target, and returns whether that went well."""
    names, pool = [device.target for device in link.devices], work.engine.pool
    relocatable.check_targets(objects, [target_id.parse(name, "the link") for name in names])
    with progress.bars(names, pool, is_wanted=not plan.is_verbose) as meter:
        steps = [
            LinkTarget.of(x, Inputs(x, objects), link.devices, partial(meter, x.target))
            for x in link.devices
        ]
        linking = [_link(step, work._replace(target=step.device.target)) for step in steps]
        results = await pool.all(linking, until=lambda result: isinstance(result, Failed))
    return _report(plan, steps, results, work, say)


async def _link(step: LinkTarget, work: Work) -> Link:
    result = await work.get(step, why_uncached=step.device.why_uncached)
    if isinstance(result, Result) and result.was_cached:
        step.progress.value(1, 1)
    return result


def _report(
    plan: Plan,
    steps: Sequence[LinkTarget],
    results: Sequence[Link],
    work: Work,
    say: Say,
) -> bool:
    reporter, ok, warnings = Reporter(plan, say), True, []
    for step, result in zip(steps, results, strict=False):
        device = step.device
        if isinstance(result, Result):
            say(result.stderr)
            on_target = work._replace(target=device.target)
            ok &= reporter.back_end(device, result.value.outcome, on_target, are_worded=False)
            if result.value.deferred and not device.tuning.entries:
                named = step.inputs.value.named(result.value.deferred)
                message = f"the thresholds in the settings file of {named} need it at the link too"
                warnings.append(OwnWarning(own_warnings.UNUSED_OPTION, message))
        elif isinstance(cause := result.cause, Crash):
            headline = f"LLVM crashed while linking for {device.target} ({cause.done.describe()})"
            reporter.crash(cause, Notice("error", headline))
        elif isinstance(cause, WaveccError):
            reporter.refusal(f"linking for {device.target}", cause)
    warnings += reporter.own_warnings("")
    notices = (own_warnings.notice(warning, plan.flags) for warning in dict.fromkeys(warnings))
    return reporter.say_all(filter(None, notices)) and ok and isinstance(results[-1], Result)


async def _for_host(
    link: DeviceLink, objects: Sequence[Object], linker: Sequence[str], work: Work, say: Say
) -> tuple[str, ...] | None:
    cuids = dict.fromkeys(cuid for linked in objects for cuid in linked.cuids)
    files.write(
        link.assembly, os.fsencode(_assembly(link.bundle.path, [*cuids]) + link.more_assembly)
    )
    commands, hosts, words = [link.assembler], {}, set(linker)
    for number, linked in enumerate(objects):
        path = linked.place
        # Only a final link drops the sections of bitcode.
        if not linked.has_host:
            linker = [word for word in linker if word != path]
        elif linked.images and path in words and (linked.is_bundle or "-r" in words):
            hosts[path] = f"{link.object}.{number}.o"
            commands.append((*link.unbundler, f"-input={path}", f"-output={hosts[path]}"))
    for argv in commands:
        done = await work.run("for the host", argv)
        say(done.stderr)
        if not done.ok:
            return None
    argv = tuple(hosts.get(word, word) for word in linker)
    if not link.first_objects:
        return argv
    first = argv.index("-o") + 2
    rest = (word for word in argv[first:] if word != link.object)
    return (*argv[:first], *link.first_objects, link.object, *rest)


def _assembly(bundle_path: str, cuids: Sequence[str]) -> str:
    """All objects share one bundle, and one handle for its registration."""

    def labels(prefix: str) -> Iterator[str]:
        for name in (prefix + cuid for cuid in cuids):
            yield from (f".globl {name}", f".protected {name}", f".type {name},@object", f"{name}:")

    quoted = "".join(f"\\{byte:03o}" for byte in os.fsencode(bundle_path))
    lines = (
        *('.section .hip_gpubin_handle,"aw"', ".p2align 3", *labels(HANDLE), ".Lhandle: .zero 8"),
        *('.section .hip_fatbin,"a"', f".balign {bundle.ALIGNMENT}", *labels(FATBIN)),
        f'.incbin "{quoted}"',
        '.section .note.GNU-stack,"",@progbits\n',
    )
    return "\n".join(lines)
