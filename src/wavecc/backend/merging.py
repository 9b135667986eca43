"""Making one module of the bitcode of all objects in a device link. This runs in a worker."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import NamedTuple

from wavecc.backend import Parts, joining, retargeting, worker
from wavecc.errors import Declined, WaveccError, Why
from wavecc.llvm import demangling, listing, target_machine
from wavecc.llvm.ir import USED_LISTS, Module
from wavecc.llvm.values import Linkage
from wavecc.passes import function_hints
from wavecc.system import files

_OPTIONS = (listing.OPTION, "-preserve-bc-uselistorder")
_GROUP = 8  # modules are linked in a tree, as each link first walks all that it links into


class Merged(NamedTuple):
    deferred: tuple[int, ...]  # the inputs that were left for the link to optimise
    has_callees: bool  # a function that is no kernel has a use


class Symbols(NamedTuple):
    """The numbers of the inputs at fault, by the readable name of each symbol."""

    missing: Mapping[str, Sequence[int]]
    repeated: Mapping[str, Sequence[int]]


def run(libllvm: str, inputs: Sequence[str], output: str) -> Merged | Declined | WaveccError:
    return worker.on_module(libllvm, inputs[0], partial(_merge, inputs, output), _OPTIONS)


def of_units(
    libllvm: str, units: Sequence[str], parts: Parts, output: str
) -> Merged | Declined | WaveccError:
    """Does the same for one source, whose units may still be named for a similar target."""

    def merge(primary: Module) -> Merged | Declined:
        if units[1:]:
            joining.before_link(primary, units[1:], parts)
        retargeting.rename(primary, parts.named, parts.own)
        return _merge(units[:1], output, primary)

    return worker.on_module(libllvm, units[0], merge, _OPTIONS)


def survey(libllvm: str, inputs: Sequence[str]) -> Symbols | Declined | WaveccError:
    """Returns the symbols that are missing or defined twice, for the words of an error."""
    return worker.on_module(libllvm, inputs[0], partial(_survey, inputs))


def _merge(inputs: Sequence[str], output: str, first: Module) -> Merged | Declined:
    eagerly, lazily = first.context.read, first.context.read_lazily
    rest = ((lazily if n % _GROUP else eagerly)(path) for n, path in enumerate(inputs[1:], 1))
    modules = [first, *rest]
    # lld optimises each such module apart. clang marks the others with a second flag.
    if any(x.has_flag("EnableSplitLTOUnit") and not x.has_flag("ThinLTO") for x in modules):
        return Declined(Why.UNHANDLED_FLAG, "-foffload-lto=thin")
    deferred = tuple(n for n, module in enumerate(modules) if function_hints.is_deferred(module))
    _tell_locals_apart(modules)
    while len(modules) > 1:
        for number, module in enumerate(modules):
            if number % _GROUP:
                modules[number - number % _GROUP].absorb(module)
        modules = modules[::_GROUP]
    kept = {symbol for name in USED_LISTS for symbol in first.used(name)}
    for symbol in first.symbols():  # as lld does
        is_own = symbol.is_defined and symbol.linkage != Linkage.AVAILABLE_EXTERNALLY
        if is_own and symbol.is_hidden and symbol not in kept:
            symbol.relink(Linkage.INTERNAL)
    target_machine.run_passes(first, "globaldce")  # lld takes no more, even under -O0
    files.write(output, first.bitcode())
    has_callees = any(not x.is_kernel and any(True for _ in x.users()) for x in first.definitions())
    return Merged(deferred, has_callees)


def _tell_locals_apart(modules: Sequence[Module]) -> None:
    """Renames local symbols that clash. By LLVM's numbers, an edit would rename other files'."""
    symbols = [[symbol for symbol in module.symbols() if symbol.name] for module in modules]
    taken = {symbol.name for own in symbols for symbol in own if not symbol.is_local}
    for number, own in enumerate(symbols):
        for symbol in own:
            if symbol.is_local and symbol.name in taken:
                symbol.rename(f"{symbol.name}.in.{number}")
            taken.add(symbol.name)


def _survey(inputs: Sequence[str], first: Module) -> Symbols:
    wanted: dict[str, list[int]] = {}
    strong: dict[str, list[int]] = {}
    defined = set()
    for number, module in enumerate((first, *map(first.context.read, inputs[1:]))):
        for symbol in module.symbols():
            if symbol.is_local:
                continue
            if not symbol.is_defined:
                wanted.setdefault(symbol.name, []).append(number)
                continue
            defined.add(symbol.name)
            if symbol.linkage == Linkage.EXTERNAL:
                strong.setdefault(symbol.name, []).append(number)
    return Symbols(
        {demangling.demangle(name): by for name, by in wanted.items() if name not in defined},
        {demangling.demangle(name): by for name, by in strong.items() if len(by) > 1},
    )
