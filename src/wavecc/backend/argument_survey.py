"""Telling each unit what the others pass to its functions.

The survey reads only the code that can pass anything, so most edits elsewhere need no new one.
"""

from collections.abc import Callable, Sequence
from typing import Any

from wavecc.llvm.ir import Context, Module
from wavecc.llvm.listing import Listing
from wavecc.llvm.values import Function, Global
from wavecc.passes import Arguments, Cut, other_callers, splitting
from wavecc.passes.graphs import closure
from wavecc.passes.references import References

# Given a key and a way to work out its value, it gives that value, perhaps as JSON had it.
Recall = Callable[[object, Callable[[], Any]], Any]


def recall_nothing(_key: object, work: Callable[[], Any]) -> Any:
    return work()


def run(
    cuts: Sequence[Cut], module: Module, references: References, listing: Listing, recall: Recall
) -> list[Cut]:
    shared = map(module.function, sorted({name for cut in cuts for name in cut.called_elsewhere}))
    callees = [each for each in shared if each and each.parameters()]
    if not callees:
        return list(cuts)
    names = [each.name for each in callees]
    roots, entries = _scope(module, references, {x for cut in cuts for x in cut.roots}, callees)

    def survey() -> list[Arguments]:
        # From text, as what LLVM finds depends on an order that a precompiled header changes.
        with Context(discard_value_names=True) as context:
            return other_callers.survey(context.parse(listing.extract(roots)), names, entries)

    found = recall((listing.key(roots), names, entries), survey)
    known = dict(zip(names, map(Arguments.from_json, found), strict=True))
    return [
        cut._replace(called_elsewhere={x: known.get(x, Arguments()) for x in cut.called_elsewhere})
        for cut in cuts
    ]


def _scope(
    module: Module, references: References, roots: set[str], callees: Sequence[Function]
) -> tuple[list[str], list[str]]:
    """The symbols to survey from, and those of them that stand for callers which are left out."""
    symbols = (*module.definitions(), *module.aliases(), *module.variables())
    starts: set[Global] = {each for each in symbols if each.name in roots}
    live = closure(starts, references.uses)
    # LLVM follows a value through a variable whose every use it sees.
    written = filter(splitting.is_writable_local, module.variables())
    closed = {each for each in live if _takes_nothing(each)}
    users = {each: references.users[each] & live for each in live - closed}
    passers = closure([*callees, *written], users)
    within = closure(starts & passers, references.uses)
    entries = [each for each in closed & passers if references.users[each] & live - within]
    return sorted(x.name for x in {*(starts & passers), *entries}), sorted(x.name for x in entries)


def _takes_nothing(symbol: Global) -> bool:
    """Then its callers make no difference to what it passes on."""
    return isinstance(symbol, Function) and not symbol.is_kernel and not symbol.parameters()
