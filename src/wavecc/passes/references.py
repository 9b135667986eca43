"""Which of a module's functions and variables refer to which."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping

from wavecc.llvm.ir import USED_LISTS, Module
from wavecc.llvm.values import (
    Alias,
    Function,
    Global,
    InlineAssembly,
    Instruction,
    Value,
    Variable,
)

Edges = Mapping[Global, set[Global]]


class References:
    def __init__(self, module: Module) -> None:
        self.uses: defaultdict[Global, set[Global]] = defaultdict(set)
        self.users: defaultdict[Global, set[Global]] = defaultdict(set)
        # Each function whose address is taken, with those that take it.
        self.address_takers: defaultdict[Global, set[Global]] = defaultdict(set)
        self._module = module
        self._holders: dict[Value, set[Global]] = {}
        lists = set(map(module.variable, USED_LISTS))
        for symbol in (*module.definitions(), *module.aliases(), *module.variables()):
            for user in symbol.users():
                holders = self._holders_of(user) - lists
                self.users[symbol] |= holders
                if holders and not isinstance(symbol, Variable) and not _only_calls(user, symbol):
                    self.address_takers[symbol] |= holders
            for holder in self.users[symbol]:
                self.uses[holder].add(symbol)

    def indirect_callers(self) -> Iterator[Function]:
        for function in self._module.definitions():
            callees = (call.callee for call in function.calls())
            if not all(isinstance(each, Function | Alias | InlineAssembly) for each in callees):
                yield function

    def _holders_of(self, user: Value) -> set[Global]:
        if isinstance(user, Instruction):
            return {user.function}
        if isinstance(user, Global):
            return {user}
        if user not in self._holders:  # a constant, which many may share
            self._holders[user] = {each for up in user.users() for each in self._holders_of(up)}
        return self._holders[user]


def closure(roots: Iterable[Global], edges: Edges) -> set[Global]:
    found = set(roots)
    unvisited = list(found)
    while unvisited:
        new = edges.get(unvisited.pop(), set()) - found
        found |= new
        unvisited += new
    return found


def _only_calls(user: Value, function: Global) -> bool:
    if isinstance(user, Instruction) and user.is_call:
        return user.callee == function and function not in user.arguments()
    return isinstance(user, Alias)  # whose own users tell
