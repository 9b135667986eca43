"""Telling each unit what the others pass to its functions.

The survey reads only the code that can pass anything, so most edits elsewhere need no new one.
"""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from wavecc.llvm.ir import Context, Module
from wavecc.llvm.listing import Listing
from wavecc.llvm.values import Function, Global
from wavecc.passes import Arguments, Cut, other_callers, results, splitting
from wavecc.passes.graphs import closure
from wavecc.passes.references import References


class SurveyOfArguments(NamedTuple):
    ir: str  # its key
    callees: list[str]
    entries: list[str]
    is_before_link: bool


# Given what a survey depends on and a way to make it, it gives the survey.
Recall = Callable[[SurveyOfArguments, Callable[[], Any]], Any]


def recall_nothing(_key: object, work: Callable[[], Any]) -> Any:
    return work()


def run(
    cuts: Sequence[Cut], module: Module, references: References, listing: Listing, recall: Recall
) -> list[Cut]:
    shared = map(module.function, sorted({name for cut in cuts for name in cut.called_elsewhere}))
    known, callees = {}, []
    for callee in filter(None, shared):
        if callee.parameters():
            callees.append(callee)
        else:
            known[callee.name] = Arguments(uses_result=results.may_be_used(callee))
    if callees:
        known |= _surveyed(callees, cuts, module, references, listing, recall)
    return [
        cut._replace(called_elsewhere={x: known.get(x, Arguments()) for x in cut.called_elsewhere})
        for cut in cuts
    ]


def _surveyed(
    callees: Sequence[Function],
    cuts: Sequence[Cut],
    module: Module,
    references: References,
    listing: Listing,
    recall: Recall,
) -> dict[str, Arguments]:
    names = [callee.name for callee in callees]
    roots, entries = _scope(module, references, {x for cut in cuts for x in cut.roots}, callees)

    def survey() -> list[Arguments]:
        # From text, as what LLVM finds depends on an order that a precompiled header changes.
        with Context(discard_value_names=True) as context:
            return other_callers.survey(context.parse(listing.extract(roots)), *asked)

    asked = (names, entries, cuts[0].is_before_link)
    surveyed = recall(SurveyOfArguments(listing.key(roots), *asked), survey)
    return dict(zip(names, surveyed, strict=True))


def _scope(
    module: Module, references: References, roots: set[str], callees: Sequence[Function]
) -> tuple[list[str], list[str]]:
    """Returns the symbols to survey from, and those that stand for callers which are left out."""
    symbols = (*module.definitions(), *module.aliases(), *module.variables())
    starts: set[Global] = {symbol for symbol in symbols if symbol.name in roots}
    live = closure(starts, references.uses)
    # LLVM follows a value through a variable whose every use it sees.
    written = filter(splitting.is_writable_local, module.variables())
    closed = {symbol for symbol in live if _takes_nothing(symbol)}
    users = {symbol: references.users[symbol] & live for symbol in live - closed}
    passers = closure([*callees, *written], users)
    within = closure(starts & passers, references.uses)
    entries = [symbol for symbol in closed & passers if references.users[symbol] & live - within]
    return sorted(x.name for x in {*(starts & passers), *entries}), sorted(x.name for x in entries)


def _takes_nothing(symbol: Global) -> bool:
    """The callers of such a function make no difference to what it passes on."""
    return isinstance(symbol, Function) and not symbol.is_kernel and not symbol.parameters()
