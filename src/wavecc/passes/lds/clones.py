"""Copying functions, so that each copy finds its variables at constant addresses."""

import re
from typing import NamedTuple

from wavecc.llvm import edits
from wavecc.llvm.demangling import readable
from wavecc.llvm.values import Block, Function, InlineAssembly, Instruction, Value
from wavecc.passes import Decision, graphs
from wavecc.passes.lds import lookup
from wavecc.passes.lds.frames import Addresses, Plan
from wavecc.passes.lds.reach import Node, Reach

NAME = "lds-clone"
MOST_VERSIONS = 20_000

_LABEL = re.compile(r"(?:^|;)[^\S\n]*+[A-Za-z_.][\w.]*+:", re.MULTILINE)

_Key = tuple[Function, tuple[int, ...]]  # with the addresses of all that it reaches


class Cloned(NamedTuple):
    addresses: dict[Function, Addresses]  # of the versions; other functions need the table
    decisions: list[Decision]


def run(reach: Reach, plan: Plan) -> Cloned:
    """Kernels that agree about all that a function reaches share a version of it."""
    cloner = _Cloner(reach, plan)
    if not cloner.find_versions():
        reason = f"the table is used, as there would be more than {MOST_VERSIONS} copies"
        lookup.pass_kernel_id(reach, cloner.affected)
        return Cloned({}, [Decision(NAME, "", False, reason)])
    return cloner.run()


class _Cloner:
    def __init__(self, reach: Reach, plan: Plan) -> None:
        self._reach = reach
        self._plan = plan
        self.affected = [
            each
            for each in reach.module.definitions()
            if reach.total[each] & plan.varying and not each.is_kernel
        ]
        self._obstacles = {each: why for each in self.affected if (why := _obstacle(each))}
        self._clonable: set[Node] = {x for x in self.affected if x not in self._obstacles}
        self._row_of: dict[_Key, int] = {}

    def find_versions(self) -> bool:
        """False if there are too many."""
        pending = [(each, frame.row) for each, frame in self._plan.frames.items()]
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
        tabled = graphs.closure(
            (x for x in barriers if reach.total[x] & plan.varying), reach.callees
        )
        readers = [x for x in self.affected if x in tabled and reach.direct[x] & plan.varying]
        lookup.pass_kernel_id(reach, readers)
        versions: dict[_Key, Function] = {}
        counts: dict[Function, int] = {}
        for key in self._row_of:
            original = key[0]
            is_free = original not in tabled and original not in counts
            versions[key] = original if is_free else edits.clone(original)
            counts[original] = counts.get(original, 0) + (not is_free)
        rows = {version: self._row_of[key] for key, version in versions.items()}
        self._redirect({**rows, **{x: frame.row for x, frame in plan.frames.items()}}, versions)
        decisions = [Decision(NAME, readable(x), True, _copies(n)) for x, n in counts.items() if n]
        for each in readers:
            why = self._obstacles.get(
                each, "calls through a pointer or an uncopied function reach it"
            )
            decisions.append(Decision(NAME, readable(each), False, f"uses the table, as {why}"))
        return Cloned({each: plan.rows[row] for each, row in rows.items()}, decisions)

    def _key(self, function: Node, row: int) -> _Key:
        reach, addresses = self._reach, self._plan.rows[row]
        variables = reach.members(reach.total[function] & self._plan.varying)
        return Function(function), tuple(map(addresses.__getitem__, variables))

    def _redirect(self, rows: dict[Function, int], versions: dict[_Key, Function]) -> None:
        calls = (each for calls in self._reach.calls.values() for each in calls)
        # By what is called, which may be an alias.
        meant: dict[Value, Node] = {call.callee: x for call, x in calls if x in self._clonable}
        for caller, row in rows.items():
            for call in caller.calls():
                if callee := meant.get(call.callee):
                    call.set_callee(versions[self._key(callee, row)])


def _copies(count: int) -> str:
    return "has 1 copy" if count == 1 else f"has {count} copies"


def _obstacle(function: Function) -> str | None:
    if any(map(_has_address, function.blocks())):
        return "it takes the address of a label"
    for callee in (each.callee for each in function.calls()):
        if isinstance(callee, InlineAssembly) and _LABEL.search(callee.text):
            return "its assembly defines a label"
    return None


def _has_address(block: Block) -> bool:
    return not all(isinstance(each, Instruction) for each in block.users())
