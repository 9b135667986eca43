"""Each kernel's registers, memory and occupancy."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from wavecc.binary import Region, cubin, device_code, kernels
from wavecc.binary.device_code import Image
from wavecc.binary.kernels import Kernel
from wavecc.targets import occupancy
from wavecc.targets.occupancy import Demand

# A cubin counts only one kind of register. An old one does not say how much of the stack is spills.
NOT_IN_CUBIN = ("sgpr_spills", "agprs", "sgprs")


class LaunchShape(NamedTuple):
    block_size: int | None = None  # None for the best of all that the kernel allows
    dynamic_lds: int = 0


class Row(NamedTuple):
    name: str
    symbol: str
    target: str
    vgprs: int
    agprs: int
    sgprs: int
    vgpr_spills: int
    sgpr_spills: int
    scratch: int
    lds: int
    max_threads: int
    code_bytes: int
    occupancy: int | None  # None for a processor that we do not know
    limiter: str | None
    max_occupancy: int | None
    dynamic_stack: bool
    wave_size: int
    file: str
    place: str | None  # in the source
    spill_store_bytes: int | None
    spill_load_bytes: int | None
    # The rest is only for working out other launches.
    processor: str
    cu_mode: bool
    vgpr_blocks: int
    min_threads: int
    barriers: int = 0
    is_from_cubin: bool = False

    @property
    def unknown(self) -> tuple[str, ...]:
        """Returns the fields that the binary does not tell, which hold 0."""
        if self.is_from_cubin and self.spill_store_bytes is None:
            return ("vgpr_spills", *NOT_IN_CUBIN)
        return NOT_IN_CUBIN if self.is_from_cubin else ()

    def figure(self, name: str) -> Any:
        """Returns a field as people must see it, which is None if it is not known."""
        return None if name in self.unknown else getattr(self, name)

    @property
    def may_spill(self) -> bool:
        if "vgpr_spills" in self.unknown:
            return bool(self.scratch or self.dynamic_stack)
        return bool(self.vgpr_spills or self.sgpr_spills)

    def as_json(self) -> dict[str, object]:
        return dict(zip(_PUBLIC, self, strict=False)) | dict.fromkeys(self.unknown)

    def demand(self, dynamic_lds: int = 0) -> Demand:
        return Demand.of(self, dynamic_lds)


_PUBLIC = Row._fields[: Row._fields.index("processor")]


def rows(file: str, image: Image, launch: LaunchShape) -> Iterator[Row]:
    """Each row's name is still its symbol."""
    if image.format == device_code.CUBIN:
        target = image.target
        return (_row(kernel, file, target, target, launch) for kernel in cubin.read(image.data))
    if (image.version or 0) < 3:
        raise image.data.error(f"code objects of version {image.version} are too old to read")
    return of_code(image.data, file, image.target, image.built_for.partition(":")[0], launch)


def of_code(
    code: Region, file: str, target: str, processor: str, launch: LaunchShape
) -> Iterator[Row]:
    return (_row(kernel, file, target, processor, launch) for kernel in kernels.read(code))


def _row(kernel: Kernel, file: str, target: str, processor: str, launch: LaunchShape) -> Row:
    hardware = occupancy.hardware_of(processor)
    demand = Demand.of(kernel, launch.dynamic_lds)
    fit = occupancy.of(hardware, demand, launch.block_size) if hardware else None
    return Row(
        name=kernel.symbol,
        target=target,
        occupancy=fit.waves if fit else None,
        limiter=fit.limiter if fit else None,
        max_occupancy=hardware.max_waves if hardware else None,
        file=file,
        place=None,
        processor=processor,
        **kernel._asdict(),
    )
