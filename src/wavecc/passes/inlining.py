"""The parts of our inlining policy that LLVM has no option for: the cutoff and the vector bonus.

LLVM inlines bottom-up and simplifies as it goes, so what a call is passed, and what its callee
holds, are known only when the caller's turn comes. The policy therefore runs inside LLVM's own
inliner, which calls us back with a remark after each decision. To learn of a turn before its first
decision, each function is made to begin with a call of an empty one, which is inlined away.
Rounds of our own ahead of the pipeline would change its order, and so lose clang's bytes.
"""

import itertools
import re
from collections import Counter, defaultdict
from collections.abc import Callable

from wavecc.llvm import builder, values
from wavecc.llvm.demangling import readable
from wavecc.llvm.ir import Module
from wavecc.llvm.values import Argument, Function, Instruction, Integer, Opcode, Value
from wavecc.passes import Decision
from wavecc.settings.thresholds import Policy

NAME = "inline"
REMARK_OPTIONS = ("-pass-remarks", "-pass-remarks-missed")  # they must select NAME

_MARKER = "wavecc.turn"
_THRESHOLD, _COST_FACTOR = "function-inline-threshold", "function-inline-cost-multiplier"
_VERDICT = re.compile(r"'([^']+)' (not |is not )?inlined into '([^']+)'")
_FIGURE = re.compile(r"\b(cost|threshold)=(-?\d+)")
_SINGLE_BLOCK_PERCENT = 50  # LLVM's bonus for a callee that never branches


def run(
    module: Module,
    policy: Policy,
    optimise: Callable[[], None],
    on_verdict: Callable[[str, bool], None],
) -> list[Decision]:
    """Applies the policy while `optimise` runs LLVM's inliner. `on_verdict` gets its remarks."""
    context = module.context
    other_remarks, steering = context.on_remark, _Steering(module, policy)

    def on_remark(text: str) -> None:
        if not (verdict := _VERDICT.search(text)):
            other_remarks(text)
        elif verdict[1].startswith(_MARKER):
            steering.begin_turn(verdict[3])
        else:
            if policy.scale > 1:
                text = _FIGURE.sub(lambda at: f"{at[1]}={int(at[2]) // policy.scale}", text)
            if verdict[2]:
                steering.refused(verdict[1], verdict[3], text)
            else:
                steering.inlined(verdict[1], verdict[3])
            on_verdict(text, not verdict[2])

    markers = _add_markers(module)
    if policy.scale > 1:
        for function in module.definitions():
            function.set_attribute(_COST_FACTOR, policy.scale)
    context.on_remark = on_remark
    try:
        optimise()
    finally:
        context.on_remark = other_remarks
    for marker in filter(None, map(module.function, markers)):
        builder.erase_function(marker)
    return list(steering.decisions)


def _add_markers(module: Module) -> list[str]:
    """Returns the markers' names. Each has its callers' attributes, as inlining merges those."""
    markers: dict[tuple[int, ...], Function] = {}
    with builder.Builder(module) as build:
        for function in module.definitions():
            if any(map(function.has_flag, ("alwaysinline", "optnone", "naked"))):
                continue
            attributes = function.attributes(with_flags=("mustprogress",))
            if attributes not in markers:
                markers[attributes] = build.begin_procedure(_MARKER, ())
                markers[attributes].add_attributes(attributes)
                build.finish_procedure()
            build.move_before(next(function.instructions()))
            build.call(markers[attributes])
    return [marker.name for marker in markers.values()]


