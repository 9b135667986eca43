"""The kernels that `--kernel` chooses."""

from collections.abc import Iterable, Sequence

from wavecc.binary import kernel_names
from wavecc.binary.kernel_names import without_cuid
from wavecc.report import names, short_names


class Choice:
    """A kernel's own name, short or whole, chooses it alone. As a glob it could match others too,
    through a `...` or the `*` of a pointer. The page's `matching.js` has the same rule."""

    def __init__(self, globs: Sequence[str] | None = None, known: Iterable[str] = ()) -> None:
        self._takes_all = not globs
        self._globs: list[str] = []
        self._names: set[str] = set()
        present = {*map(without_cuid, known)} if globs else set()
        for glob in globs or ():
            if named := _named_by(glob, present):
                self._names |= named
            else:
                self._globs.append(glob)

    def has(self, symbol: str, name: str) -> bool:
        if self._takes_all or without_cuid(name) in self._names:
            return True
        return bool(self._globs) and names.matches(symbol, name, self._globs)


def _named_by(glob: str, present: Iterable[str]) -> set[str]:
    if not short_names.has_arguments(glob):
        return set()
    part, text = kernel_names.part_of_symbol(glob), kernel_names.without_spaces(glob)
    short = short_names.of(name for name in present if part in name)
    return {x for x in short if text in map(kernel_names.without_spaces, (x, short[x]))}
