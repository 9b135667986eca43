"""Running clang with the library of `observe/` preloaded, which is built once for each clang."""

import contextlib
import os
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from wavecc import system
from wavecc.build import heap, preloading
from wavecc.cache.manifest import ANY_PATH
from wavecc.engine import Result, Shelf, kept_on
from wavecc.engine.core import Work
from wavecc.engine.journal import HEADERS_READ, Verdict
from wavecc.errors import Declined, WaveccError, Why
from wavecc.observe import log, proof
from wavecc.observe.log import KnownIr, Observation, Watch
from wavecc.system import files, process
from wavecc.system.process import Exit
from wavecc.toolchain.llvm_install import Llvm

_MOST_HEADERS_TIMED = 12
_PROOF_FILES = ("real.hip", "source.hip", "host.cpp", "planted.pch", "source.ll")

_descriptors: dict[str, int | None] = {"": None}  # by the library's code; None if it does not load
_seeing_names: set[int | None] = set()  # those of them that log the paths which a program sees


@kept_on(Shelf.PRIVATE)  # it is code that we run
class BuildObserver(NamedTuple):
    """It gives the library in hexadecimal, and whether that sees the names of files.

    There is no library if it does not work with this clang.
    """

    async def run(self, work: Work) -> Result[tuple[str, bool]]:
        try:
            code = _build(work.engine.llvm)
            return Result((code.hex(), bool(code) and _sees_names(work.engine.llvm, code)))
        except (OSError, WaveccError):  # the next compile may fare better
            return Result(("", False), observed=Declined(Why.UNOBSERVED))


async def library(work: Work, is_needed: bool = False) -> int | None:
    """Returns a descriptor of it, if it works. Without a cache, it is built only when needed."""
    if not work.engine.stores and not is_needed:
        return None
    code, sees_names = (await work.get(BuildObserver())).value
    if code not in _descriptors:
        _descriptors[code] = preloading.in_memory("observer", bytes.fromhex(code))
    if sees_names:
        _seeing_names.add(_descriptors[code])
    return _descriptors[code]


async def run(
    name: str, argv: Sequence[str], watch: Watch, work: Work
) -> tuple[Exit, Observation | None]:
    """Runs a job of cc1. What it saw is None if it was killed, or if it could not be observed."""
    allocator = await heap.for_job(argv, work)
    if (preloaded := await library(work, bool(watch.header or watch.fusion))) is not None:
        variables = preloading.variables([preloaded, *allocator])
        await work.engine.pool.free_slot()  # jobs that wait for one must not each hold a descriptor
        with _new_log() as descriptor:
            done = await work.run(name, argv, variables | watch.variables(descriptor))
            seen = _read_log(descriptor)
        if seen and not watch.is_tool and preloaded not in _seeing_names:
            seen = seen._replace(named=[ANY_PATH])
        if seen and seen.header_seconds:
            work.note(HEADERS_READ, Verdict.MEASURED, seconds=_slowest(seen.header_seconds))
        if (seen and not done.crashed) or done.was_killed:
            return done, None if done.failed_by_chance else seen
        if not seen and watch.is_tool:  # it may be linked statically
            return done, None
        if not seen:  # it did not load here
            _descriptors.update(dict.fromkeys(_descriptors))
    elif allocator:
        done = await work.run(name, argv, preloading.variables(allocator))
        if not done.crashed or done.was_killed:
            return done, None
    # That includes a crash, which may have been a library's.
    return await work.run(name, argv), None


def _slowest(headers: Sequence[tuple[float, str]]) -> dict[str, float]:
    named = [pair for pair in headers if log.STUB_NAME not in pair[1] and pair[1][:1] != "<"]
    return {path: seconds for seconds, path in sorted(named)[-_MOST_HEADERS_TIMED:]}


@contextlib.contextmanager
def _new_log() -> Iterator[int]:
    descriptor = system.memory_file("observed", is_inherited=True)
    try:
        yield descriptor
    finally:
        os.close(descriptor)


def _read_log(descriptor: int) -> Observation | None:
    return log.parse(os.pread(descriptor, os.fstat(descriptor).st_size, 0))


def _build(llvm: Llvm) -> bytes:
    """Returns the library, or nothing if it fails the proof.

    Trying which warnings are silenced only saves time, so it may go without that.
    """
    return _proven(llvm, tries_warnings=True) or _proven(llvm, tries_warnings=False)


