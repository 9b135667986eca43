"""The device link of `-fgpu-rdc`: all targets at once, then one object for the host's linker."""

import os
import shutil
from collections.abc import Iterator, Sequence
from functools import partial

from wavecc import own_warnings
from wavecc.binary import bundle, host_object, relocatable
from wavecc.binary.relocatable import FATBIN, HANDLE, Object
from wavecc.build import Crash, Failed, Say, tools, unlaunchable
from wavecc.build.diagnostics import Reporter
from wavecc.build.link_target import Inputs, Link, LinkTarget
from wavecc.engine import Result
from wavecc.engine.core import Work
from wavecc.errors import Declined, Notice, WaveccError
from wavecc.own_warnings import OwnWarning
from wavecc.plan import DeviceLink, Plan
from wavecc.system import files, progress
from wavecc.targets import target_id

_EARLY = b".init_array.101\0"  # the section of the wrapper's constructor


async def run(
    plan: Plan, link: DeviceLink, linker: Sequence[str], work: Work, say: Say
) -> tuple[str, ...] | None:
    """Returns the command for the host's linker, or None after an error."""
    objects = objects_of(link)
    if not objects:
        return tuple(word for word in linker if word != link.object)
    if not await link_targets(plan, link, objects, work, say):
        return None
    if not await tools.write_bundle(link.bundle, link.devices, work, say):
        return None
    if not link.wrapper:
        argv = await _for_host(link, objects, linker, work, say)
    else:
        argv = tuple(linker) if await _wrap(link, work, say) else None
    if not argv or not link.first_objects:
        return argv
    first = argv.index("-o") + 2
    rest = (word for word in argv[first:] if word != link.object)
    return (*argv[:first], *link.first_objects, link.object, *rest)


def objects_of(link: DeviceLink) -> list[Object]:
    return [*(relocatable.packaged_in if link.wrapper else relocatable.objects_in)(link.inputs)]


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
            if death := result.value.death:
                say(Notice("warning", f"linking for {device.target}: {death}; lld took over"))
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
    if all(isinstance(result, Result) for result in results):
        failing = (
            x for step in steps for x in unlaunchable.messages(step.device, work.engine.environ)
        )
        warnings += (OwnWarning(own_warnings.LAUNCH_BOUNDS, text) for text in failing)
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
    return tuple(hosts.get(word, word) for word in linker)


async def _wrap(link: DeviceLink, work: Work, say: Say) -> bool:
    """Has the wrapper make the object that registers a bundle, and puts ours into that.

    The wrapper leaves it only among its temporary files, which go to its working folder.
    """
    folder = files.new_folder(work.engine.scratch, "wrapped")
    image = f"--override-image=hip={link.devices[0].code_object}"
    flags = (image, f"--linker-path={shutil.which('true', path=os.defpath)}", "--save-temps")
    inside = ("/bin/sh", "-c", 'cd "$0" && exec "$@"', folder)
    done = await work.run("for the host", (*inside, *link.wrapper, *flags, "-o", "out"))
    say(done.stderr)
    if not done.ok:
        return False
    old, new = files.read(f"{folder}/out.hipfb"), files.read(link.bundle.path)
    made = host_object.embed_bundle(files.read(f"{folder}/out.hip.image.wrapper.o"), new, old)
    if isinstance(made, Declined) or new not in made:
        raise WaveccError(f"{link.wrapper[0]} has made an object that wavecc does not know")
    if link.first_objects:  # their constructors have no priority
        made = made.replace(_EARLY, _EARLY.rpartition(b".")[0].ljust(len(_EARLY), b"\0"))
    files.write(link.object, host_object.resize_symbol(made, len(old), len(new)))
    return True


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