class _Steering:
    """The policy at work. It remembers only names, as LLVM frees values between two remarks."""

    def __init__(self, module: Module, policy: Policy) -> None:
        self.decisions: dict[Decision, None] = {}
        self._module = module
        self._policy = policy
        self._calls_left: defaultdict[str, Counter[str]] = defaultdict(Counter)
        self._over_cutoff: dict[tuple[str, str], int] = {}
        self._weighed: set[str] = set()
        self._returned: dict[str, int | None] = {}

    def begin_turn(self, caller: str) -> None:
        if function := self._module.function(caller):
            for call in function.calls():
                self._judge(call)

    def refused(self, callee: str, caller: str, remark: str) -> None:
        self._calls_left[caller][callee] += 1
        figures = dict(_FIGURE.findall(remark))
        if len(figures) == 2:
            cause = f"its cost of {figures['cost']} is not under {figures['threshold']}"
            if size := self._over_cutoff.get((caller, callee)):
                cause += f"; {size} bytes of private arrays are over the cutoff, and earn no bonus"
            self._note(caller, False, f"{readable(callee)} stays a call, as {cause}")

    def inlined(self, callee: str, caller: str) -> None:
        """Judges the new copies of the calls that were left in the callee, by their arguments."""
        for name, count in self._calls_left.get(callee, {}).items():
            if function := self._module.function(name):
                for call in itertools.islice(function.call_sites(), count):
                    if call.function.name == caller:
                        self._judge(call)

    def _note(self, function: str, applied: bool, reason: str) -> None:
        self.decisions[Decision(NAME, readable(function), applied, reason)] = None

    def _judge(self, call: Instruction) -> None:
        callee = call.callee
        if not isinstance(callee, Function) or not callee.is_defined or callee.has_flag("noinline"):
            return
        if self._policy.scale > 1:
            self._weigh(callee)
        cutoff = self._policy.alloca_cutoff
        if cutoff is None:
            return
        size = self._private_bytes(call)
        # LLVM gives a threshold of 0 to a call on the way to a trap.
        if size <= cutoff or call.block.terminator.opcode == Opcode.UNREACHABLE:
            call.remove_attribute(_THRESHOLD)
            return
        is_hinted = callee.has_flag("inlinehint") and not call.function.has_flag("minsize")
        threshold = self._policy.hinted_threshold if is_hinted else self._policy.threshold
        call.set_attribute(_THRESHOLD, threshold * _percent_of_base(callee) // 100)
        self._over_cutoff[call.function.name, callee.name] = size

    def _private_bytes(self, call: Instruction) -> int:
        total = 0
        for root in {self._root(given) for given in call.arguments() if given.type.is_pointer}:
            if root.is_alloca and isinstance(count := root.operand(0), Integer):
                total += self._module.size_of(Instruction(root).allocated_type) * count.value
        return total

    def _root(self, pointer: Value) -> Value:
        seen = set()
        while isinstance(pointer := values.origin(pointer), Instruction) and pointer not in seen:
            seen.add(pointer)
            if not pointer.is_call or (index := self._returned_parameter(pointer)) is None:
                break
            pointer = pointer.operand(index)
        return pointer

    def _returned_parameter(self, call: Instruction) -> int | None:
        """Returns which argument comes back. `data()` will be inlined, and then shows the array."""
        callee = call.callee
        if not isinstance(callee, Function):
            return None
        if (name := callee.name) not in self._returned:
            self._returned[name] = None
            ends = (block.terminator for block in callee.blocks())
            returns = (end for end in ends if end.opcode == Opcode.RETURN and end.operands())
            roots = [self._root(end.operand(0)) for end in returns]
            if len(set(roots)) == 1 and isinstance(roots[0], Argument):
                self._returned[name] = callee.parameters().index(roots[0])
        index = self._returned[name]
        return index if index is not None and index < len(call.arguments()) else None

    def _weigh(self, callee: Function) -> None:
        """Moves its cost as far as the bonus would move a threshold. LLVM's rules all stay."""
        is_last_call = callee.is_local and not any(itertools.islice(callee.users(), 1, 2))
        if is_last_call or (name := callee.name) in self._weighed:
            return  # the last call of a function has a far larger bonus
        self._weighed.add(name)
        kinds = [
            instruction.type.is_vector or instruction.opcode == Opcode.EXTRACT_ELEMENT
            for instruction in callee.instructions()
        ]
        vectors, total = sum(kinds), len(kinds)
        if vectors > total // 10:
            share = 1 if vectors > total // 2 else 2
            bonus, given = self._policy.vector_bonus // share, self._policy.built_in_bonus // share
            base = _percent_of_base(callee)
            factor = max(1, round(self._policy.scale * (base + given) / (base + bonus)))
            callee.set_attribute(_COST_FACTOR, factor)
            cause = f"{vectors} of its {total} instructions are on vectors"
            self._note(name, True, f"a bonus of {bonus}%, as {cause}")


def _percent_of_base(callee: Function) -> int:
    return 100 if any(block.branches for block in callee.blocks()) else 100 + _SINGLE_BLOCK_PERCENT
