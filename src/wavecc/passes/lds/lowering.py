"""Module, table and clone lowering. They differ in what is fixed, and in who reads the table."""

from wavecc.llvm import builder, edits, values
from wavecc.llvm.builder import Builder
from wavecc.llvm.demangling import readable
from wavecc.llvm.ir import USED_LISTS
from wavecc.llvm.values import Function, Instruction, Value, Variable
from wavecc.passes import Decision
from wavecc.passes.lds import clones, frames, placing
from wavecc.passes.lds.frames import Addresses, LdsPlan
from wavecc.passes.lds.placing import Placer
from wavecc.passes.lds.reach import Reach

MODULE, TABLE, CLONE = "lds-module", "lds-table", clones.NAME


def run(reach: Reach, name: str) -> list[Decision]:
    module = reach.module
    plan = frames.plan(reach, frames.common_block(reach) if name == MODULE else 0)
    decisions = [
        Decision(name, readable(kernel), True, f"takes {frame.size} bytes")
        for kernel, frame in plan.frames.items()
        if reach.total[kernel]
    ]
    for list_name in USED_LISTS:
        if not reach.bit.keys().isdisjoint(listed := module.used(list_name)):
            module.set_used(list_name, [symbol for symbol in listed if symbol not in reach.bit])
    builder.expand_constant_users(reach.variables)
    cloned = clones.run(reach, plan) if name == CLONE else clones.Cloned({}, [])
    with Builder(module) as build:
        readers = _Lowering(build, reach, plan, cloned.addresses).run()
    if name != CLONE:  # the copies had to inherit that
        placing.pass_kernel_id(reach, readers)
    return decisions + cloned.decisions


class _Lowering:
    def __init__(
        self, build: Builder, reach: Reach, plan: LdsPlan, of_versions: dict[Function, Addresses]
    ) -> None:
        self._build = build
        self._reach = reach
        self._plan = plan
        self._of_versions = of_versions
        self._placer = Placer(build, reach)
        self._unreached: dict[Function, None] = {}

    def run(self) -> list[Function]:
        """Returns the functions that read the table."""
        build, reach = self._build, self._reach
        tabled: list[tuple[Variable, Function, list[Instruction]]] = []
        for variable in reach.variables:
            for function, users in placing.users_by_function(variable):
                if pointer := self._constant(variable, function):
                    placing.substitute(users, variable, pointer)
                else:
                    tabled.append((variable, function, users))
        if columns := list(dict.fromkeys(variable for variable, _, _ in tabled)):
            table = placing.Table(build, self._placer, self._plan, columns)
            for variable, function, users in tabled:
                placing.substitute(users, variable, table.look_up(function, variable))
        for kernel, frame in self._plan.frames.items():
            self._placer.allot(kernel, frame)
        for function in self._unreached:  # as in LLVM's lowering
            build.move_to_entry(function)
            build.call(build.intrinsic("llvm.trap"))
        for variable in reach.variables:
            if not any(isinstance(user, Instruction) for user in variable.users()):
                edits.delete_variable(variable)
        return [function for _, function, _ in tabled]

    def _constant(self, variable: Variable, function: Function) -> Value | None:
        plan = self._plan
        if function in plan.frames:
            # The code generator itself puts a kernel's dynamic LDS at the end of its frame.
            address = plan.frames[function].own.get(variable)
            return variable if address is None else self._placer.pointer(variable, address)
        if function not in self._reach.live and function not in self._of_versions:
            self._unreached[function] = None
            return values.poison(variable.type)
        address = plan.constant.get(variable, self._of_versions.get(function, {}).get(variable))
        return None if address is None else self._placer.pointer(variable, address)
