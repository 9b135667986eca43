"""Changes and questions that only splitting or lowering a module, or simulating it, calls for."""

import ctypes
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from wavecc.llvm import values
from wavecc.llvm.ir import Module
from wavecc.llvm.library import api, array, sized, text_of
from wavecc.llvm.types import Type
from wavecc.llvm.values import OF_FUNCTION, Function, Instruction, Integer, Linkage, Value, Variable

_DEBUG, _COMPILE_UNITS = "dbg", b"llvm.dbg.cu"

Range = tuple[int, int]  # unsigned, from the first up to the second, and it may wrap

UNORDERED, RELAXED = 1, 2  # LLVMAtomicOrdering

_SUMS = (1, 2)  # LLVMAtomicRMWBinOp


class Layout:
    def __init__(self, text: str) -> None:
        self._handle = api.CreateTargetData(text.encode())

    def size_of(self, kind: Type) -> int:
        return int(api.ABISizeOfType(self._handle, kind))


def set_layout(module: Module, text: str) -> None:
    api.SetDataLayout(module.handle, text.encode())


def number_types(module: Module) -> None:
    """Names its structs by their order. clang's names count those of the whole file."""
    for number, kind in enumerate(api.cxx.struct_types(module.handle)):
        api.cxx.name_struct(kind, f"wavecc.type{number}")


def strip_debug_information(module: Module) -> None:
    api.StripModuleDebugInfo(module.handle)


class DebugSignature(NamedTuple):
    """The type that a function's debug entry has. It outlives the function."""

    entry: int
    type: int

    def restore(self) -> None:
        api.ReplaceMDNodeOperandWith(self.entry, api.cxx.place_of_subprogram_type(), self.type)


def debug_signature(module: Module, function: Function) -> DebugSignature | None:
    if not (subprogram := api.GetSubprogram(function)):
        return None
    entry = api.MetadataAsValue(module.context.handle, subprogram)
    kind = api.GetOperand(entry, api.cxx.place_of_subprogram_type())
    return DebugSignature(entry, api.ValueAsMetadata(kind)) if kind else None


def location_of(instruction: Instruction) -> int | None:
    return api.InstructionGetDebugLoc(instruction) or None


def indexed_type(element_pointer: Instruction) -> Type:
    return Type(api.GetGEPSourceElementType(element_pointer))


def printed(constant: Value) -> str:
    return api.take_message(api.PrintValueToString(constant))


def fields_of_result(function: Function) -> int:
    kind = Type(api.GetReturnType(api.GlobalGetValueType(function)))
    return 0 if kind.is_void else kind.fields


def field_of(extraction: Instruction) -> int:
    return int(api.GetIndices(extraction)[0])


def predicate(comparison: Instruction) -> int:
    return int(api.GetICmpPredicate(comparison))


def destination(switch: Instruction, number: int) -> int:
    """Returns the block to which it goes for that value."""
    cases = range(1, api.GetNumSuccessors(switch))
    taken = (
        case for case in cases if Integer(api.GetSwitchCaseValue(switch, case)).value == number
    )
    return int(api.GetSuccessor(switch, next(taken, 0)))


def by_attributes(module: Module, *keys: str) -> dict[tuple[str, ...], list[Function]]:
    """Groups the functions by the values of these attributes, of which a missing one is empty."""
    groups: dict[tuple[int | None, ...], list[Function]] = {}
    get, names = api.GetStringAttributeAtIndex, [*map(sized, keys)]
    for function in module.functions():  # equal attributes have one address, so each is read once
        attributes = tuple([get(function, OF_FUNCTION, *name) for name in names])
        groups.setdefault(attributes, []).append(function)
    by_values: dict[tuple[str, ...], list[Function]] = {}
    for attributes, functions in groups.items():
        texts = (text_of(api.GetStringAttributeValue, x) if x else "" for x in attributes)
        by_values.setdefault(tuple(texts), []).extend(functions)
    return by_values


def set_attribute_of_all(functions: Sequence[Function], key: str, value: str) -> None:
    """An empty value removes the attribute."""
    attribute = api.CreateStringAttribute(functions[0].type.context, *sized(key), *sized(value))
    for function in functions:
        if value:
            api.AddAttributeAtIndex(function, OF_FUNCTION, attribute)
        else:
            function.remove_attribute(key)


def is_atomic(load_or_store: Instruction) -> bool:
    return bool(api.GetOrdering(load_or_store))


def adds_integers(atomic_update: Instruction) -> bool:
    return api.GetAtomicRMWBinOp(atomic_update) in _SUMS


def ways_into(phi: Instruction) -> list[values.Block]:
    count = api.GetNumOperands(phi)
    return [values.Block(api.GetIncomingBlock(phi, index)) for index in range(count)]


def exchanges(atomic_update: Instruction) -> bool:
    return not api.GetAtomicRMWBinOp(atomic_update)


def make_atomic(load_or_store: Instruction, alignment: int, ordering: int = RELAXED) -> None:
    api.SetOrdering(load_or_store, ordering)
    set_alignment(load_or_store, alignment)


