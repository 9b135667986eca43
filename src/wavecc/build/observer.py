"""Running clang with the library of `observe/` preloaded, which is built once for each clang."""

import contextlib
import functools
import os
from collections.abc import Iterator, Sequence

from wavecc.build.journal import Journal
from wavecc.cache import identity
from wavecc.cache.store import OTHERS, Entry, Store, digest_of
from wavecc.errors import Declined, WaveccError
from wavecc.observe import log, proof
from wavecc.observe.log import Observation, Watch
from wavecc.system import files, process, system_calls
from wavecc.system.process import Exit
from wavecc.toolchain.llvm_install import Llvm

UNSEEN = Declined("what clang reads cannot be observed here")

_COMPILE = ("--target=x86_64-linux-gnu", "-O2", "-fPIC", "-w", "-c")
_PROOF_FILES = ("stub.hip", "source.hip", "host.cpp", "planted.pch", "source.ll")


class Observer:
    def __init__(self, llvm: Llvm, notes: Sequence[Store], memos: Sequence[Store]) -> None:
        self._llvm = llvm
        # The library is code that we run, so it never comes from a cache that others can write.
        self._notes = notes
        self._memos = memos

    async def run(
        self, step: str, argv: Sequence[str], watch: Watch, journal: Journal
    ) -> tuple[Exit, Observation | None]:
        """Run a job of cc1. What it saw is None if it failed, or if it could not be observed."""
        await journal.pool.free_slot()  # jobs that wait for one must not each hold a descriptor
        if self.library is not None:
            with _new_log() as descriptor:
                done = await journal.run(step, argv, watch.variables(self.library, descriptor))
                seen = _read_log(descriptor)
            if (seen and not done.crashed) or done.was_killed:
                return done, seen if done.ok else None
            if not seen:  # it did not load here
                self.library = None
        # That includes a crash, which may have been the library's.
        return await journal.run(step, argv), None

    @functools.cached_property
    def library(self) -> int | None:
        """A descriptor of it, or None if it does not work with this clang."""
        folder = os.path.dirname(log.SOURCE)
        sources = [proof.__file__, *sorted(f"{folder}/{name}" for name in os.listdir(folder))]
        programs = identity.of_programs(self._llvm, self._memos)
        key = digest_of(programs.encode() + b"".join(map(files.read, sources)))
        kept = (entry.blobs[0] for store in self._notes if (entry := store.get(OTHERS, key)))
        if (code := next(kept, None)) is None:
            try:
                code = _build(self._llvm)
            except (OSError, WaveccError):  # the next compile may fare better
                return None
            for store in self._notes:
                store.put(OTHERS, key, Entry(None, [code]))
        return _in_memory(code) if code else None


@contextlib.contextmanager
def _new_log() -> Iterator[int]:
    descriptor = system_calls.memory_file("observed", is_inherited=True)
    try:
        yield descriptor
    finally:
        os.close(descriptor)


def _read_log(descriptor: int) -> Observation | None:
    return log.parse(os.pread(descriptor, os.fstat(descriptor).st_size, 0))


def _in_memory(code: bytes) -> int:
    """No folder need allow programs, and LD_PRELOAD could not name one that has a space."""
    descriptor = system_calls.memory_file("observer", is_inherited=True)
    with open(descriptor, "wb", closefd=False) as file:
        file.write(code)
    return descriptor


def _build(llvm: Llvm) -> bytes:
    """Returns the library, or nothing if it fails the proof."""
    with files.scratch_folder(os.environ) as folder:
        compiled, linked = f"{folder}/observer.o", f"{folder}/observer.so"
        for argv in (
            (llvm.clang, *_COMPILE, log.SOURCE, "-o", compiled),
            (llvm.lld, "-flavor", "gnu", "-shared", compiled, "-o", linked),
        ):
            if not (done := process.run(argv, {})).ok:
                raise done.error("building the observer")
        code = files.read(linked)
        return code if _passes_proof(llvm.clang, code, folder) else b""


def _passes_proof(clang: str, code: bytes, folder: str) -> bool:
    # clang would save this spelling as another.
    place = f"./{os.path.relpath(os.path.realpath(folder))}"
    stub, source, host_source, precompiled, ir = (f"{folder}/{name}" for name in _PROOF_FILES)
    texts = {stub: b"#include <planted.h>", source: proof.SOURCE, host_source: proof.BACK_END}
    for path, text in {**texts, f"{folder}/planted.h": proof.HEADER}.items():
        files.write(path, text)
    device, host = (clang, *proof.DEVICE_FLAGS), (clang, *proof.HOST_FLAGS)
    runs = (
        ((*device, "-emit-pch", "-I", place, "-o", precompiled, stub), Watch(stub=stub)),
        (
            (*device, "-emit-llvm", "-include-pch", precompiled, "-o", ir, source),
            Watch(header=precompiled, calls=True),
        ),
        ((*host, "-o", f"{host_source}.o", host_source), Watch()),
    )
    library = _in_memory(code)
    try:
        seen = [*filter(None, (_observe_now(argv, library, watch) for argv, watch in runs))]
    finally:
        os.close(library)
    if len(seen) < len(runs):
        return False
    building, using, back_end = seen
    return proof.holds(building, using, back_end, files.read(ir))


def _observe_now(argv: Sequence[str], library: int, watch: Watch) -> Observation | None:
    with _new_log() as descriptor:
        done = process.run(argv, watch.variables(library, descriptor))
        if done.failed_by_chance:  # a verdict would be kept
            raise done.error("trying the observer")
        return _read_log(descriptor) if done.ok else None
