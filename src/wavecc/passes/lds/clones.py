"""Copying functions, so that each copy finds its variables at constant addresses."""

import re
from typing import NamedTuple

from wavecc.llvm import edits
from wavecc.llvm.demangling import readable
from wavecc.llvm.values import Function, InlineAssembly, Instruction, Value
from wavecc.passes import Decision, graphs
from wavecc.passes.lds import placing
from wavecc.passes.lds.frames import Addresses, LdsPlan
from wavecc.passes.lds.reach import Node, Reach

NAME = "lds-clone"
MOST_VERSIONS = 20_000

_LABEL = re.compile(r"(?:^|;)[^\S\n]*+[A-Za-z_.][\w.]*+:", re.MULTILINE)
_BEHIND_BARRIER = "calls through a pointer or an uncopied function reach it"

_Key = tuple[Function, tuple[int, ...]]  # with the addresses of all that it reaches


class Cloned(NamedTuple):
    addresses: dict[Function, Addresses]  # of the versions; other functions need the table
    decisions: list[Decision]


def run(reach: Reach, plan: LdsPlan) -> Cloned:
    """Makes the copies. Kernels that agree about all that a function reaches share one."""
    cloner = _Cloner(reach, plan)
    if not cloner.find_versions():
        reason = f"the table is used, as there would be more than {MOST_VERSIONS} copies"
        placing.pass_kernel_id(reach, cloner.affected)
        return Cloned({}, [Decision(NAME, "", False, reason)])
    return cloner.run()


class _Cloner:
    def __init__(self, reach: Reach, plan: LdsPlan) -> None:
        self._reach = reach
        self._plan = plan
        self.affected = [
            function
            for function in reach.module.definitions()
            if reach.total[function] & plan.varying and not function.is_kernel
        ]
        self._obstacles = {node: why for node in self.affected if (why := _obstacle(node))}
        self._clonable = set[Node](self.affected) - self._obstacles.keys()
        self._row_of: dict[_Key, int] = {}

    def find_versions(self) -> bool:
        """Returns whether there are few enough versions."""
        pending = [(kernel, frame.row) for kernel, frame in self._plan.frames.items()]
        for caller, row in pending:
            for callee in dict.fromkeys(self._reach.callees[caller]):
                if callee in self._clonable and (key := self._key(callee, row)) not in self._row_of:
                    self._row_of[key] = row
                    pending.append((key[0], row))
            if len(self._row_of) > len(self.affected) + MOST_VERSIONS:
                return False
        return True

    def run(self) -> Cloned:
        reach, plan = self._reach, self._plan
        # Behind a pointer, or a function that cannot be copied, only the table can serve.
        barriers = reach.live - self._clonable - {*reach.kernels}
        needy = (node for node in barriers if reach.total[node] & plan.varying)
        tabled = graphs.closure(needy, reach.callees)
        readers = [f for f in self.affected if f in tabled and reach.direct[f] & plan.varying]
        placing.pass_kernel_id(reach, readers)
        versions: dict[_Key, Function] = {}
        counts: dict[Function, int] = {}  # of the copies
        for key in self._row_of:
            original = key[0]
            is_free = original not in tabled and original not in counts
            versions[key] = original if is_free else edits.clone(original)
            counts[original] = counts.get(original, 0) + int(not is_free)
        rows = {version: self._row_of[key] for key, version in versions.items()}
        of_kernels = {kernel: frame.row for kernel, frame in plan.frames.items()}
        self._redirect(rows | of_kernels, versions)
        decisions = [Decision(NAME, readable(f), True, _copies(n)) for f, n in counts.items() if n]
        for reader in readers:
            why = self._obstacles.get(reader, _BEHIND_BARRIER)
            decisions.append(Decision(NAME, readable(reader), False, f"uses the table, as {why}"))
        return Cloned({version: plan.rows[row] for version, row in rows.items()}, decisions)

    def _key(self, function: Node, row: int) -> _Key:
        reach, addresses = self._reach, self._plan.rows[row]
        variables = reach.members(reach.total[function] & self._plan.varying)
        return Function(function), tuple(map(addresses.__getitem__, variables))

    def _redirect(self, rows: dict[Function, int], versions: dict[_Key, Function]) -> None:
        calls = (edge for calls in self._reach.calls.values() for edge in calls)
        # By what is called, which may be an alias.
        meant: dict[Value, Node] = {call.callee: to for call, to in calls if to in self._clonable}
        for caller, row in rows.items():
            for call in caller.calls():
                if callee := meant.get(call.callee):
                    call.set_callee(versions[self._key(callee, row)])


def _copies(count: int) -> str:
    return "has 1 copy" if count == 1 else f"has {count} copies"


def _obstacle(function: Function) -> str | None:
    users = (user for block in function.blocks() for user in block.users())
    if not all(isinstance(user, Instruction) for user in users):
        return "it takes the address of a label"
    for callee in (call.callee for call in function.calls()):
        if isinstance(callee, InlineAssembly) and _LABEL.search(callee.text):
            return "its assembly defines a label"
    return None
