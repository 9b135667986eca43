"""Cutting one unit out of a module, so that it can be compiled in its own way.

Functions are copied into each unit that calls them. All that must stay single goes to the first
unit, the home: the variables that the host or several units reach, and every function whose
address is taken, with the kernels that can call it.
"""

from collections import Counter
from collections.abc import Callable, Collection, Sequence

from wavecc.errors import WaveccError
from wavecc.llvm import builder, values
from wavecc.llvm.ir import USED_LISTS, Module
from wavecc.llvm.types import Space
from wavecc.llvm.values import Function, Global, Linkage, Variable
from wavecc.passes.decision import Decision, readable
from wavecc.passes.graphs import closure
from wavecc.passes.references import References

NAME = "split"

_PINNED = USED_LISTS[1]
_KEEPER = "wavecc.other.caller"

RunLlvm = Callable[[str], None]


def check_divisible(module: Module) -> None:
    obstacle = None
    if module.has_assembly:
        obstacle = "it has assembly at file scope"
    elif module.has_metadata("llvm.printf.fmts"):
        obstacle = "-mprintf-kind=buffered needs a single table of formats"
    for alias in module.aliases():
        if not isinstance(target := alias.target, Function) or target.is_kernel:
            obstacle = f"{readable(alias.name)} is an alias of a kernel or a variable"
    if obstacle:
        raise WaveccError(
            f"this file's kernels cannot be compiled apart, as {obstacle}",
            "give them all the same thresholds, profile, scheduler and lds",
        )


def home_kernels(module: Module, references: References) -> list[Function]:
    """Those that deal in function pointers. LLVM sizes an indirect call by the callees it sees."""
    taken = references.address_takers
    if not taken:
        return []
    dealers = {*references.indirect_callers(), *(each for by in taken.values() for each in by)}
    bound = closure(dealers, references.users) | taken.keys()
    return [kernel for kernel in module.kernels() if kernel in bound]


def run(
    module: Module,
    units: Sequence[Collection[str]],
    index: int,
    run_llvm: RunLlvm,
    optimise: Callable[[], None],
) -> list[Decision]:
    """Leave only the unit `index`, optimised. `units` holds the symbols of each one's kernels."""
    references = References(module)
    by_name = {kernel.name: kernel for kernel in module.kernels()}
    roots: list[list[Global]] = [[by_name[name] for name in unit] for unit in units]
    foreign = set(by_name.values()).difference(roots[index])
    roots[0] += _belongs_home(module, set(by_name.values()))
    reached = [closure(each, references.uses) for each in roots]
    shared = _shared_variables(module, reached, references)
    live = set().union(*reached)
    called_elsewhere = [
        each
        for each in module.definitions()
        if each in reached[index] and not each.has_flag("noinline")
        if (references.users[each] & live) - reached[index]
    ]
    notes = [f"{each.name} is defined in the first unit alone" for each in shared]
    decisions = [Decision(NAME, "", True, note) for note in notes if index == 0]

    for name in USED_LISTS:
        kept = [each for each in module.used(name) if each in roots[index]]
        module.set_used(name, kept + shared if index == 0 and name == _PINNED else kept)
    for kernel in foreign:
        kernel.drop_definition()
    if index == 0:
        _export(shared)
    else:
        _import(module, shared)
    keepers = _add_callers(module, called_elsewhere)
    run_llvm("globaldce")
    module.verify()
    optimise()
    if keepers:
        module.set_used(
            _PINNED, [each for each in module.used(_PINNED) if each.name not in keepers]
        )
        # Only now are all callers known, whose launch bounds a function that stays is given.
        run_llvm("globaldce")
        if any(not each.is_kernel for each in module.definitions()):
            run_llvm("amdgpu-attributor")
    return decisions


def _belongs_home(module: Module, kernels: set[Function]) -> list[Global]:
    pinned = [each for name in USED_LISTS for each in module.used(name) if each not in kernels]
    return pinned + [each for each in module.variables() if not each.is_local]


def _shared_variables(
    module: Module, reached: list[set[Global]], references: References
) -> list[Variable]:
    """Also extends what the home reaches by what their initialisers need."""
    single = [each for each in module.variables() if _must_be_single(each)]
    counts = Counter(each for unit in reached for each in unit)
    reached[0] |= closure((each for each in single if counts[each] > 1), references.uses)
    elsewhere = set().union(*reached[1:])
    shared = [each for each in single if each in reached[0] and each in elsewhere]
    for number, each in enumerate(shared):
        if not each.name:
            each.rename(f"wavecc.shared.{number}")
    return shared


def _must_be_single(variable: Variable) -> bool:
    has_identity = variable.address_matters or not variable.is_constant
    return variable.is_defined and variable.type.address_space != Space.LDS and has_identity


def _export(shared: list[Variable]) -> None:
    for variable in shared:
        if variable.is_local:
            variable.relink(Linkage.EXTERNAL)


def _import(module: Module, shared: list[Variable]) -> None:
    for each in (*module.definitions(), *module.aliases()):
        if not (isinstance(each, Function) and each.is_kernel):
            each.relink(Linkage.INTERNAL)
    imported = set(shared)
    for variable in module.variables():
        if variable in imported and variable.is_constant:
            variable.relink(Linkage.AVAILABLE_EXTERNALLY)  # so that reads of it still fold
        elif variable in imported or variable.linkage == Linkage.APPENDING:
            variable.drop_definition()
        elif variable.is_defined and not variable.is_local:
            variable.relink(Linkage.INTERNAL)


def _add_callers(module: Module, functions: list[Function]) -> set[str]:
    """Stand-ins for the callers in other units. The only call of a function is always inlined."""
    keepers = []
    with builder.Builder(module) as build:
        for function in functions:
            keeper = build.begin_procedure(_KEEPER)
            keeper.add_flag("noinline")
            keeper.add_flag("optnone")
            # Poison, so that the constants which the real callers pass still reach the callee.
            build.call(function, (values.poison(each.type) for each in function.parameters()))
            build.finish_procedure()
            keepers.append(keeper)
    module.set_used(_PINNED, [*module.used(_PINNED), *keepers])
    return {keeper.name for keeper in keepers}
