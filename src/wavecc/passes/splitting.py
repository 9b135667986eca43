"""Cutting one unit out of a module, so that it can be compiled in its own way.

Functions are copied into each unit that calls them. All that must stay single goes to the first
unit, the home: the variables that the host or several units reach, and every function whose
address is taken, with the kernels that can call it.
"""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import NamedTuple

from wavecc.llvm.ir import USED_LISTS, Module
from wavecc.llvm.types import Space
from wavecc.llvm.values import Function, Global, Linkage, Variable
from wavecc.passes import other_callers
from wavecc.passes.decision import readable
from wavecc.passes.graphs import closure
from wavecc.passes.other_callers import Arguments
from wavecc.passes.references import References

NAME = "split"

_PINNED = USED_LISTS[1]

RunLlvm = Callable[[str], None]


class Cut(NamedTuple):
    """One unit of a module, by symbols."""

    kernels: tuple[str, ...]
    variables: tuple[str, ...]  # and all else that only the home has
    used: tuple[tuple[str, ...], ...]  # its part of each of the lists
    imported: tuple[str, ...] | None  # from the home; None for the home itself
    called_elsewhere: Mapping[str, Arguments]

    @property
    def roots(self) -> tuple[str, ...]:
        return (*self.kernels, *self.variables, *self.used[-1])


def obstacle(module: Module) -> str | None:
    if module.has_assembly:
        return "it has assembly at file scope"
    if module.has_metadata("llvm.printf.fmts"):
        return "-mprintf-kind=buffered needs a single table of formats"
    for alias in module.aliases():
        if not isinstance(target := alias.target, Function) or target.is_kernel:
            return f"{readable(alias.name)} is an alias of a kernel or a variable"
    return None


def home_kernels(module: Module, references: References) -> list[Function]:
    """Those that deal in function pointers. LLVM sizes an indirect call by the callees it sees."""
    taken = references.address_takers
    if not taken:
        return []
    dealers = {*references.indirect_callers(), *(each for by in taken.values() for each in by)}
    bound = closure(dealers, references.users) | taken.keys()
    return [kernel for kernel in module.kernels() if kernel in bound]


def prepare(
    module: Module, references: References, units: Sequence[Sequence[Function]]
) -> list[Cut]:
    """Give what the units share a linkage that lets them, and say what each is to keep."""
    kernels = set(module.kernels())
    lists = [module.used(name) for name in USED_LISTS]
    roots: list[list[Global]] = [list(each) for each in units]
    roots[0] += [each for listed in lists for each in listed if each not in kernels]
    roots[0] += [each for each in module.variables() if _is_strong(each)]
    reached = [closure(each, references.uses) for each in roots]
    shared = _share_variables(module, reached, references)
    live = set().union(*reached)
    cuts = []
    for index, (own, within) in enumerate(zip(map(set, roots), reached, strict=True)):
        used = [_names(own.intersection(listed)) for listed in lists]
        used[-1] += _names(shared) if index == 0 else ()
        called_elsewhere = {
            each.name: Arguments()
            for each in within
            if isinstance(each, Function) and not each.is_kernel
            if any(x in live and x not in within for x in references.users[each])
        }
        cuts.append(
            Cut(
                kernels=_names(units[index]),
                variables=_names(own - kernels) if index == 0 else (),
                used=tuple(used),
                imported=_names(within & shared) if index else None,
                called_elsewhere=dict(sorted(called_elsewhere.items())),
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
        _import(module, set(cut.imported))
    stand_ins = [*other_callers.add(module, cut.called_elsewhere)]
    module.set_used(_PINNED, [*module.used(_PINNED), *stand_ins])
    keepers = {each.name for each in stand_ins}
    run_llvm("globaldce")
    module.verify()
    optimise()
    if keepers:
        module.set_used(
            _PINNED, [each for each in module.used(_PINNED) if each.name not in keepers]
        )
        # Only now are all callers known, whose launch bounds a function that stays is given.
        run_llvm("globaldce")
        has_calls = any(not each.is_kernel for each in module.definitions())
        if has_calls and module.platform.has_amd_settings:
            run_llvm("amdgpu-attributor")


def outlives_its_callers(function: Function) -> bool:
    """It may, if LLVM does not make it internal, as it does not the sanitizers' functions."""
    return not function.is_local and function.linkage != Linkage.LINK_ONCE_ODR


def must_be_single(variable: Variable) -> bool:
    has_identity = variable.address_matters or not variable.is_constant
    is_memory = variable.is_defined and variable.type.address_space != Space.LDS
    return is_memory and has_identity and (variable.is_local or _is_strong(variable))


def _is_strong(variable: Variable) -> bool:
    """It stays although nothing uses it. The linker merges the copies of one that may go."""
    may_go = variable.is_local or variable.linkage in (Linkage.LINK_ONCE, Linkage.LINK_ONCE_ODR)
    is_memory = variable.is_defined and variable.type.address_space != Space.LDS
    return is_memory and not may_go and variable.name not in USED_LISTS


def _names(symbols: Iterable[Global]) -> tuple[str, ...]:
    return tuple(sorted(each.name for each in symbols))


def _share_variables(
    module: Module, reached: list[set[Global]], references: References
) -> set[Global]:
    """Returns those that the home defines for the others, and extends its reach by them."""
    single = [each for each in module.variables() if must_be_single(each)]
    counts = Counter(each for unit in reached for each in unit)
    is_homed = {each: not (each.is_local and each.is_constant) for each in single}
    homed = (each for each in single if counts[each] > 1 and is_homed[each])
    more = closure(homed, references.uses) - reached[0]
    reached[0] |= more
    counts.update(more)
    shared = [each for each in single if counts[each] > 1]
    for number, each in enumerate(shared):
        if not each.name:
            each.rename(f"wavecc.shared.{number}")
        if not is_homed[each]:
            module.let_linker_merge(each)
        elif each.is_local:
            each.relink(Linkage.EXTERNAL)
    return {each for each in shared if is_homed[each]}


def _import(module: Module, imported: set[str]) -> None:
    for each in (*module.definitions(), *module.aliases()):
        if not (isinstance(each, Function) and each.is_kernel):
            each.relink(Linkage.INTERNAL)
    for variable in module.variables():
        if variable.name in imported and variable.is_constant:
            variable.relink(Linkage.AVAILABLE_EXTERNALLY)  # so that reads of it still fold
        elif variable.name in imported or _is_strong(variable):
            variable.drop_definition()
