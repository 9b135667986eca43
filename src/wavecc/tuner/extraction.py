"""Extracting kernels from their file, so that each can be compiled many times at little cost."""

from collections.abc import Collection, Mapping, Sequence
from functools import partial
from typing import NamedTuple

from wavecc.backend import BackEndJob, CodegenOptions, assembler, division, worker
from wavecc.build import Failed, launches, target
from wavecc.cache import digest_of
from wavecc.engine.core import Work
from wavecc.errors import WaveccError
from wavecc.llvm import listing
from wavecc.llvm.ir import Module
from wavecc.passes import Inference, Launch, Survey, launch_bounds, waves
from wavecc.report.resources import Row
from wavecc.request import Input
from wavecc.settings import knobs
from wavecc.system import files, memory
from wavecc.tuner import ranking
from wavecc.tuner.builds import BuildFailed, SideBuilder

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
    with builder.plan(source, settings) as (job, work):
        surveying = job.host and launches.survey(job.host, work._replace(target="host"))
        survey = (surveying and work.engine.pool.complete(surveying)) or Survey((), {})
    with builder.plan(source, settings, *words) as (job, work):
        tasks = {}
        for device in job.devices:
            if wanted := {row.symbol for row in rows if row.target == device.target}:
                step = target.step_for(device, job, survey.inferences, work)
                folder = files.new_folder(builder.scratch, "kernels-")
                extracting = _extract(step, wanted, folder, work._replace(target=device.target))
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
        first = worst.setdefault(key := (copy.row.symbol, copy.row.target), copy)
        if first is not copy:
            worst[key] = first._replace(launches=first.launches + copy.launches)
    return [*worst.values()]


async def _extract(
    step: target.CompileTarget, wanted: Collection[str], folder: str, work: Work
) -> Mapping[str, KernelUnit]:
    libllvm, bitcode = work.engine.llvm.libllvm, step.device.bitcode
    parsed, subject = await step.front_end(work), f"{work.source} for {work.target}"
    if isinstance(parsed, Failed) or not isinstance(step.device.codegen_options, CodegenOptions):
        raise BuildFailed(subject, [parsed.stderr])
    options = step.device.codegen_options._replace(clang_generates_code=False, remarks=())
    split = partial(_split, step, BackEndJob(libllvm, options, bitcode, folder), wanted)
    in_worker = partial(worker.on_module, libllvm, bitcode, split, (listing.OPTION,))
    done, units = await work.call("", in_worker, memory.for_back_end(bitcode))
    if not isinstance(units, dict):
        raise WaveccError(f"cannot take the kernels of {subject} apart: {units or done.describe()}")
    return units


def _split(
    step: target.CompileTarget, whole: BackEndJob, wanted: Collection[str], module: Module
) -> dict[str, KernelUnit]:
    """This runs in a worker, and writes the units into the folder `whole.output`."""
    kernels = {kernel.name: kernel for kernel in module.kernels()}
    stated = {name: launch_bounds.is_stated(kernel) for name, kernel in kernels.items()}
    asking = {name: kernel.attribute(waves.ATTRIBUTE) for name, kernel in kernels.items()}
    divided = division.of_module(
        module, step.device.tuning, step.host_launches, whole.options, wanted
    )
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
