"""The device link of `-fgpu-rdc`: all targets at once, then one object for the host's linker."""

import os
from collections.abc import Iterator, Sequence

from wavecc import own_warnings
from wavecc.binary import bundle, relocatable
from wavecc.binary.relocatable import FATBIN, HANDLE, Object
from wavecc.build import bundling, crash, findings
from wavecc.build.crash import Crash
from wavecc.build.gpu_file import Say
from wavecc.build.journal import Journal
from wavecc.build.target_link import Linked, TargetLink
from wavecc.errors import Declined, Notice, WaveccError
from wavecc.own_warnings import OwnWarning
from wavecc.plan import Device, DeviceLink, Plan
from wavecc.system import files, progress
from wavecc.targets import target_id

# The simulator gives a registration the code that was announced just before it.
_REGISTRATION = """
.text
.Lregister:
  push %rax
  call __hipRegisterFatBinary@PLT
  mov %rax, .Lhandle(%rip)
  pop %rax
  ret
.section .init_array,"aw",@init_array
.p2align 3
.quad .Lregister
"""


async def run(
    plan: Plan, link: DeviceLink, linker: Sequence[str], journal: Journal, say: Say
) -> tuple[str, ...] | None:
    """Returns the command for the host's linker, or None after an error."""
    objects = list(relocatable.objects_in(link.inputs))
    if not objects:
        return tuple(word for word in linker if word != link.object)
    store = None if isinstance(plan.cache, Declined) else plan.cache.store
    names = [each.front_end.target for each in link.devices]
    targets = [target_id.parse(each, "the link") for each in names]
    relocatable.check_targets(objects, targets)
    with progress.bars(names, journal.pool, is_wanted=not plan.is_verbose) as meter:
        jobs = [
            TargetLink(
                device,
                target,
                objects,
                plan.libllvm,
                store,
                journal._replace(target=name, meter=meter),
            )
            for name, device, target in zip(names, link.devices, targets, strict=True)
        ]
        tasks = [journal.pool.spawn(each.run()) for each in jobs]
        results = []
        for task in tasks:
            results.append(await task.result())
            if not isinstance(results[-1], Linked):
                journal.pool.cancel(tasks)
                break
    if not _report(plan, link.devices, jobs, results, journal, say):
        return None
    if not await bundling.write(link.bundle, link.devices, store, journal, say):
        return None
    return await _for_host(link, objects, linker, journal, say)


def _report(
    plan: Plan,
    devices: Sequence[Device],
    jobs: Sequence[TargetLink],
    results: Sequence[Linked | WaveccError | Crash],
    journal: Journal,
    say: Say,
) -> bool:
    notices: list[Notice] = []
    warnings: list[OwnWarning] = []
    decisions = {}
    for device, job, result in zip(devices, jobs, results, strict=False):
        target = device.front_end.target
        if not isinstance(result, Linked):
            notices += _failure(plan, target, result)
            continue
        say(result.stderr)
        decisions[target] = result.outcome.decisions
        for each in result.outcome.decisions:
            journal.about(target).note(each.step, str(each))
        notices += findings.llvm_warnings(result.outcome.warnings, device.front_end.clang, target)
        if result.deferred and not device.tuning.entries:
            named = relocatable.listed([job.objects[each] for each in result.deferred])
            message = f"the thresholds in the settings file of {named} need it at the link too"
            warnings.append(OwnWarning(own_warnings.UNUSED_OPTION, message))
    warnings += findings.own_warnings("", decisions)
    notices += filter(None, (own_warnings.notice(x, plan.flags) for x in dict.fromkeys(warnings)))
    for notice in notices:
        say(notice)
    return all(each.severity != "error" for each in notices)


def _failure(plan: Plan, target: str, failure: WaveccError | Crash) -> Iterator[Notice]:
    if isinstance(failure, Crash):
        yield Notice(
            "error", f"LLVM crashed while linking for {target} ({failure.done.describe()})"
        )
        script = crash.save_back_end(plan.crash_folder, failure.job, failure.done)
        yield Notice("note", f"reproducer: {script}")
    else:
        yield Notice("error", f"linking for {target}: {failure.message}")
        yield from (Notice("note", each) for each in failure.notes)


async def _for_host(
    link: DeviceLink, objects: Sequence[Object], linker: Sequence[str], journal: Journal, say: Say
) -> tuple[str, ...] | None:
    simulated = [each.simulated for each in link.devices if each.tuning.is_simulated]
    unit_ids = dict.fromkeys(unit_id for each in objects for unit_id in each.cuids)
    text = _assembly(link.bundle.path, [*unit_ids]) + _REGISTRATION * bool(simulated)
    files.write(link.assembly, os.fsencode(text))
    steps, hosts, words = [link.assembler], {}, set(linker)
    for number, each in enumerate(objects):
        # Only a final link drops the sections of bitcode.
        if not each.has_host:
            linker = [word for word in linker if word != each.place]
        elif each.images and each.place in words and (each.is_bundle or "-r" in words):
            hosts[each.place] = f"{link.object}.{number}.o"
            steps.append((*link.unbundler, f"-input={each.place}", f"-output={hosts[each.place]}"))
    for argv in steps:
        done = await journal.run("for the host", argv)
        say(done.stderr)
        if not done.ok:
            return None
    argv = tuple(hosts.get(word, word) for word in linker)
    if not simulated:
        return argv
    first = argv.index("-o") + 2  # so that their constructors run ahead of the program's
    return (*argv[:first], *simulated, link.object, *(x for x in argv[first:] if x != link.object))


def _assembly(bundle_path: str, unit_ids: Sequence[str]) -> str:
    """All units share one bundle, and one handle for its registration."""

    def labels(prefix: str) -> Iterator[str]:
        for name in (prefix + each for each in unit_ids):
            yield from (f".globl {name}", f".protected {name}", f".type {name},@object", f"{name}:")

    quoted = "".join(f"\\{byte:03o}" for byte in os.fsencode(bundle_path))
    lines = (
        *('.section .hip_gpubin_handle,"aw"', ".p2align 3", *labels(HANDLE), ".Lhandle: .zero 8"),
        *('.section .hip_fatbin,"a"', f".balign {bundle.ALIGNMENT}", *labels(FATBIN)),
        f'.incbin "{quoted}"',
        '.section .note.GNU-stack,"",@progbits\n',
    )
    return "\n".join(lines)
