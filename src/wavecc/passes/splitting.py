"""Cutting one unit out of a module, so that it can be compiled in its own way.

Functions and variables are copied into each unit that uses them, and `variable_copies` makes one of
them again. All else that must stay single goes to the first unit, the primary one: what only the
host reaches, the writable local variables that several units use, and every function whose address
is taken, with the kernels that can call it.
"""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence

from wavecc.llvm import edits
from wavecc.llvm.demangling import readable
from wavecc.llvm.ir import USED_LISTS, Module
from wavecc.llvm.listing import Listing
from wavecc.llvm.values import (
    Expression,
    Function,
    Global,
    Instruction,
    Linkage,
    Opcode,
    Value,
    Variable,
)
from wavecc.passes import (
    Arguments,
    Cut,
    inline_assembly,
    other_callers,
    unoptimised,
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
    if listing.lacks_types:
        return "its debug information names a type that LLVM does not print"
    if listing.has_section_pragmas:
        return "a pragma puts its variables into a section, where their order may matter"
    sections = Counter(variable.section for variable in module.variables() if variable.is_defined)
    for section, count in sections.items():
        if section and count > 1 and not section.startswith(_LLVMS_SECTIONS):
            name = section.decode(errors="replace")
            return f"the order of its variables in the section '{name}' may matter"
    return inline_assembly.obstacle(module, listing.assembly)


def primary_kernels(module: Module, references: References) -> list[Function]:
    """Returns those that use function pointers. LLVM sizes such a call by the callees it sees."""
    taken = references.address_takers
    if not taken:
        return []
    dealers = {*references.indirect_callers(), *(taker for by in taken.values() for taker in by)}
    bound = closure(dealers, references.users) | taken.keys()
    return [kernel for kernel in module.kernels() if kernel in bound]


def primary_roots(module: Module) -> list[Global]:
    """Returns what must stay although no kernel may use it."""
    kernels = set(module.kernels())
    listed = [symbol for name in USED_LISTS for symbol in module.used(name)]
    strong = filter(_is_strong, module.variables())
    return [symbol for symbol in (*listed, *strong) if symbol not in kernels]


def prepare(
    module: Module,
    references: References,
    units: Sequence[Sequence[Function]],
    primary: Sequence[Global],
) -> list[Cut]:
    """Gives what the units share a linkage that lets them, and says what each is to keep."""
    # Units tell each other of functions by name. These are like those that LLVM would give them,
    # and past those that it will give to variables.
    first = 1 + sum(not variable.name for variable in module.variables())
    for number, function in enumerate((f for f in module.definitions() if not f.name), first):
        function.rename(f"__unnamed_{number}")
    kernels = set(module.kernels())
    lists = [module.used(name) for name in USED_LISTS]
    roots: list[list[Global]] = [list(unit) for unit in units]
    roots[0] += primary
    strong = set(filter(_is_strong, module.variables()))
    reached = [closure(own, references.uses) for own in roots]
    single, constants = _share_variables(module, reached, references)
    live = set().union(*reached)
    lds = _lds_that_is_read(module, reached)
    flat = set(variable_copies.in_memory(module)) & set().union(*lists)
    cuts = []
    for index, (own, within) in enumerate(zip(map(set, roots), reached, strict=True)):
        used = [_names(own.intersection(listed)) for listed in lists]
        if index == 0:
            used[-1] += _names(single)
        called_elsewhere = {
            callee.name: Arguments()
            for callee in within
            if isinstance(callee, Function) and not callee.is_kernel
            if any(user in live and user not in within for user in references.users[callee])
        }
        cuts.append(
            Cut(
                kernels=_names(units[index]),
                variables=_names(own - kernels) if index == 0 else _names(within & strong),
                used=tuple(used),
                imported=_names(within & single) if index else None,
                called_elsewhere=dict(sorted(called_elsewhere.items())),
                shared_constants=_names(within & constants),
                shared_lds=dict(
                    sorted((x.name, not x.value_type.is_aggregate) for x in within & lds)
                ),
                flat=_names(within & flat - own),
            )
        )
    return cuts


def run(module: Module, cut: Cut, run_llvm: RunLlvm, optimise: Callable[[], None]) -> None:
    """Leaves only one unit, optimised. The module is prepared, and may lack the others' parts."""
    symbols = {symbol.name: symbol for symbol in module.symbols()}
    for name, kept in zip(USED_LISTS, cut.used, strict=True):
        module.set_used(name, map(symbols.__getitem__, kept))
    for kernel in set(module.kernels()).difference(map(module.function, cut.kernels)):
        kernel.drop_definition()
    if cut.imported is not None:
        if not cut.is_optimised:
            unoptimised.keep_inexact(module)
        if not cut.is_before_link:
            _localise_functions(module)
        _import(module, set(cut.imported), set(cut.variables))
    if cut.is_optimised:
        _optimise_as_in_whole(module, cut, run_llvm, optimise)
    else:
        module.verify()
        optimise()
    variable_copies.let_linker_merge(module, set(cut.shared_constants))


def _optimise_as_in_whole(
    module: Module, cut: Cut, run_llvm: RunLlvm, optimise: Callable[[], None]
) -> None:
    stand_ins = [*other_callers.add(module, cut.called_elsewhere)]
    used = module.used(_PINNED)
    module.set_used(_PINNED, [*used, *stand_ins])
    run_llvm("globaldce")
    common = variable_copies.common_names(module, set(cut.shared_constants))
    lent = {x.name: x for x in _with_flat_address(module, cut, common) if x not in used}
    used += lent.values()
    constants = variable_copies.to_pin(common, cut.escaping)
    # LLVM would drop the stores to what only other units read.
    lds = filter(_is_only_written, filter(None, map(module.variable, cut.shared_lds)))
    pinned = [*stand_ins, *(variable for variable in (*constants, *lds) if variable not in used)]
    module.set_used(_PINNED, [*used, *pinned])
    names = {symbol.name for symbol in pinned}
    module.verify()
    signatures = {f.name: edits.debug_signature(module, f) for f in module.definitions()}
    optimise()
    kept_alive = [name for name in signatures if module.function(name)]
    if pinned:
        module.set_used(_PINNED, [kept for kept in module.used(_PINNED) if kept.name not in names])
        # The second run drops the casts that only the stand-ins used, which the first has deleted.
        run_llvm("globaldce,globaldce")
    if lent:
        own = [kept for kept in module.used(_PINNED) if kept.name not in lent]
        module.set_used(_PINNED, own, tidies=False)
    for name in kept_alive:
        # LLVM may have fitted it to a stand-in alone, and have noted that in its debug entry.
        if (signature := signatures[name]) and not module.function(name):
            signature.restore()


def _with_flat_address(module: Module, cut: Cut, common: Mapping[Variable, str]) -> list[Variable]:
    """Returns the variables that `cut.flat` names, and gives the literals among them a name."""
    names = set(cut.flat)
    flat = [x for x in module.variables() if common.get(x, x.name) in names]
    for variable in flat:
        if not variable.name:
            variable.rename("wavecc.flat")
    return flat


def outlives_its_callers(function: Function) -> bool:
    """Returns whether it may stay with no caller. LLVM leaves the sanitizers' external."""
    return not function.is_local and function.linkage != Linkage.LINK_ONCE_ODR


def is_writable_local(variable: Variable) -> bool:
    """Returns whether the optimiser follows its value, and so must see all that use it."""
    return variable.is_local and not variable.is_constant and variable_copies.is_in_memory(variable)


def _is_strong(variable: Variable) -> bool:
    """Returns whether it stays although nothing uses it."""
    may_go = variable.is_local or variable.linkage in (Linkage.LINK_ONCE, Linkage.LINK_ONCE_ODR)
    is_memory = variable.is_defined and not variable.is_in_lds
    return is_memory and not may_go and variable.name not in USED_LISTS


def _names(symbols: Iterable[Global]) -> tuple[str, ...]:
    return tuple(sorted(symbol.name for symbol in symbols))


def _share_variables(
    module: Module, reached: list[set[Global]], references: References
) -> tuple[set[Global], set[Global]]:
    """Returns the local variables that several units use: the writable ones, and the constants.

    The primary unit defines the former for the others, so its reach is extended by them.
    """
    local = [variable for variable in variable_copies.in_memory(module) if variable.is_local]
    counts = Counter(symbol for unit in reached for symbol in unit)
    writable = (variable for variable in local if counts[variable] > 1 and not variable.is_constant)
    more = closure(writable, references.uses) - reached[0]
    reached[0] |= more
    counts.update(more)
    shared = [copy for copy in local if counts[copy] > 1 and not variable_copies.is_literal(copy)]
    for number, variable in enumerate(shared):
        if not variable.name:
            variable.rename(f"wavecc.shared.{number}")
        # A private one would lose its name in the unit's text.
        variable.relink(Linkage.INTERNAL if variable.is_constant else Linkage.EXTERNAL)
    constants: set[Global] = {variable for variable in shared if variable.is_constant}
    return {variable for variable in shared if not variable.is_constant}, constants


def _lds_that_is_read(module: Module, reached: Sequence[set[Global]]) -> set[Global]:
    """Returns the local variables in LDS that several units use, unless all only write them."""
    local = (
        variable for variable in module.variables() if variable.is_in_lds and variable.is_local
    )
    shared = (x for x in local if x.name and sum(x in unit for unit in reached) > 1)
    return {variable for variable in shared if not _is_only_written(variable)}


def _is_only_written(pointer: Value) -> bool:
    for user in pointer.users():
        if not isinstance(user, Instruction | Expression):
            return False
        if user.opcode in (Opcode.ELEMENT_POINTER, Opcode.ADDRESS_SPACE_CAST):
            if not _is_only_written(user):
                return False
        elif user.opcode != Opcode.STORE or user.operand(0) == pointer:
            return False
    return True


def _localise_functions(module: Module) -> None:
    for symbol in (*module.definitions(), *module.aliases()):
        if not (isinstance(symbol, Function) and symbol.is_kernel):
            symbol.relink(Linkage.INTERNAL)


def _import(module: Module, imported: set[str], kept: set[str]) -> None:
    for variable in module.variables():
        if variable.name in imported or (_is_strong(variable) and variable.name not in kept):
            variable.drop_definition()
