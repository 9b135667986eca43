"""Making one variable again of the copies that several units have.

A unit defines every variable that it uses, as LLVM gives other code for one that is only declared.
Once the unit is optimised, each goes into a COMDAT, of which the linker keeps the first. Literals
have no name that lasts, so they are named by their contents.
"""

import hashlib
from collections import Counter
from collections.abc import Collection, Mapping

from wavecc.llvm import edits, listing
from wavecc.llvm.ir import Module
from wavecc.llvm.types import Space, Type
from wavecc.llvm.values import Expression, Function, Instruction, Linkage, Opcode, Value, Variable

LITERAL = ".literal."  # the start of such a name

_WAS_LOCAL = "wavecc.local"
_HASH_OF_NAME = "guid"  # LLVM 24 adds it ahead of a link
# LLVM's analysis of globals follows an address only through these.
_OFFSETTING = (Opcode.ELEMENT_POINTER, Opcode.ADDRESS_SPACE_CAST)
_DERIVING = (*_OFFSETTING, Opcode.PHI, Opcode.SELECT)


def in_memory(module: Module) -> list[Variable]:
    """Returns the variables that take room in the code object."""
    return [variable for variable in module.variables() if is_in_memory(variable)]


def is_in_memory(variable: Variable) -> bool:
    is_llvms = variable.linkage in (Linkage.APPENDING, Linkage.AVAILABLE_EXTERNALLY)
    return variable.is_defined and not is_llvms and not variable.is_in_lds


def is_literal(variable: Variable) -> bool:
    is_anonymous = variable.linkage == Linkage.PRIVATE and not variable.address_matters
    return is_anonymous and variable.is_constant


def common_names(module: Module, shared: Collection[str]) -> dict[Variable, str]:
    """Returns the name by which all units know each local constant that others may have too.

    `shared` names those that are no literals.
    """
    contents, names = _Contents(module, shared), {}
    for variable in in_memory(module):
        if is_literal(variable) and (digest := contents.digest(variable)):
            names[variable] = f"{LITERAL}{digest}"
        elif variable.name in shared:
            names[variable] = variable.name
    return names


def to_pin(constants: Mapping[Variable, str], escaping: Collection[str]) -> list[Variable]:
    """Returns those of the constants whose address the optimiser must take to be known elsewhere.

    `escaping` names those whose address another unit lets out. Any other pin would cost LLVM what
    it knows of aliases, and so change the instructions.
    """
    # Only in the generic space does LLVM merge equal constants, which other units still tell apart.
    return [
        variable
        for variable, name in constants.items()
        if variable.type.address_space == Space.GENERIC or name in escaping
    ]


def escapes(unit: Module) -> dict[str, bool]:
    """Returns whether a finished unit lets out the address of each constant that was local."""
    constants = (copy for copy in in_memory(unit) if copy.is_constant and copy.tag(_WAS_LOCAL))
    return {copy.name: not _is_only_read(copy, _OFFSETTING) for copy in constants}


def used_as_flat(unit: Module, names: Collection[str]) -> list[str]:
    """Returns those of the variables whose address a finished unit still casts to a flat one."""
    return [
        variable.name
        for variable in filter(None, map(unit.variable, names))
        if any(
            isinstance(user, Expression) and user.opcode == Opcode.ADDRESS_SPACE_CAST
            for user in variable.users()
        )
    ]


def let_linker_merge(module: Module, shared: Collection[str]) -> None:
    """Puts the variables of an optimised unit into COMDATs."""
    contents = _Contents(module, shared)
    digests = {copy: contents.digest(copy) for copy in in_memory(module) if is_literal(copy)}
    repeats: Counter[str] = Counter()
    # Those whose address matters come first, to take the name that is the same in every unit.
    for literal in sorted(filter(digests.get, digests), key=_is_only_read):
        name = f"{LITERAL}{digests[literal]}"
        equal = module.variable(name)
        if equal and not _is_only_read(literal):
            raise_alignment(equal, literal.alignment)
            literal.replace_uses(equal)
            edits.delete_variable(literal)
            continue
        if equal:  # a kernel that reads both would get other instructions if they were one
            repeats[name] += 1
            name += f".{repeats[name]}"
        literal.rename(name)
        literal.drop_tag(_HASH_OF_NAME)  # or the functions that use it would differ between units
        _export(literal)
    for variable in in_memory(module):
        if variable.is_local and variable.name in shared:
            _export(variable)
        if not variable.is_local:
            module.put_in_comdat(variable)


