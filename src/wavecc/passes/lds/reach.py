"""Which kernel reaches which LDS variable. A set of variables is a number, with a bit for each."""

import functools
import operator
from collections import defaultdict
from collections.abc import Iterable, Iterator

from wavecc.llvm import values
from wavecc.llvm.demangling import readable
from wavecc.llvm.ir import Module
from wavecc.llvm.values import Alias, Function, Global, InlineAssembly, Instruction, Value, Variable
from wavecc.passes import graphs
from wavecc.passes.lds.packing import Shape
from wavecc.passes.references import Holders, References

# In the call graph, a function, a signature for the calls through pointers of that type, or this.
Node = int
ANY_POINTER: Node = 0
_ELIDED: Node = -1  # in a route
_LONGEST_PATH = 12


def variables_of(module: Module) -> list[Variable]:
    return [variable for variable in module.variables() if variable.is_in_lds]


def union(sets: Iterable[int]) -> int:
    return functools.reduce(operator.or_, sets, 0)


class Uses:
    """What each function names itself. This alone is quick to find."""

    def __init__(self, module: Module) -> None:
        self.module = module
        self.variables: list[Variable] = []  # those that are used
        self.bit: dict[Variable, int] = {}
        self.shape: dict[Variable, Shape] = {}
        self.direct: defaultdict[Node, int] = defaultdict(int)
        self.in_functions = self.in_initialisers = self.dynamic = 0
        holders_of = Holders(module).of
        for variable in variables_of(module):
            if holders := {holder for user in variable.users() for holder in holders_of(user)}:
                self._add(variable, holders)

    def members(self, variables: int) -> Iterator[Variable]:
        while variables:
            lowest = variables & -variables
            yield self.variables[lowest.bit_length() - 1]
            variables ^= lowest

    def _add(self, variable: Variable, holders: set[Global]) -> None:
        bit = self.bit[variable] = 1 << len(self.variables)
        self.variables.append(variable)
        kind = variable.value_type
        self.shape[variable] = Shape(
            self.module.size_of(kind), variable.alignment, self.module.alignment_of(kind)
        )
        if not self.shape[variable].size:
            self.dynamic |= bit
        for holder in holders:
            self.direct[holder] |= bit
            if not isinstance(holder, Function):
                self.in_initialisers |= bit
            elif not holder.is_kernel:
                self.in_functions |= bit


class Reach(Uses):
    def __init__(self, module: Module, heeds_types: bool = True) -> None:
        """LLVM does not heed the type of a call through a pointer, and takes an alias for one."""
        super().__init__(module)
        self.kernels = module.kernels()
        self.callees: defaultdict[Node, list[Node]] = defaultdict(list)
        self.calls: defaultdict[Node, list[tuple[Instruction, Node]]] = defaultdict(list)
        self.total: defaultdict[Node, int] = defaultdict(int)  # of all that a kernel reaches
        if self.in_functions:
            self._link_pointers(heeds_types)
            self._link_calls()
        self.live = set(graphs.closure(self.kernels, self.callees))
        for cycle in graphs.components(self.kernels, self.live, self.callees):
            reached = union(self.direct[node] | self.through_calls(node) for node in cycle)
            self.total.update(dict.fromkeys(cycle, reached))

    def through_calls(self, caller: Node) -> int:
        return union(self.total[callee] for callee in self.callees[caller])

    def callers_of(self, functions: Iterable[Node]) -> list[Function]:
        """Returns the functions and all that call them, at any distance."""
        callers = defaultdict(list)
        for caller, callees in self.callees.items():
            for callee in callees:
                callers[callee].append(caller)
        above = graphs.closure(functions, callers)
        return [function for function in self.module.definitions() if function in above]

    def _link_pointers(self, heeds_types: bool) -> None:
        taken = [*References(self.module).address_takers]
        if not heeds_types:
            taken += self.module.aliases()
        functions = set(filter(None, map(_function_of, taken)))
        for function in sorted(functions, key=lambda function: function.name):
            if not function.is_kernel:
                self.callees[ANY_POINTER].append(function)
                self.callees[function.value_type].append(function)
        if not self.callees:
            return
        for caller in self.module.definitions():
            for call in caller.calls():
                callee = _function_of(call.callee) if heeds_types else call.callee
                if not isinstance(callee or call.callee, Function | InlineAssembly):
                    self._link(call, call.signature if heeds_types else ANY_POINTER)

    def _link_calls(self) -> None:
        for symbol in (*self.module.functions(), *self.module.aliases()):
            function = _function_of(symbol)
            if function is None or function.intrinsic:
                continue
            if not function.is_defined:
                self.callees[function].append(ANY_POINTER)
            for user in dict.fromkeys(symbol.users()):
                if isinstance(user, Instruction) and user.is_call and user.callee == symbol:
                    self._link(user, function)

    def _link(self, call: Instruction, callee: Node) -> None:
        self.calls[call.function].append((call, callee))
        self.callees[call.function].append(callee)


def _function_of(symbol: Value) -> Function | None:
    while isinstance(symbol, Alias):
        symbol = values.origin(symbol.target)
    return symbol if isinstance(symbol, Function) else None


def routes(reach: Reach, kernel: Function) -> Iterator[tuple[Variable, str]]:
    """Yields each variable that the kernel reaches, with the shortest route to it in words."""
    unfound = reach.total[kernel]
    paths: dict[Node, tuple[Node, ...]] = {kernel: (kernel,)}
    pending: list[Node] = [kernel]
    for node in pending:
        for variable in reach.members(reach.direct[node] & unfound):
            route = " -> ".join(map(_step, paths[node]))
            yield variable, "in the kernel's own code" if node == kernel else f"through {route}"
        unfound &= ~reach.direct[node]
        for callee in reach.callees[node]:
            if callee not in paths:
                paths[callee] = _shortened((*paths[node], callee))
                pending.append(callee)


def _shortened(path: tuple[Node, ...]) -> tuple[Node, ...]:
    half = _LONGEST_PATH // 2
    return (*path[:half], _ELIDED, *path[-half:]) if len(path) > _LONGEST_PATH + 1 else path


def _step(node: Node) -> str:
    if isinstance(node, Function):
        return readable(node)
    return "..." if node == _ELIDED else "(a function pointer)"