def alignment_of(instruction: Instruction) -> int:
    return int(api.GetAlignment(instruction))


def set_alignment(owner: Instruction | Variable, alignment: int) -> None:
    api.SetAlignment(owner, alignment)


def make_writable(variable: Variable, section: str) -> None:
    api.SetGlobalConstant(variable, False)
    api.SetSection(variable, section.encode())


def is_zero(constant: Value) -> bool:
    return bool(api.IsNull(constant)) or constant.is_undefined


def make_ordinary(kernel: Function) -> None:
    api.SetFunctionCallConv(kernel, 0)


def copy_convention(model: Function, function: Function) -> None:
    api.SetFunctionCallConv(function, api.GetFunctionCallConv(model))


def remove_parameter_flag(owner: Function | Instruction, index: int, flag: str) -> None:
    is_call = isinstance(owner, Instruction)
    remove = api.RemoveCallSiteEnumAttribute if is_call else api.RemoveEnumAttributeAtIndex
    remove(owner, index + 1, values.attribute_kind(flag))


def zero(kind: Type) -> Value:
    return values.wrap(api.ConstNull(kind))


def all_ones(kind: Type) -> Value:
    return values.wrap(api.ConstAllOnes(kind))


def delete_variable(variable: Variable) -> None:
    """Deletes a variable that nothing uses, but for constants that nothing uses in turn."""
    api.cxx.remove_dead_constant_users(variable)
    api.DeleteGlobal(variable)


def hand_over_debug_entries(unit: Module, heirs: Mapping[Variable, Variable]) -> None:
    """Leaves no entry without a place when these variables give way to their heirs.

    Those in a compile unit's list go, as the heir has its own. A function's go to the heir.
    """
    context, entries = unit.context.handle, dict[int, Variable]()
    for variable, heir in heirs.items():
        entries |= dict.fromkeys(variable.attachments(_DEBUG), heir)
    for compile_unit in _compile_units(unit) if entries else ():
        for at, field in enumerate(_operands(compile_unit)):
            listed = [api.ValueAsMetadata(x) if x else 0 for x in _operands(field)]
            kept = [entry for entry in listed if not entries.pop(entry, None)]
            if kept != listed:
                shorter = api.MDNodeInContext2(context, array(kept), len(kept))
                api.ReplaceMDNodeOperandWith(compile_unit, at, shorter)
    for entry, heir in entries.items():
        heir.attach(_DEBUG, entry)


def describes_variables(module: Module) -> bool:
    """Returns whether it has more debug information than line tables."""
    printed_units = (api.take_bytes(api.PrintValueToString(x)) for x in _compile_units(module))
    return any(b"emissionKind: FullDebug" in text for text in printed_units)


def _compile_units(module: Module) -> list[int]:
    nodes = array([0] * api.GetNamedMetadataNumOperands(module.handle, _COMPILE_UNITS))
    if nodes:
        api.GetNamedMetadataOperands(module.handle, _COMPILE_UNITS, nodes)
    return list(nodes)


def _operands(node: int | None) -> list[int | None]:
    count = api.GetNumOperands(node) if node and api.IsAMDNode(node) else 0
    return [api.GetOperand(node, at) for at in range(count)]


def order_functions(module: Module, names: Sequence[str]) -> None:
    """Puts those that have these names into this order, in the places that they have."""
    present, positions = [*module.functions()], {name: at for at, name in enumerate(names)}
    moving = {function for function in present if function.name in positions}
    in_order = iter(sorted(moving, key=lambda function: positions[function.name]))
    api.cxx.reorder_functions(present, [next(in_order) if x in moving else x for x in present])


def clone(function: Function) -> Function:
    """Returns an internal copy, which calls the original wherever that calls itself."""
    copy = Function(api.cxx.clone_function(function))
    copy.relink(Linkage.INTERNAL)
    return copy


def range_of(function: Function, index: int) -> Range | None:
    attribute = _parameter_attribute(function, index, "range")
    return api.cxx.range_in(attribute) if attribute else None


def set_range(function: Function, index: int, bits: int, known: Range) -> None:
    lower, upper = (ctypes.byref(ctypes.c_uint64(end)) for end in known)
    context, kind = function.type.context, values.attribute_kind("range")
    made = api.CreateConstantRangeAttribute(context, kind, bits, lower, upper)
    api.AddAttributeAtIndex(function, index + 1, made)


def is_never_null(function: Function, index: int) -> bool:
    return bool(_parameter_attribute(function, index, "nonnull"))


def set_never_null(function: Function, index: int) -> None:
    made = api.CreateEnumAttribute(function.type.context, values.attribute_kind("nonnull"), 0)
    api.AddAttributeAtIndex(function, index + 1, made)


def _parameter_attribute(function: Function, index: int, name: str) -> int | None:
    return api.GetEnumAttributeAtIndex(function, index + 1, values.attribute_kind(name)) or None
