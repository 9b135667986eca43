"""What a file's host code launches: for inferring bounds, and for warning of launches over them.

Few files launch a kernel over its bound, so the check goes in steps, each dearer and rarer than
the last. The host's own compile leaves a copy of its IR. A glance at that shows whether any
constant block size is above the least bound. If so a worker pairs sizes with kernels, and only if
one is over does the front end run again, for the line.
"""

import math
import os
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

from wavecc import own_warnings
from wavecc.backend import worker
from wavecc.build import cached_passes, steps
from wavecc.build.journal import Journal
from wavecc.build.recording import Recorder
from wavecc.cache.store import OTHERS, Entry, digest_of
from wavecc.errors import Declined, Place, WaveccError
from wavecc.frontend.cc1_flags import Role
from wavecc.llvm.ir import Module
from wavecc.own_warnings import OwnWarning
from wavecc.passes import Inference, Launch, Survey, launch_bounds, launches
from wavecc.plan import GpuCompile
from wavecc.system import files
from wavecc.targets.processors import MAX_THREADS

_SUBJECT = "the check of launches"
_SIZES = rb"i64 (?:\w+ )*(-?\d+), i32 (?:\w+ )*(\d+)"
_PUSH, _LAUNCH = (
    re.compile(rb"@(?:%s)\((?:[^,]*, ){%d}%s" % ("|".join(names).encode(), skipped, _SIZES))
    for names, skipped in ((launches.PUSHES, 2), (launches.LAUNCHES, 3))
)
# The key in a code object's metadata, then MessagePack's three forms of a small number.
_BOUND = re.compile(rb"\.max_flat_workgroup_size(?:\xcd(..)|\xcc?(.))", re.DOTALL)
_IN_PTX = re.compile(rb"\.entry ([\w$]+)\([^)]*\)([^{]*)\{")
_SIZES_IN_PTX = re.compile(rb"\.(?:max|req)ntid ([\d, ]+)")

Bounds = Mapping[str, Mapping[str, int]]  # by target, then by kernel


