"""Which of a module's functions and variables refer to which."""

from collections import defaultdict
from collections.abc import Iterator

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


class Holders:
    """The functions and variables in which a use lies, through any constants between."""

    def __init__(self, module: Module) -> None:
        # A place in these lists is no use.
        self._known: dict[Value, set[Global]] = {
            each: set() for each in map(module.variable, USED_LISTS) if each
        }

    def of(self, user: Value) -> set[Global]:
        if isinstance(user, Instruction):
            return {user.function}
        if user not in self._known:  # many may share a constant
            above = (each for up in user.users() for each in self.of(up))
            self._known[user] = {user} if isinstance(user, Global) else set(above)
        return self._known[user]


class References:
    def __init__(self, module: Module) -> None:
        self.uses: defaultdict[Global, set[Global]] = defaultdict(set)
        self.users: defaultdict[Global, set[Global]] = defaultdict(set)
        # Each function whose address is taken, with those that take it.
        self.address_takers: defaultdict[Global, set[Global]] = defaultdict(set)
        self._module = module
        holders_of = Holders(module).of
        for symbol in (*module.definitions(), *module.aliases(), *module.variables()):
            for user in symbol.users():
                holders = holders_of(user)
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


def _only_calls(user: Value, function: Global) -> bool:
    if isinstance(user, Instruction) and user.is_call:
        return user.callee == function and function not in user.arguments()
    return isinstance(user, Alias)  # whose own users tell
