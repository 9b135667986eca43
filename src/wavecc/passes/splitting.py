"""Cutting one unit out of a module, so that it can be compiled in its own way.

Functions and variables are copied into each unit that uses them, and `variable_copies` makes one of
them again. All else that must stay single goes to the first unit, the home: what only the host
reaches, the writable local variables that several units use, and every function whose address is
taken, with the kernels that can call it.
"""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence

from wavecc.llvm.demangling import readable
from wavecc.llvm.ir import USED_LISTS, Module
from wavecc.llvm.listing import Listing
from wavecc.llvm.types import Space
from wavecc.llvm.values import Function, Global, Linkage, Variable
from wavecc.passes import (
    Arguments,
    Cut,
    callee_bounds,
    inline_assembly,
    other_callers,
    variable_copies,
)
from wavecc.passes.graphs import closure
from wavecc.passes.references import References

NAME = "split"

_PINNED = USED_LISTS[1]
_LLVMS_SECTIONS = (b"llvm.", b"__llvm")

RunLlvm = Callable[[str], None]


def obstacle(module: Module, listing: Listing) -> str | None:
    """Returns why it cannot be split."""
    if module.has_assembly:
        return "it has assembly at file scope"
    if module.has_metadata("llvm.printf.fmts"):
        return "-mprintf-kind=buffered needs a single table of formats"
    for alias in module.aliases():
        if not isinstance(target := alias.target, Function) or target.is_kernel:
            return f"{readable(alias.name)} is an alias of a kernel or a variable"
    return obstacle_to_reordering(module, listing)


def obstacle_to_reordering(module: Module, listing: Listing) -> str | None:
    """Returns why its definitions must all stay, and in their order."""
    if listing.has_section_pragmas:
        return "a pragma puts its variables into a section, where their order may matter"
    sections = Counter(each.section for each in module.variables() if each.is_defined)
    for section, count in sections.items():
        if section and count > 1 and not section.startswith(_LLVMS_SECTIONS):
            name = section.decode(errors="replace")
            return f"the order of its variables in the section '{name}' may matter"
    return inline_assembly.obstacle(module, listing.assembly)


def home_kernels(module: Module, references: References) -> list[Function]:
    """Those that deal in function pointers. LLVM sizes an indirect call by the callees it sees."""
    taken = references.address_takers
    if not taken:
        return []
    dealers = {*references.indirect_callers(), *(each for by in taken.values() for each in by)}
    bound = closure(dealers, references.users) | taken.keys()
    return [kernel for kernel in module.kernels() if kernel in bound]


def home_roots(module: Module) -> list[Global]:
    """Returns what must stay although no kernel may use it."""
    kernels = set(module.kernels())
    listed = [symbol for name in USED_LISTS for symbol in module.used(name)]
    strong = filter(_is_strong, module.variables())
    return [symbol for symbol in (*listed, *strong) if symbol not in kernels]


def prepare(
    module: Module, references: References, units: Sequence[Sequence[Function]]
) -> list[Cut]:
    """Give what the units share a linkage that lets them, and say what each is to keep."""
    kernels = set(module.kernels())
    lists = [module.used(name) for name in USED_LISTS]
    roots: list[list[Global]] = [list(each) for each in units]
    roots[0] += home_roots(module)
    strong = set(filter(_is_strong, module.variables()))
    reached = [closure(each, references.uses) for each in roots]
    homed, constants = _share_variables(module, reached, references)
    live = set().union(*reached)
    cuts = []
    for index, (own, within) in enumerate(zip(map(set, roots), reached, strict=True)):
        used = [_names(own.intersection(listed)) for listed in lists]
        if index == 0:
            used[-1] += _names(homed)
        called_elsewhere = {
            each.name: Arguments()
            for each in within
            if isinstance(each, Function) and not each.is_kernel
            if any(x in live and x not in within for x in references.users[each])
        }
        cuts.append(
            Cut(
                kernels=_names(units[index]),
                variables=_names(own - kernels) if index == 0 else _names(within & strong),
                used=tuple(used),
                imported=_names(within & homed) if index else None,
                called_elsewhere=dict(sorted(called_elsewhere.items())),
                shared_constants=_names(within & constants),
            )
        )
    return cuts