class LaunchCheck(NamedTuple):
    job: GpuCompile
    libllvm: str
    recorder: Recorder
    journal: Journal

    async def survey(self, *dropped: Role) -> Survey | None:
        """None if the host's code does not compile, which its own pass will say."""
        host = self.job.host
        job = steps.survey_job(host.clang.without(*dropped))
        attempt = await cached_passes.variation(
            host, job, launches.NAME, self.recorder, self.journal
        )
        if attempt.done.was_killed:
            raise attempt.done.error(_SUBJECT)
        found = await self._in_worker(job.output, launches.run) if attempt.ok else None
        return found and Survey(
            tuple(map(_launch, found[0])), {name: Inference(*x) for name, x in found[1].items()}
        )

    async def warnings(self, survey: Survey | None) -> list[OwnWarning]:
        """Call it when the host and the devices are done. `survey` saves work, if there is one."""
        least = await self._least_bound()
        found = survey.launches if survey else await self._from_copy(least)
        if all((each.threads or 0) <= least for each in found):
            return []
        bounds = await self._known_bounds()
        suspects = [each for each in found if _is_over(each, bounds, least)]
        if not survey and not all(each.place and each.kernel for each in suspects):
            return await self._from_second_run(found, bounds)
        return _in_order(found, bounds, self.job.source)

    async def _from_second_run(self, found: Sequence[Launch], bounds: Bounds) -> list[OwnWarning]:
        """Where it finds nothing, it is spared until the host's IR or a bound changes."""
        store, copy = self.recorder.store, files.read(steps.ir_copy(self.job.host.clang))
        key = store.key("no overrun", digest_of(copy), bounds) if store else ""
        if store and store.get(OTHERS, key):
            return []
        # A flag that we do not know may write a file, which a second run would spoil.
        survey = await self.survey(Role.UNKNOWN)
        warnings = _in_order(survey.launches if survey else found, bounds, self.job.source)
        if store and survey and not warnings:
            store.put(OTHERS, key, Entry(None))
        return warnings

    async def _known_bounds(self) -> Bounds:
        if self.job.devices[0].assembly:
            return {x.front_end.target: _bounds_in_ptx(x.assembly or "") for x in self.job.devices}
        codes = [each.code_object for each in self.job.devices]
        targets = [each.front_end.target for each in self.job.devices]
        work = self._bounds_in_bitcode if self.job.is_relocatable else self._bounds
        return await self._remembered(codes, f"bounds on {targets}", work) or {}

    async def _least_bound(self) -> int:
        if self.job.is_relocatable or self.job.devices[0].assembly:
            bounds = (await self._known_bounds()).values()
            return min((bound for each in bounds for bound in each.values()), default=MAX_THREADS)
        codes = (files.read(device.code_object) for device in self.job.devices)
        numbers = (b"".join(each) for code in codes for each in _BOUND.findall(code))
        return min(map(int.from_bytes, numbers), default=MAX_THREADS)

    async def _from_copy(self, least: int) -> tuple[Launch, ...]:
        host = self.job.host.clang
        path = steps.ir_copy(host)
        text, is_optimised = files.read(path), steps.inlines(host)
        sizes = _PUSH.findall(text) + _LAUNCH.findall(text)
        if is_optimised and all(launches.threads_of(int(xy), int(z)) <= least for xy, z in sizes):
            return ()
        if not any(each.encode() in text for each in launches.REGISTERS):
            return ()
        if is_optimised:
            return tuple(map(_launch, await self._in_worker(path, launches.in_optimised) or ()))
        return tuple(map(_launch, (await self._in_worker(path, launches.run) or [()])[0]))

    async def _in_worker(self, path: str, find: Callable[[Module], object]) -> Any:
        work = partial(worker.on_module, self.libllvm, path, find)
        return await self._remembered([path], f"{find.__name__} in {os.getcwd()}", work)

    async def _remembered(self, paths: Sequence[str], name: str, work: Callable[[], object]) -> Any:
        """What a worker finds in these files, as it or JSON gives it. None if it fails."""
        store = self.recorder.store
        key = store.key(name, [digest_of(files.read(each)) for each in paths]) if store else ""
        if store and (entry := store.get(OTHERS, key)):
            return entry.fields
        done, found = await self.journal.pool.call(work)
        self.journal.finished(launches.NAME, done)
        if done.was_killed:  # or bounds and warnings would be lost in silence
            raise done.error(_SUBJECT)
        if isinstance(found, Declined | WaveccError | None):
            return None
        if store:
            store.put(OTHERS, key, Entry(found))
        return found

    def _bounds_in_bitcode(self) -> Bounds:
        def read(module: Module) -> dict[str, int]:
            return {each.name: launch_bounds.bound_of(each) for each in module.kernels()}

        found = {
            each.front_end.target: worker.on_module(self.libllvm, each.code_object, read)
            for each in self.job.devices
        }
        return {target: each for target, each in found.items() if isinstance(each, dict)}

    def _bounds(self) -> Bounds:
        from wavecc.binary import Region, kernels  # heavy, so a worker does this

        codes = {each.front_end.target: each.code_object for each in self.job.devices}
        return {
            target: {each.symbol: each.max_threads for each in kernels.read(Region.of_path(path))}
            for target, path in codes.items()
            if Region.of_path(path).head(4) == b"\x7fELF"
        }


def _bounds_in_ptx(path: str) -> dict[str, int]:
    heads = ((name, _SIZES_IN_PTX.search(rest)) for name, rest in _IN_PTX.findall(files.read(path)))
    return {
        name.decode(): math.prod(map(int, sizes[1].split(b","))) if sizes else MAX_THREADS
        for name, sizes in heads
    }


def _launch(fields: Sequence[Any]) -> Launch:
    kernel, name, threads, place = fields
    return Launch(kernel, name, threads, place and Place(*place))


def _is_over(launch: Launch, bounds: Bounds, least: int) -> bool:
    known = [each[launch.kernel] for each in bounds.values() if launch.kernel in each]
    return (launch.threads or 0) > min(known, default=least)


def _in_order(found: Iterable[Launch], bounds: Bounds, source: str) -> list[OwnWarning]:
    in_order = sorted(found, key=lambda each: each.place or ())
    return list(dict.fromkeys(_overruns(in_order, bounds, source)))


def _overruns(found: Iterable[Launch], bounds: Bounds, source: str) -> Iterator[OwnWarning]:
    for kernel, name, threads, at in found:
        targets: dict[int, list[str]] = {}
        for target, of_kernels in bounds.items():
            if threads and of_kernels.get(kernel, threads) < threads:
                targets.setdefault(of_kernels[kernel], []).append(target)
        for bound, names in targets.items():
            where = f" on {', '.join(names)}" if len(names) < len(bounds) else ""
            message = (
                f"kernel '{name}' is launched with {threads} threads per block, but its bound"
                f"{where} is {bound}, so the launch will fail"
            )
            place = f"{at.file}:{at.line}:{at.column}" if at else source
            yield OwnWarning(own_warnings.LAUNCH_BOUNDS, message, place)
