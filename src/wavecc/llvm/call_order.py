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
    callers = [x.function if isinstance(x, Instruction) else None for x in callee.users()]
    if len(set(callers)) == len(callers):
        return {}
    found: defaultdict[Function, list[int]] = defaultdict(list)
    for index in shuffle or range(len(callers)):
        if (caller := callers[index]) is None or caller not in positions:
            return {}
        found[caller].append(index)
    for caller, indices in found.items():
        places = {index: place for place, index in enumerate(sorted(indices))}
        found[caller] = _as_parsed(
            [places[x] for x in indices], positions[caller], positions[callee]
        )
    return found


def shuffle_for(callee: int, callers: Mapping[int, Places]) -> list[int]:
    """Returns the numbers of a directive, if one is needed. Functions are given by position."""
    later = sorted((each for each in callers if each >= callee), reverse=True)
    earlier = sorted(each for each in callers if each < callee)
    shuffle: list[int] = []
    for caller in (*later, *earlier):
        shuffle += [len(shuffle) + x for x in _as_parsed(callers[caller], caller, callee)]
    return [] if shuffle == sorted(shuffle) else shuffle


def _as_parsed(places: Places, caller: int, callee: int) -> Places:
    """The parser lists the newest use first, but turns round those ahead of the definition."""
    return places if caller < callee else places[::-1]
