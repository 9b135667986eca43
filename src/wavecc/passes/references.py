"""Which of a module's functions and variables refer to which."""

from collections import defaultdict
from collections.abc import Iterator

from wavecc.llvm import values
from wavecc.llvm.ir import USED_LISTS, Module
from wavecc.llvm.values import Alias, Function, Global, Instruction, Opcode, Value, Variable

_KNOWN_CALLEES = (Function, Alias, values.InlineAssembly)


class Holders:
    """It finds the functions and variables in which a use lies, through any constants between."""

    def __init__(self, module: Module) -> None:
        # A place in these lists is no use.
        self._known: dict[Value, set[Global]] = {
            variable: set() for variable in map(module.variable, USED_LISTS) if variable
        }

    def of(self, user: Value) -> set[Global]:
        if isinstance(user, Instruction):
            return {user.function}
        if user not in self._known:  # many may share a constant
            above = (holder for up in user.users() for holder in self.of(up))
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
                if holders and not isinstance(symbol, Variable) and _takes_address(user, symbol):
                    self.address_takers[symbol] |= holders
            for holder in self.users[symbol]:
                self.uses[holder].add(symbol)

    def indirect_callers(self) -> Iterator[Function]:
        for function in self._module.definitions():
            if not all(isinstance(call.callee, _KNOWN_CALLEES) for call in function.calls()):
                yield function

    def has_calls_outside_graph(self) -> bool:
        """LLVM's call graph also lacks a call of another type than its callee's, as of `malloc`."""
        functions = self._module.definitions()
        if any(call.signature != x.value_type for x in functions for call in x.call_sites()):
            return True
        return any(True for _ in self.indirect_callers())


def _takes_address(user: Value, function: Global) -> bool:
    if not isinstance(user, Instruction):
        return not isinstance(user, Alias)  # whose own users tell
    if user.is_call:
        return user.callee != function or function in user.arguments()
    return user.opcode != Opcode.STORE or not _is_never_read(user.operand(1))


def _is_never_read(pointer: Value) -> bool:
    """Returns whether it is a local that is only written, as a constexpr function pointer is."""
    local = values.origin(pointer)
    if not local.is_alloca:
        return False
    aliases = [local]
    for alias in aliases:
        for user in map(Instruction, alias.users()):
            callee = user.callee if user.is_call else None
            is_marker = isinstance(callee, Function) and "lifetime" in callee.intrinsic
            if user.opcode == Opcode.ADDRESS_SPACE_CAST:
                aliases.append(user)
            elif not is_marker and (user.opcode != Opcode.STORE or user.operand(0) == alias):
                return False
    return True