def absorb(primary: Module, unit: Module) -> None:
    """Links a unit into the first. One copy of each variable stays, aligned to suit all."""
    for copy, first in heirs(primary, unit).items():
        raise_alignment(first, copy.alignment)
    primary.absorb(unit)


def heirs(primary: Module, unit: Module) -> dict[Variable, Variable]:
    """Returns the first's variable for each copy in the unit that gives way to one."""
    pairs = ((copy, primary.variable(copy.name)) for copy in in_memory(unit) if not copy.is_local)
    return {
        copy: first for copy, first in pairs if first and not first.is_local and first.is_defined
    }


def hide_again(whole: Module) -> None:
    """Gives the variables of the joined units the local linkage that they had."""
    for variable in whole.variables():
        if variable.tag(_WAS_LOCAL):
            variable.relink(Linkage.INTERNAL)


def restore(whole: Module) -> None:
    """Also undoes what would show to an optimiser that follows, or to a second split."""
    for variable in in_memory(whole):
        if variable.tag(_WAS_LOCAL):
            variable.relink(
                Linkage.PRIVATE if variable.name.startswith(LITERAL) else Linkage.INTERNAL
            )
            variable.drop_tag(_WAS_LOCAL)
        elif variable.linkage == Linkage.EXTERNAL:
            variable.relink(Linkage.EXTERNAL)  # which takes it out of its COMDAT


def _is_only_read(literal: Variable, deriving: Collection[Opcode] = _DERIVING) -> bool:
    """Returns whether nothing in this unit can tell it from a copy."""
    pointers: list[Value] = [literal]
    seen = set(pointers)
    for pointer in pointers:
        for user in set(pointer.users()) - seen:
            seen.add(user)
            if not isinstance(user, Instruction | Expression):
                return False
            if user.opcode in deriving:
                pointers.append(user)
            elif user.opcode != Opcode.LOAD and not _copies_memory(user):
                return False
    return True


def _copies_memory(user: Value) -> bool:
    callee = user.callee if isinstance(user, Instruction) and user.is_call else None
    return isinstance(callee, Function) and callee.intrinsic.startswith("llvm.mem")


def _export(variable: Variable) -> None:
    variable.relink(Linkage.EXTERNAL)
    variable.set_tag(_WAS_LOCAL, 1)


def raise_alignment(variable: Variable, alignment: int) -> None:
    if alignment > variable.alignment:
        edits.set_alignment(variable, alignment)


class _NotShared(Exception):
    """A constant refers to something that other units do not know by the same name."""


class _Contents:
    """Digests of constants, which are equal in all units whatever their literals and types are
    called there."""

    def __init__(self, module: Module, shared: Collection[str]) -> None:
        self._module = module
        self._shared = shared
        self._digests: dict[Variable, str | None] = {}
        self._layouts: dict[Type, str] = {}

    def digest(self, constant: Variable) -> str | None:
        """Returns its digest, or None if it refers to something that only this unit has."""
        if constant not in self._digests:
            self._digests[constant] = None  # in case it refers to itself
            listing.name_types([constant.value_type])
            storage = f"{constant.type.text} {constant.section!r} ".encode()
            try:
                text = listing.replace_names(constant.printed_initialiser(), self._describe)
            except _NotShared:
                return None
            self._digests[constant] = hashlib.sha256(storage + text).hexdigest()[:32]
        return self._digests[constant]

    def _describe(self, sigil: str, name: str) -> str:
        if sigil == "%" and (struct := self._module.struct(name)):
            return self._layout(struct)
        variable = self._module.variable(name) if sigil == "@" else None
        if not variable or variable.is_in_lds:
            raise _NotShared
        if not variable.is_local or name in self._shared:
            return f"@{name!r}"
        if is_literal(variable) and (digest := self.digest(variable)):
            return digest
        raise _NotShared

    def _layout(self, kind: Type) -> str:
        """Returns a digest, as a type's text can double with each level of nesting."""
        if not kind.is_aggregate:
            return kind.text
        if kind not in self._layouts:
            parts = " ".join(map(self._layout, kind.parts()))
            text = f"{self._module.size_of(kind)} {self._module.alignment_of(kind)} {parts}"
            self._layouts[kind] = hashlib.sha256(text.encode()).hexdigest()
        return self._layouts[kind]
