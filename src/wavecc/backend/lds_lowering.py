"""A unit's LDS: choosing the strategy, running it, and explaining a kernel that does not fit."""

import contextlib
from collections.abc import Iterator

from wavecc.errors import WaveccError
from wavecc.llvm.ir import Module
from wavecc.llvm.library import LlvmError
from wavecc.llvm.target_machine import TargetMachine
from wavecc.passes import Decision
from wavecc.passes.lds import placing, strategies
from wavecc.passes.lds.packing import WIDEST_ACCESS
from wavecc.passes.lds.reach import Uses
from wavecc.settings import knobs

_LLVMS_ERROR = "local memory ("
_MOST_PADDING = 256


class LdsLowering:
    """Make it before anything has lowered the module."""

    def __init__(self, module: Module, machine: TargetMachine, cpu: str) -> None:
        self.strategy = knobs.LLVM
        self._module = module
        self._machine = machine
        self._cpu = cpu
        self._uses = Uses(module)
        self._bitcode = module.bitcode() if self._may_overflow() else b""

    def run(self, wanted: str) -> list[Decision]:
        module, decisions = self._module, []
        if wanted != knobs.AUTO:
            self.strategy = wanted
        elif self._uses.in_functions and not strategies.is_lowered(self._uses):
            from wavecc.backend import lds_choice  # it reads code objects, with heavy imports

            self.strategy, reason = lds_choice.choose(module, self._machine, self._cpu)
            decisions.append(Decision(strategies.AUTO, "", self.strategy != knobs.LLVM, reason))
        if self.strategy != knobs.LLVM:
            decisions += strategies.run(module, self.strategy, self._cpu)
            module.verify()
            sizes = map(placing.static_size, module.kernels())
            if max(sizes, default=0) > strategies.limit_of(self._cpu):
                raise self._explanation() or WaveccError("a kernel needs more LDS than there is")
        return decisions

    @contextlib.contextmanager
    def explaining_overflow(self) -> Iterator[None]:
        """Under LLVM's lowering, only the code generator knows what does not fit."""
        try:
            yield
        except LlvmError as error:
            explanation = self._explanation() if _LLVMS_ERROR in str(error) else None
            raise explanation or error from None

    def _may_overflow(self) -> bool:
        """Under any strategy, and with all the padding and pointers that there could be."""
        uses = self._uses

        def most_bytes(variables: int) -> int:
            shapes = map(uses.shape.__getitem__, uses.members(variables))
            return sum(each.size + each.alignment + 2 * WIDEST_ACCESS for each in shapes)

        own = (most_bytes(each & ~uses.in_functions) for each in uses.direct.values())
        most = most_bytes(uses.in_functions) + max(own, default=0)
        return most > 0 and most > strategies.limit_of(self._cpu)

    def _explanation(self) -> WaveccError | None:
        from wavecc.backend.lds_trials import Trials
        from wavecc.passes.lds import overflow

        if not self._bitcode:
            return None
        trials, limit = (
            Trials(self._bitcode, self._machine, self._cpu),
            strategies.limit_of(self._cpu),
        )
        sizes = {each: trials.sizes(each) for each in dict.fromkeys((knobs.TABLE, self.strategy))}
        # The table takes the least but for padding, and LLVM's pass can be slow.
        if any(0 < each - limit < _MOST_PADDING for each in sizes[knobs.TABLE].values()):
            sizes[knobs.LLVM] = trials.sizes(knobs.LLVM)
        sizes = {name: found for name, found in sizes.items() if found}
        if max(sizes.get(self.strategy, {}).values(), default=0) <= limit:
            return None
        with trials.copy() as module:
            return overflow.explain(module, self.strategy, limit, sizes)
