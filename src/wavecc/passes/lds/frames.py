"""Where each variable lies in each kernel's LDS."""

from collections import Counter
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from wavecc.llvm.values import Function, Variable
from wavecc.passes.lds import packing
from wavecc.passes.lds.packing import Shape
from wavecc.passes.lds.reach import Reach, union

Addresses = Mapping[Variable, int]

# Beyond so many variables, a kernel's own go last, so that kernels can share the layout of those.
_MOST_TO_MINGLE = 64


class Frame(NamedTuple):
    size: int  # with the padding ahead of dynamic LDS
    dynamic_alignment: int  # 0 unless it reaches dynamic LDS through a call
    own: Addresses  # of the static variables that the kernel names itself
    row: int


class Plan(NamedTuple):
    frames: Mapping[Function, Frame]
    constant: Addresses  # of the variables that all kernels reach at one address
    varying: int  # the other variables that they reach through calls
    rows: list[Addresses]  # of those


class _Need(NamedTuple):
    """Kernels that are alike in this share a layout."""

    start: int
    reached: int
    private: tuple[Shape, ...]


class _Layout(NamedTuple):
    reached: Addresses
    private: list[int]
    size: int
    dynamic_alignment: int
    number: int


def common_block(reach: Reach) -> int:
    """The variables to which module lowering gives a fixed address."""
    return union(map(reach.through_calls, reach.kernels)) & ~reach.dynamic


def plan(reach: Reach, fixed: int = 0) -> Plan:
    """A kernel that reaches one of `fixed` through a call holds them all, from address 0."""
    planner = _Planner(reach, fixed)
    frames = {kernel: planner.frame_of(kernel) for kernel in reach.kernels}
    layouts = [each.reached for each in planner.layouts.values()]
    constant = {variable: at for each in layouts for variable, at in each.items()}
    differing = {v for each in layouts for v, at in each.items() if constant[v] != at}
    rows: dict[tuple[tuple[Variable, int], ...], int] = {}
    keys = (tuple(x for x in each.items() if x[0] in differing) for each in layouts)
    numbers = [rows.setdefault(key, len(rows)) for key in keys]
    return Plan(
        {kernel: each._replace(row=numbers[each.row]) for kernel, each in frames.items()},
        {**planner.block, **{v: at for v, at in constant.items() if v not in differing}},
        union(reach.bit[each] for each in differing),
        list(map(dict, rows)),
    )


class _Planner:
    def __init__(self, reach: Reach, fixed: int) -> None:
        self._reach = reach
        self._fixed = fixed
        members = list(reach.members(fixed))
        addresses, self._block_end = packing.pack(self._shapes(members))
        self._block_alignment = max((x.type_alignment for x in self._shapes(members)), default=1)
        self.block = dict(zip(members, addresses, strict=True))
        self.layouts: dict[_Need, _Layout] = {}
        sets = Counter(reach.through_calls(each) & ~fixed for each in reach.kernels)
        self._kernels_of: Counter[Variable] = Counter()
        for variables, kernels in sets.items():
            self._kernels_of.update(dict.fromkeys(reach.members(variables), kernels))

    def frame_of(self, kernel: Function) -> Frame:
        reach = self._reach
        reached, direct = reach.through_calls(kernel), reach.direct[kernel]
        held = self._fixed if reached & self._fixed else 0
        private = list(reach.members(direct & ~reached & ~held))
        need = _Need(self._block_end if held else 0, reached & ~held, self._shapes(private))
        is_static = not (reached | direct) & reach.dynamic
        later = need.private if is_static and need.reached.bit_count() > _MOST_TO_MINGLE else ()
        need = need._replace(private=()) if later else need
        if need not in self.layouts:
            self.layouts[need] = self._lay_out(need)
        layout = self.layouts[need]
        addresses, size = packing.pack(later, layout.size)
        own = dict(zip(private, (*layout.private, *addresses), strict=True))
        own |= {each: self.block[each] for each in reach.members(direct & held)}
        own |= {each: layout.reached[each] for each in reach.members(direct & need.reached)}
        static = {each: at for each, at in own.items() if reach.shape[each].size}
        return Frame(size, layout.dynamic_alignment, static, layout.number)

    def _lay_out(self, need: _Need) -> _Layout:
        # With the most widely used first, more kernels agree about more addresses.
        reached = sorted(self._reach.members(need.reached), key=lambda v: -self._kernels_of[v])
        shapes = (*self._shapes(reached), *need.private)
        placed, size = packing.pack([each for each in shapes if each.size], need.start)
        alignment = max((each.alignment for each in shapes if not each.size), default=1)
        if not all(each.size for each in shapes):
            # Programs declare it as bytes and cast it, which LLVM's struct lets them get away with.
            types = (
                *(x.type_alignment for x in shapes),
                self._block_alignment if need.start else 1,
            )
            size = packing.align(size, max(alignment, *types))
        next_placed = iter(placed).__next__
        addresses = [next_placed() if each.size else size for each in shapes]
        return _Layout(
            dict(zip(reached, addresses, strict=False)),
            addresses[len(reached) :],
            size,
            alignment if need.reached & self._reach.dynamic else 0,
            len(self.layouts),
        )

    def _shapes(self, variables: Iterable[Variable]) -> tuple[Shape, ...]:
        return tuple(map(self._reach.shape.__getitem__, variables))
