"""Extracting kernels from their file, so that each can be compiled many times at little cost."""

from collections.abc import Collection, Mapping, Sequence
from functools import partial
from typing import NamedTuple

from wavecc.backend import WHOLE, BackEndJob, CodegenOptions, assembler, division, merging, worker
from wavecc.binary.kernel_names import without_cuid
from wavecc.build import Failed, launches, target
from wavecc.build.link_target import Inputs
from wavecc.cache import digest_of
from wavecc.engine.core import Work
from wavecc.errors import WaveccError
from wavecc.llvm import listing
from wavecc.llvm.ir import Module
from wavecc.passes import Inference, Launch, Survey, launch_bounds, waves
from wavecc.report.resources import Row
from wavecc.request import Input
from wavecc.settings import TargetTuning, knobs
from wavecc.system import files, memory
from wavecc.tuner import ranking
from wavecc.tuner.builds import BuildFailed, SideBuilder, objects_of

# It matches no kernel, but has the front end show which kernels state their bound.
_SHOWING_BOUNDS = f'\n[[kernel]]\nmatch = " - "\n{knobs.BOUND} = 1\n'.encode()


class KernelUnit(NamedTuple):
    job: BackEndJob
    key: str  # of its IR
    may_read_files: bool  # through its assembly
    is_alone: bool  # or the kernel must share its unit, and so its thresholds
    states_bound: bool
    requests_waves: bool
    pinned: frozenset[str]  # the knobs that the settings file has for it


class ExtractedKernel(NamedTuple):
    row: Row  # as the real build has it
    unit: KernelUnit
    launches: tuple[Launch, ...]
    inference: Inference


def of_source(
    builder: SideBuilder, source: Input, settings: bytes, rows: Sequence[Row], *words: str
) -> list[ExtractedKernel]:
    """`words` are further flags for the device's front end. The files last as long as `builder`."""
    settings += _SHOWING_BOUNDS
    survey = Survey((), {})
    with builder.plan(source, settings) as (plan, _, work):
        for job in plan.compiles:
            on_host = work._replace(source=job.source, target="host")
            if job.host and (more := work.engine.pool.complete(launches.survey(job.host, on_host))):
                inferences = {**survey.inferences, **more.inferences}
                survey = Survey((*survey.launches, *more.launches), inferences)
    with builder.plan(source, settings, *words) as (plan, request, work):
        tasks, jobs, objects = {}, plan.compiles, objects_of(plan)
        for number, device in enumerate(jobs[0].devices):
            if wanted := {row.symbol for row in rows if row.target == device.target}:
                steps = [
                    target.step_for(x.devices[number], x, survey.inferences, work) for x in jobs
                ]
                tuning = request.tuning.by_target.get(device.target, device.tuning)
                folder = files.new_folder(builder.scratch, "kernels-")
                on_target = work._replace(source=source.path, target=device.target)
                compiled = Inputs(device, objects) if objects else None
                extracting = _extract(steps, compiled, tuning, wanted, folder, on_target)
                tasks[device.target] = work.engine.pool.spawn(extracting)
        units = {name: work.engine.pool.complete(task.result()) for name, task in tasks.items()}
    by_kernel: dict[str, list[Launch]] = {}
    for launch in survey.launches:
        by_kernel.setdefault(launch.kernel, []).append(launch)
    return [
        ExtractedKernel(
            row,
            units[row.target][row.symbol],
            tuple(by_kernel.get(row.symbol, ())),
            survey.inferences.get(row.symbol, division.UNSEEN),
        )
        for row in rows
        if row.symbol in units.get(row.target, ())  # the code generator adds a few of its own
    ]


def joined(copies: Sequence[ExtractedKernel]) -> list[ExtractedKernel]:
    """An entry reaches all files. So the worst copy stands for all, with all their launches."""
    worst: dict[tuple[str, str], ExtractedKernel] = {}
    for copy in sorted(copies, key=lambda copy: ranking.badness(copy.row), reverse=True):
        first = worst.setdefault(key := (without_cuid(copy.row.symbol), copy.row.target), copy)
        if first is not copy:
            worst[key] = first._replace(launches=first.launches + copy.launches)
    return [*worst.values()]


async def _extract(
    steps: Sequence[target.CompileTarget],
    compiled: Inputs | None,
    tuning: TargetTuning,
    wanted: Collection[str],
    folder: str,
    work: Work,
) -> Mapping[str, KernelUnit]:
    """Relocatable code is tried as if its inputs were one file. Real builds have the last word."""
    libllvm, device = work.engine.llvm.libllvm, steps[0].device
    bitcode, subject = device.bitcode, f"{work.source} for {work.target}"
    for step in steps:
        parsed = await step.front_end(work._replace(source=step.device.job.source))
        if isinstance(parsed, Failed):
            raise BuildFailed(subject, [parsed.stderr])
    if not isinstance(options := device.codegen_options, CodegenOptions):
        raise BuildFailed(subject, [])
    options = options._replace(clang_generates_code=False, remarks=(), stage=WHOLE)
    paths = [step.device.bitcode for step in steps]
    if compiled:
        compiled.write()
        paths += compiled.paths
    if len(paths) > 1:
        bitcode = f"{folder}/merged.bc"
        await work.call("", partial(merging.run, libllvm, paths, bitcode))
    whole = BackEndJob(libllvm, options._replace(is_before_lto=False), bitcode, folder)
    split = partial(_split, whole, tuning, steps[0].host_launches, wanted)
    in_worker = partial(worker.on_module, libllvm, bitcode, split, (listing.OPTION,))
    done, units = await work.call("", in_worker, memory.for_back_end(bitcode))
    if not isinstance(units, dict):
        raise WaveccError(f"cannot take the kernels of {subject} apart: {units or done.describe()}")
    return units


def _split(
    whole: BackEndJob,
    tuning: TargetTuning,
    inferences: Mapping[str, Inference],
    wanted: Collection[str],
    module: Module,
) -> dict[str, KernelUnit]:
    """This runs in a worker, and writes the units into the folder `whole.output`."""
    kernels = {kernel.name: kernel for kernel in module.kernels()}
    stated = {name: launch_bounds.is_stated(kernel) for name, kernel in kernels.items()}
    asking = {name: kernel.attribute(waves.ATTRIBUTE) for name, kernel in kernels.items()}
    divided = division.of_module(module, tuning, inferences, whole.options, wanted)
    reads_files, units = assembler.may_read_files(module, divided.listing), {}
    for number, unit in enumerate(divided.units):
        members = unit.cut.kernels if unit.cut else tuple(kernels)
        if chosen := [name for name in members if name in wanted]:
            ir = divided.text_of(unit) if unit.cut else files.read(whole.bitcode)
            files.write(path := f"{whole.output}/{number}.{'ll' if unit.cut else 'bc'}", ir)
            job = whole._replace(bitcode=path, output=f"{path}.o", unit=unit)
            key, is_alone = divided.key_of(unit) or digest_of(ir), len(members) == 1
        for name in chosen:
            pinned = frozenset(divided.from_file.get(name, ()))
            requests = (unit.waves.get(name) or asking[name] or "1") != "1"
            units[name] = KernelUnit(
                job, key, reads_files, is_alone, stated[name], requests, pinned
            )
    return units
