"""Stand-ins for a function's callers in other units, so that LLVM treats it as in the whole file.

The only call of a function is always inlined, and a function is fitted to the arguments that all
its calls may pass. A stand-in only adds to those, so a mistake here can cost a kernel clang's
instructions, but never its meaning.
Listing the callee in `llvm.compiler.used` instead would stop LLVM from improving its signature.
"""

from collections.abc import Container, Iterable, Iterator, Mapping

from wavecc.llvm import builder, edits, target_machine, values
from wavecc.llvm.ir import Module
from wavecc.llvm.values import Argument, Function, Instruction, Linkage, Opcode, Value, Variable
from wavecc.passes import Arguments, results

_STAND_IN = "wavecc.other.caller"
_LOCAL_WORDS = 1024  # of 64 bits, in each local variable that a stand-in passes
_TARGET = ("target-cpu", "target-features")
# How LLVM's own pipeline begins.
_PROPAGATION = (
    "function(lower-expect,simplifycfg,sroa<modify-cfg>,early-cse,callsite-splitting),"
    "ipsccp<no-func-spec>"
)


def survey(
    whole: Module, names: Iterable[str], entries: Container[str], is_before_link: bool
) -> list[Arguments]:
    """Returns what holds for the calls of each function, and uses the module up.

    The `entries` have callers outside it. Before a link, so may all functions that are not local.
    """
    for function in whole.definitions():
        if not function.is_kernel and (function.is_local or not is_before_link):
            function.relink(Linkage.EXTERNAL if function.name in entries else Linkage.INTERNAL)
    target_machine.run_passes(whole, _PROPAGATION)
    return [_arguments(callee) if callee else Arguments() for callee in map(whole.function, names)]


def add(module: Module, called: Mapping[str, Arguments]) -> Iterator[Function]:
    with builder.Builder(module) as build:
        for name, known in called.items():
            if function := module.function(name):
                yield _stand_in(build, function, known)


def _stand_in(build: builder.Builder, callee: Function, known: Arguments) -> Function:
    caller = build.begin_procedure(_STAND_IN, (given.type for given in callee.parameters()))
    caller.add_flag("noinline")
    caller.add_flag("optnone")
    caller.add_flag("norecurse")  # or the callee's kernels get a dynamic stack
    # LLVM passes a value in place of a pointer to it only if all callers are for one target.
    for key in _TARGET:
        if value := callee.attribute(key):
            caller.set_attribute(key, value)
    given = caller.parameters()
    for at in known.never_null:
        edits.set_never_null(caller, at)
    for at, bounds in known.ranges:
        edits.set_range(caller, at, build.module.bits_of(given[at].type), bounds)
    passed: list[Value] = list(given)
    for at, space in known.spaces:  # LLVM looks into nothing but a constant in such a function
        narrow = build.table(f"{_STAND_IN}.variable", [build.word(0)], space)
        passed[at] = build.cast(Opcode.ADDRESS_SPACE_CAST, narrow, given[at].type)
    for at in known.constant:  # poison lets a constant through to the callee
        passed[at] = values.poison(given[at].type)
    for at in known.local:
        local = build.allocate(build.i64.array(_LOCAL_WORDS), build.word(1))
        passed[at] = build.cast(Opcode.ADDRESS_SPACE_CAST, local, given[at].type)
    result = build.call(callee, passed)
    if known.uses_result:  # or LLVM would drop that, with all the calls that lead to it
        build.freeze(result)
    build.finish_procedure()
    return caller


def _arguments(function: Function) -> Arguments:
    types = [given.type for given in function.parameters()]
    pointers = [at for at, kind in enumerate(types) if kind.is_pointer]
    flat = (at for at in pointers if not types[at].address_space)
    integers = (at for at, kind in enumerate(types) if kind.is_integer)
    return Arguments(
        _agreed(function),
        tuple(at for at in pointers if edits.is_never_null(function, at)),
        tuple((at, known) for at in integers if (known := edits.range_of(function, at))),
        _always_local(function),
        tuple((at, space) for at in flat if (space := _address_space(function, at))),
        results.may_be_used(function),
    )


def _address_space(function: Function, position: int) -> int:
    """Returns that of the variables into which all calls point, also through callers, or else 0."""
    spaces, pending, seen = set(), [(function, position)], set()
    while pending:
        seen.add(parameter := pending.pop())
        for call in parameter[0].call_sites():
            origin, caller = values.origin(call.operand(parameter[1])), call.function
            if isinstance(origin, Argument) and not caller.is_kernel and caller.is_local:
                pending += {(caller, caller.parameters().index(origin))} - seen
            else:
                spaces.add(origin.type.address_space if isinstance(origin, Variable) else 0)
    return spaces.pop() if len(spaces) == 1 else 0


def _always_local(function: Function) -> tuple[int, ...]:
    """Returns the positions at which every call passes a local variable that it passes only there.

    LLVM passes a value in place of a pointer to it only if no call lets the callee change it.
    """
    calls = list(function.call_sites())
    pointers = [at for at, given in enumerate(function.parameters()) if given.type.is_pointer]
    local = pointers
    for call in calls:
        if not local:
            break
        origins = {at: values.origin(call.operand(at)) for at in pointers}
        passed = list(origins.values())
        local = [at for at in local if origins[at].is_alloca and passed.count(origins[at]) == 1]
    return tuple(local) if calls else ()


def _agreed(function: Function) -> tuple[int, ...]:
    """Returns the positions at which every call passes the same constant."""
    calls = function.call_sites()
    first = next(calls, None)
    passed = enumerate(first.arguments() if first else ())
    agreed = {at: value for at, value in passed if not isinstance(value, Instruction | Argument)}
    while agreed and (call := next(calls, None)):
        agreed = {at: old for at, old in agreed.items() if call.arguments()[at : at + 1] == [old]}
    return tuple(agreed)
