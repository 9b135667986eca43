"""Making one module of the bitcode of all objects in a device link. This runs in a worker."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import NamedTuple

from wavecc.backend import assembler, worker
from wavecc.errors import Declined, WaveccError
from wavecc.llvm import demangling, listing
from wavecc.llvm.ir import USED_LISTS, Module
from wavecc.llvm.values import Global, Linkage
from wavecc.passes import deferral
from wavecc.system import files

_OPTIONS = (listing.OPTION, "-preserve-bc-uselistorder")
_GROUP = 8  # modules are linked in a tree, as each link first walks all that it links into


class Merged(NamedTuple):
    has_debug_information: bool
    reads_files: bool  # its assembly may
    deferred: tuple[int, ...]  # the inputs that were left for the link to optimise


class Symbols(NamedTuple):
    """By readable name, the numbers of the inputs at fault."""

    missing: Mapping[str, Sequence[int]]
    repeated: Mapping[str, Sequence[int]]


def run(libllvm: str, inputs: Sequence[str], output: str) -> Merged | Declined | WaveccError:
    return worker.on_module(libllvm, inputs[0], partial(_merge, inputs, output), _OPTIONS)


def survey(libllvm: str, inputs: Sequence[str]) -> Symbols | Declined | WaveccError:
    """For the words of an error."""
    return worker.on_module(libllvm, inputs[0], partial(_survey, inputs))


def _symbols(module: Module) -> list[Global]:
    return [*module.functions(), *module.variables(), *module.aliases()]


def _merge(inputs: Sequence[str], output: str, first: Module) -> Merged:
    eagerly, lazily = first.context.read, first.context.read_lazily
    rest = ((lazily if n % _GROUP else eagerly)(path) for n, path in enumerate(inputs[1:], 1))
    modules = [first, *rest]
    deferred = tuple(n for n, each in enumerate(modules) if deferral.was_applied(each))
    _tell_locals_apart(modules)
    while len(modules) > 1:
        for number, module in enumerate(modules):
            if number % _GROUP:
                modules[number - number % _GROUP].absorb(module)
        modules = modules[::_GROUP]
    kept = {each for name in USED_LISTS for each in first.used(name)}
    for each in _symbols(first):  # as lld does
        is_own = each.is_defined and each.linkage != Linkage.AVAILABLE_EXTERNALLY
        if is_own and each.is_hidden and each not in kept:
            each.relink(Linkage.INTERNAL)
    files.write(output, first.bitcode())
    return Merged(first.has_metadata("llvm.dbg.cu"), assembler.may_read_files(first), deferred)


def _tell_locals_apart(modules: Sequence[Module]) -> None:
    """LLVM would number them through, and so an edit of one file would rename those of others."""
    symbols = [[each for each in _symbols(module) if each.name] for module in modules]
    taken = {each.name for own in symbols for each in own if not each.is_local}
    for number, own in enumerate(symbols):
        for each in (each for each in own if each.is_local):
            if each.name in taken:
                each.rename(f"{each.name}.in.{number}")
            taken.add(each.name)


def _survey(inputs: Sequence[str], first: Module) -> Symbols:
    wanted: dict[str, list[int]] = {}
    strong: dict[str, list[int]] = {}
    defined = set()
    for number, module in enumerate((first, *map(first.context.read, inputs[1:]))):
        for each in (each for each in _symbols(module) if not each.is_local):
            if not each.is_defined:
                wanted.setdefault(each.name, []).append(number)
                continue
            defined.add(each.name)
            if each.linkage == Linkage.EXTERNAL:
                strong.setdefault(each.name, []).append(number)
    return Symbols(
        {demangling.demangle(name): by for name, by in wanted.items() if name not in defined},
        {demangling.demangle(name): by for name, by in strong.items() if len(by) > 1},
    )
