"""The order in which LLVM meets the calls of a function, which printed IR does not keep by itself.

Passes that inline a function or change its parameters follow its list of uses. The order of the
calls within one caller then shows in that caller's code. The order of the callers does not.
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence

from wavecc.llvm.values import Function, Instruction

# For the uses in one caller, from top to bottom, the place of each among them in the list.
Places = list[int]


def by_caller(
    callee: Function, shuffle: Sequence[int], positions: Mapping[Function, int]
) -> dict[Function, Places]:
    """Returns nothing if the order cannot matter, or if a use lies outside the given functions.

    `shuffle` is from the module's `uselistorder` directive for the callee, if it has one.
    """
    callers = [user.function if isinstance(user, Instruction) else None for user in callee.users()]
    if len(set(callers)) == len(callers):
        return {}
    uses: defaultdict[Function, list[int]] = defaultdict(list)
    for index in shuffle or range(len(callers)):
        if (caller := callers[index]) is None or caller not in positions:
            return {}
        uses[caller].append(index)
    for caller, indices in uses.items():
        places = {index: place for place, index in enumerate(sorted(indices))}
        in_list = [places[index] for index in indices]
        uses[caller] = _as_parsed(in_list, positions[caller], positions[callee])
    return uses


def shuffle_for(callee: int, callers: Mapping[int, Places]) -> list[int]:
    """Returns the numbers of a directive, if one is needed. Functions are given by position."""
    later = sorted((caller for caller in callers if caller >= callee), reverse=True)
    earlier = sorted(caller for caller in callers if caller < callee)
    shuffle: list[int] = []
    for caller in (*later, *earlier):
        shuffle += [len(shuffle) + at for at in _as_parsed(callers[caller], caller, callee)]
    return [] if shuffle == sorted(shuffle) else shuffle


def _as_parsed(places: Places, caller: int, callee: int) -> Places:
    """Returns the parser's order: the newest first, but turned round ahead of the definition."""
    return places if caller < callee else places[::-1]
