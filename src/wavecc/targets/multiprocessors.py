"""NVIDIA's multiprocessors. A test compares the results with its own `cuda_occupancy.h`."""

from typing import NamedTuple

from wavecc.targets.processors import KIB

WARP_SIZE = 32

_PARTITIONS, _REGISTERS_PER_LANE, _REGISTER_GRANULE = 4, 512, 8
_UNLIMITED = 1 << 30


class Multiprocessor(NamedTuple):
    """The fields that AMD's `Hardware` also has bear its names. A wave is a warp."""

    max_waves: int
    most_blocks: int
    lds_pool: int  # with the largest share of the cache that shared memory can have
    barriers: int = _UNLIMITED
    lds_granule: int = 128
    reserved_lds: int = KIB  # for each block
    most_vgprs: int = 255

    @property
    def lds_per_block(self) -> int:
        return self.lds_pool - self.reserved_lds

    def blocks_by_size(self, warps: int, barriers: int) -> int:
        return min(self.max_waves // warps, self.most_blocks, self.barriers // max(barriers, 1))

    def blocks_by_registers(self, warps: int, registers: int) -> int:
        allocated = _rounded_up(max(registers, 1), _REGISTER_GRANULE)
        return _REGISTERS_PER_LANE // allocated * _PARTITIONS // warps

    def blocks_by_lds(self, lds: int) -> int:
        allocated = _rounded_up(lds + self.reserved_lds, self.lds_granule)
        return self.lds_pool // allocated if allocated else _UNLIMITED

    def register_budget(self, warps: int) -> int:
        """Returns the most that a thread may use, if so many warps are to fit."""
        share = _REGISTERS_PER_LANE // (_rounded_up(warps, _PARTITIONS) // _PARTITIONS)
        return min(share - share % _REGISTER_GRANULE, self.most_vgprs)


# The limits are those in the table of compute capabilities in the CUDA Programming Guide.
_VOLTA = Multiprocessor(64, 32, 96 * KIB, lds_granule=256, reserved_lds=0)
_HOPPER = Multiprocessor(64, 32, 228 * KIB, barriers=64)
_THOR = Multiprocessor(48, 24, 228 * KIB, barriers=24)
_BY_CAPABILITY = {
    "70": _VOLTA,
    "72": _VOLTA,
    "75": _VOLTA._replace(max_waves=32, most_blocks=16, lds_pool=64 * KIB),
    "80": Multiprocessor(64, 32, 164 * KIB),
    "86": Multiprocessor(48, 16, 100 * KIB),
    "87": Multiprocessor(48, 16, 164 * KIB),
    "89": Multiprocessor(48, 24, 100 * KIB),
    "90": _HOPPER,
    "100": _HOPPER,
    "101": _THOR,
    "103": _HOPPER,
    "110": _THOR,
    "120": _THOR._replace(lds_pool=100 * KIB),
    "121": _THOR._replace(lds_pool=100 * KIB),
}
NAMES = tuple(f"sm_{number}" for number in _BY_CAPABILITY)


def of(target: str) -> Multiprocessor | None:
    return _BY_CAPABILITY.get(target.removeprefix("sm_").rstrip("af"))


def _rounded_up(number: int, granule: int) -> int:
    return -(-number // granule) * granule