def _proven(llvm: Llvm, tries_warnings: bool) -> bytes:
    with files.scratch_folder(os.environ) as folder:
        code = preloading.build(llvm, log.SOURCE, folder, f"-DTRIES_WARNINGS={int(tries_warnings)}")
        preloaded = preloading.in_memory("observer", code)
        try:
            is_proven = _passes_proof(llvm, preloaded, folder, tries_warnings)
            return code if is_proven and _passes_proof_ahead(llvm, preloaded, folder) else b""
        finally:
            os.close(preloaded)


def _passes_proof(llvm: Llvm, preloaded: int, folder: str, tries_warnings: bool) -> bool:
    # clang would save this spelling as another.
    place = f"./{os.path.relpath(os.path.realpath(folder))}"
    stub, source, host_source, precompiled, ir = (f"{folder}/{name}" for name in _PROOF_FILES)
    seeming, middle = f"{place}/{log.STUB_NAME}0.hip", f"{folder}/middle.h"
    texts = {stub: proof.STUB, source: proof.SOURCE, host_source: proof.BACK_END}
    for path, text in {**texts, middle: proof.MIDDLE, f"{folder}/planted.h": proof.HEADER}.items():
        files.write(path, text)
    device, host = (llvm.clang, *proof.DEVICE_FLAGS), (llvm.clang, *proof.HOST_FLAGS)
    stubs, skips = {seeming: stub}, proof.skips(source, middle)
    argv: Sequence[str] = (*device, "-emit-pch", "-o", precompiled, seeming)
    if not (building := _observe_now(argv, preloaded, Watch(builds=True, stubs=stubs))):
        return False
    argv = (*device, "-emit-llvm", "-include-pch", precompiled, "-o", ir, source)
    watch = Watch(False, precompiled, True, stubs, skips, building.used_by_host)
    using = _observe_now(argv, preloaded, watch._replace(foresees_warnings=tries_warnings))
    if not using or (tries_warnings and not proof.holds_for_warnings(using)):
        return False
    argv = (*host, "-o", f"{host_source}.o", host_source)
    back_end = _observe_now(argv, preloaded, Watch(known_ir=KnownIr()))
    return bool(back_end and proof.holds(building, using, back_end, files.read(ir)))


def _passes_proof_ahead(llvm: Llvm, preloaded: int, folder: str) -> bool:
    header, precompiled, names, source = (f"{folder}/ahead.{x}" for x in ("h", "pch", "txt", "hip"))
    device = (llvm.clang, *proof.DEVICE_FLAGS)
    argv = (*device, "-emit-pch", "-fpch-instantiate-templates", "-o", precompiled, header)
    for text in (*proof.NOT_AHEAD, proof.AHEAD):
        files.write(header, text)
        building = _observe_now(argv, preloaded, Watch(builds=True, ahead=0, is_device=True))
        if not building or bool(building.asked_for) != (text == proof.AHEAD):
            return False
        files.write(names, building.asked_for.encode())
    watch, using = Watch(header=precompiled, asked_for=names), []
    for text in proof.AFTER_AHEAD:
        files.write(source, text)
        using.append(_observe_now((*device, "-include-pch", precompiled, source), preloaded, watch))
    return bool(building and proof.holds_ahead(building, using))


def _sees_names(llvm: Llvm, code: bytes) -> bool:
    with files.scratch_folder(os.environ) as folder:
        files.write(source := f"{folder}/names.cpp", proof.NAMING_FILES)
        argv = (llvm.clang, *proof.HOST_FLAGS, "-o", f"{source}.o", source)
        preloaded = preloading.in_memory("observer", code)
        try:
            return proof.holds_for_names(_observe_now(argv, preloaded, Watch()))
        finally:
            os.close(preloaded)


def _observe_now(argv: Sequence[str], preloaded: int, watch: Watch) -> Observation | None:
    with _new_log() as descriptor:
        done = process.run(argv, preloading.variables([preloaded]) | watch.variables(descriptor))
        if done.failed_by_chance:  # a verdict would be kept
            raise done.error("trying the observer")
        seen = _read_log(descriptor)
        return seen if done.ok or (seen and seen.against_ahead) else None
