"""Finding the functions that blow up when every call is inlined."""

from collections import Counter
from collections.abc import Callable, Iterable

from wavecc import own_warnings
from wavecc.errors import WaveccError
from wavecc.llvm.demangling import readable
from wavecc.llvm.ir import Module
from wavecc.llvm.values import Function
from wavecc.passes import Decision

NAME = "inline"
MOST_INSTRUCTIONS = 5_000_000  # foreseen for one function; LLVM would take hours over more
_FACTOR, _LARGE = 8, 2_000  # it has blown up if it grew by the one and has the other left


def run(module: Module, optimise: Callable[[], None]) -> list[Decision]:
    calls = _CallGraph(module)
    suspects = {}
    for root in module.definitions():
        if (root.is_kernel or root.has_flag("noinline")) and calls.expanded[root] >= _LARGE:
            suspects[root.name] = calls.culprit(root)
    optimise()
    decisions = []
    for name, cause in suspects.items():
        function = module.function(name)
        if function and cause and (size := sum(1 for _ in function.instructions())) >= _LARGE:
            reason = f"inlining everything blows it up to {size} instructions; {cause}"
            warning = own_warnings.INLINE_GROWTH
            decisions.append(Decision(NAME, readable(name), True, reason, warning))
    return decisions


class _CallGraph:
    """The calls that can be inlined, less those that close a cycle."""

    def __init__(self, module: Module) -> None:
        functions = module.definitions()
        self._sizes = {function: sum(1 for _ in function.instructions()) for function in functions}
        self._callees = {function: Counter[Function]() for function in functions}
        for callee in functions:
            callers = [call.function for call in callee.call_sites()]
            if callee not in callers and not callee.has_flag("noinline"):
                for caller in callers:
                    self._callees[caller][callee] += 1
        self.expanded: dict[Function, int] = {}
        for function in self._callees_first(functions):
            below = {f: n for f, n in self._callees[function].items() if f in self.expanded}
            self._callees[function] = Counter(below)
            inlined = sum(self.expanded[callee] * count for callee, count in below.items())
            self.expanded[function] = self._sizes[function] + inlined

    def culprit(self, root: Function) -> str | None:
        """Returns what makes `root` many times the size of the functions that it is made of."""
        order = self._callees_first([root])
        size = self.expanded[root]
        if size < min(_FACTOR * sum(map(self._sizes.__getitem__, order)), MOST_INSTRUCTIONS):
            return None
        copies = Counter({root: 1})
        for caller in reversed(order):
            for callee, count in self._callees[caller].items():
                copies[callee] += copies[caller] * count
        largest = sorted(order, key=lambda node: -copies[node] * self._sizes[node])[:3]
        listed = (f"{copies[f]} copies of {readable(f)}" for f in largest if copies[f] > 1)
        cause = f"it holds {', '.join(listed) or 'all that it calls'}"
        if size >= MOST_INSTRUCTIONS:
            raise WaveccError(
                f"inlining everything would blow {readable(root)} up to {size} instructions, "
                f"and the limit is {MOST_INSTRUCTIONS}; {cause}",
                "mark a function on the way __noinline__, or choose another inlining profile",
            )
        return cause

    def _callees_first(self, roots: Iterable[Function]) -> list[Function]:
        order: list[Function] = []
        seen: set[Function] = set()
        stack = [(root, False) for root in roots]
        while stack:
            function, is_done = stack.pop()
            if is_done:
                order.append(function)
            elif function not in seen:
                seen.add(function)
                stack.append((function, True))
                stack += ((callee, False) for callee in self._callees[function])
        return order