def run(module: Module, cut: Cut, run_llvm: RunLlvm, optimise: Callable[[], None]) -> None:
    """Leave only one unit, optimised. The module is prepared, and may lack the others' parts."""
    symbols = {x.name: x for x in (*module.functions(), *module.aliases(), *module.variables())}
    for name, kept in zip(USED_LISTS, cut.used, strict=True):
        module.set_used(name, map(symbols.__getitem__, kept))
    for kernel in set(module.kernels()).difference(map(module.function, cut.kernels)):
        kernel.drop_definition()
    if cut.imported is not None:
        _import(module, set(cut.imported), set(cut.variables))
    stand_ins = [*other_callers.add(module, cut.called_elsewhere)]
    used = module.used(_PINNED)
    module.set_used(_PINNED, [*used, *stand_ins])
    run_llvm("globaldce")
    shared = set(cut.shared_constants)
    pinned = [
        *stand_ins,
        *(
            each
            for each in variable_copies.to_pin(module, shared, cut.escaping)
            if each not in used
        ),
    ]
    module.set_used(_PINNED, [*used, *pinned])
    names = {symbol.name for symbol in pinned}
    module.verify()
    optimise()
    if pinned:
        module.set_used(_PINNED, [each for each in module.used(_PINNED) if each.name not in names])
        run_llvm("globaldce")
    has_calls = any(not each.is_kernel for each in module.definitions())
    if stand_ins and has_calls and module.platform.has_amd_settings:
        # Only now are all callers known, whose launch bounds a function that stays is given.
        callee_bounds.run(module, cut.callee_bounds, run_llvm)
    variable_copies.let_linker_merge(module, shared)


def outlives_its_callers(function: Function) -> bool:
    """It may, if LLVM does not make it internal, as it does not the sanitizers' functions."""
    return not function.is_local and function.linkage != Linkage.LINK_ONCE_ODR


def is_writable_local(variable: Variable) -> bool:
    """The optimiser follows the value of such a variable, so it must see all that use it."""
    return variable.is_local and not variable.is_constant and variable_copies.is_in_memory(variable)


def _is_strong(variable: Variable) -> bool:
    """It stays although nothing uses it."""
    may_go = variable.is_local or variable.linkage in (Linkage.LINK_ONCE, Linkage.LINK_ONCE_ODR)
    is_memory = variable.is_defined and variable.type.address_space != Space.LDS
    return is_memory and not may_go and variable.name not in USED_LISTS


def _names(symbols: Iterable[Global]) -> tuple[str, ...]:
    return tuple(sorted(each.name for each in symbols))


def _share_variables(
    module: Module, reached: list[set[Global]], references: References
) -> tuple[set[Global], set[Global]]:
    """Returns the local variables that several units use: the writable ones, and the constants.

    The home defines the former for the others, so its reach is extended by them.
    """
    local = [each for each in variable_copies.in_memory(module) if each.is_local]
    counts = Counter(each for unit in reached for each in unit)
    writable = (each for each in local if counts[each] > 1 and not each.is_constant)
    more = closure(writable, references.uses) - reached[0]
    reached[0] |= more
    counts.update(more)
    shared = [each for each in local if counts[each] > 1 and not variable_copies.is_literal(each)]
    for number, variable in enumerate(shared):
        if not variable.name:
            variable.rename(f"wavecc.shared.{number}")
        # A private one would lose its name in the unit's text.
        variable.relink(Linkage.INTERNAL if variable.is_constant else Linkage.EXTERNAL)
    constants: set[Global] = {each for each in shared if each.is_constant}
    return {each for each in shared if not each.is_constant}, constants


def _import(module: Module, imported: set[str], kept: set[str]) -> None:
    for each in (*module.definitions(), *module.aliases()):
        if not (isinstance(each, Function) and each.is_kernel):
            each.relink(Linkage.INTERNAL)
    for variable in module.variables():
        if variable.name in imported or (_is_strong(variable) and variable.name not in kept):
            variable.drop_definition()
