"""What a kernel must give up, or how it must be launched, for more waves to fit."""

from wavecc.report.resources import LaunchShape, Row
from wavecc.targets import curves, occupancy
from wavecc.targets.curves import Model
from wavecc.targets.occupancy import LDS, SGPRS, VGPRS

_AMDS = {VGPRS: "VGPRs", SGPRS: "SGPRs", LDS: "bytes of LDS"}
_NVIDIAS = {VGPRS: "registers", LDS: "bytes of shared memory"}


def units_of(row: Row) -> dict[str, str]:
    return _NVIDIAS if row.is_from_cubin else _AMDS


def words_of(row: Row) -> tuple[str, str]:
    """Returns what its vendor calls waves, and the part of the GPU for which they are counted."""
    return ("warps", "multiprocessor") if row.is_from_cubin else ("waves", "SIMD")


def sentences(row: Row, launch: LaunchShape) -> list[str]:
    waves, place = words_of(row)
    if not (hardware := occupancy.hardware_of(row.processor)):
        return [f"It is unknown how many {waves} {row.target} holds."]
    demand, size = row.demand(launch.dynamic_lds), launch.block_size
    if row.limiter == occupancy.LAUNCH_BOUND:
        return [f"A launch with {size} threads fails, as its bound is {row.max_threads}."]
    when = f"In blocks of {size}" if size else "At its best block size"
    said = [f"{when}, {row.occupancy} of {row.max_occupancy} {waves} fit on a {place}."]
    if step := Model.of(hardware, demand, size).next_step():
        cuts = [(getattr(demand, x), most, units_of(row)[x]) for x, most in step.amounts.items()]
        used = " and ".join(f"{now} {unit}" for now, _, unit in cuts)
        fewer = " and ".join(f"{now - most} fewer" for now, most, _ in cuts)
        most = " and ".join(f"{most} {unit}" for _, most, unit in cuts)
        said.append(f"Its {used} keep out more. {fewer} give {step.waves} {waves}: at most {most}.")
    elif row.limiter == occupancy.WAVES_PER_EU:
        said.append("It asks for no more, in the maximum of its waves per SIMD.")
    elif row.limiter != occupancy.NONE:
        blocks = "Blocks of this size" if size else "The blocks that its launch bound allows"
        said.append(f"{blocks} cannot fill a {place}, whatever the kernel uses.")
    curve = curves.by_block_size(hardware, demand)
    best_size, best = max(curve, key=lambda step: step[1])
    if size and best > (row.occupancy or 0):
        said.append(f"Blocks of {best_size} threads give {best} {waves}.")
    elif not size and all(row.occupancy != fitting for _, fitting in curve):
        said.append(
            f"As only whole blocks count, no launch gets just that: {best_size} threads get {best}."
        )
    return said
