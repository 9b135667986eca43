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


class LdsPlan(NamedTuple):
    frames: Mapping[Function, Frame]
    constant: Addresses  # of the variables that all kernels reach at one address
    varying: int  # the other variables that they reach through calls
    rows: list[Addresses]  # of those


class _Need(NamedTuple):
    """Kernels that are alike in this share a layout."""

    start: int
    reached: int
    private: tuple[Shape, ...]


class _SharedLayout(NamedTuple):
    reached: Addresses
    private: list[int]
    size: int
    dynamic_alignment: int
    number: int


def common_block(reach: Reach) -> int:
    """Returns the variables to which module lowering gives a fixed address."""
    return union(map(reach.through_calls, reach.kernels)) & ~reach.dynamic


def plan(reach: Reach, fixed: int = 0) -> LdsPlan:
    """Lays LDS out. A kernel that reaches one of `fixed` through a call holds them all, from 0."""
    planner = _Planner(reach, fixed)
    frames = {kernel: planner.frame_of(kernel) for kernel in reach.kernels}
    layouts = [layout.reached for layout in planner.layouts.values()]
    constant = {variable: at for placed in layouts for variable, at in placed.items()}
    differing = {v for placed in layouts for v, at in placed.items() if constant[v] != at}
    rows: dict[tuple[tuple[Variable, int], ...], int] = {}
    keys = (tuple(pair for pair in placed.items() if pair[0] in differing) for placed in layouts)
    numbers = [rows.setdefault(key, len(rows)) for key in keys]
    return LdsPlan(
        {kernel: frame._replace(row=numbers[frame.row]) for kernel, frame in frames.items()},
        {**planner.block, **{v: at for v, at in constant.items() if v not in differing}},
        union(reach.bit[variable] for variable in differing),
        list(map(dict, rows)),
    )


class _Planner:
    def __init__(self, reach: Reach, fixed: int) -> None:
        self._reach = reach
        self._fixed = fixed
        members = list(reach.members(fixed))
        shapes = self._shapes(members)
        addresses, self._block_end = packing.pack(shapes)
        self._block_alignment = max((shape.type_alignment for shape in shapes), default=1)
        self.block = dict(zip(members, addresses, strict=True))
        self.layouts: dict[_Need, _SharedLayout] = {}
        sets = Counter(reach.through_calls(kernel) & ~fixed for kernel in reach.kernels)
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
        later: tuple[Shape, ...] = ()
        if is_static and need.reached.bit_count() > _MOST_TO_MINGLE:
            later, need = need.private, need._replace(private=())
        if need not in self.layouts:
            self.layouts[need] = self._lay_out(need)
        layout = self.layouts[need]
        addresses, size = packing.pack(later, layout.size)
        own = dict(zip(private, (*layout.private, *addresses), strict=True))
        own |= {member: self.block[member] for member in reach.members(direct & held)}
        own |= {member: layout.reached[member] for member in reach.members(direct & need.reached)}
        static = {variable: at for variable, at in own.items() if reach.shape[variable].size}
        return Frame(size, layout.dynamic_alignment, static, layout.number)

    def _lay_out(self, need: _Need) -> _SharedLayout:
        # With the most widely used first, more kernels agree about more addresses.
        reached = sorted(self._reach.members(need.reached), key=lambda v: -self._kernels_of[v])
        shapes = (*self._shapes(reached), *need.private)
        placed, size = packing.pack([shape for shape in shapes if shape.size], need.start)
        alignment = max((shape.alignment for shape in shapes if not shape.size), default=1)
        if not all(shape.size for shape in shapes):
            # Programs declare it as bytes and cast it, which LLVM's struct lets them get away with.
            of_types = max(shape.type_alignment for shape in shapes)
            of_block = self._block_alignment if need.start else 1
            size = packing.align(size, max(alignment, of_types, of_block))
        next_placed = iter(placed).__next__
        addresses = [next_placed() if shape.size else size for shape in shapes]
        return _SharedLayout(
            dict(zip(reached, addresses, strict=False)),
            addresses[len(reached) :],
            size,
            alignment if need.reached & self._reach.dynamic else 0,
            len(self.layouts),
        )

    def _shapes(self, variables: Iterable[Variable]) -> tuple[Shape, ...]:
        return tuple(map(self._reach.shape.__getitem__, variables))
