"""Trying a strategy for LDS on a copy of a module."""

import contextlib
from collections.abc import Iterator
from typing import NamedTuple

from wavecc.errors import WaveccError
from wavecc.llvm.ir import Context, Module
from wavecc.llvm.library import LlvmError
from wavecc.llvm.target_machine import TargetMachine
from wavecc.passes.lds import placing, strategies
from wavecc.settings import knobs


class Trials(NamedTuple):
    bitcode: bytes
    machine: TargetMachine
    cpu: str

    @contextlib.contextmanager
    def copy(self) -> Iterator[Module]:
        with Context() as context:  # which keeps its diagnostics to itself
            yield context.parse(self.bitcode)

    def sizes(self, strategy: str) -> dict[str, int]:
        """Each kernel's static LDS, by symbol. Empty if the strategy does not apply."""
        with contextlib.suppress(WaveccError), self.copy() as module:
            strategies.run(module, strategy, self.cpu)
            if strategy == knobs.LLVM:
                self.machine.run_passes(module, strategies.LLVMS_PASS)
            return {each.name: placing.static_size(each) for each in module.kernels()}
        return {}

    def code(self, strategy: str) -> bytes | None:
        with contextlib.suppress(WaveccError, LlvmError), self.copy() as module:
            strategies.run(module, strategy, self.cpu)
            code = self.machine.emit_object(module)
            module.context.check()
            return code
        return None
