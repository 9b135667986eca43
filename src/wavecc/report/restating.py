"""A baseline's occupancy by our own model, so that only a change of the code can fail the gate."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

from wavecc.report.baseline import Baseline, Record
from wavecc.report.resources import LaunchShape, Row
from wavecc.targets import occupancy, processors
from wavecc.targets.occupancy import Demand
from wavecc.targets.processors import Hardware

# A record that states no granule was worked out by the one that LLVM 22 encodes.
_ENCODED_GRANULES = {1024: 512, 1280: 2048}


def by_our_model(stored: Baseline, rows: Sequence[Row]) -> Counter[Record]:
    """A record lacks the launch bound and the modes, so its kernel of today supplies them."""
    namesakes: defaultdict[tuple[str, str], list[Row]] = defaultdict(list)
    for row in rows:
        if row.occupancy is not None:
            now = Record.of(row, stored.launch)
            for name in {now.name, now.symbol}:
                namesakes[name, row.target].append(row)
    restated: Counter[Record] = Counter()
    for record, copies in stored.records.items():
        kernels = namesakes[record.symbol, record.target] or namesakes[record.name, record.target]
        figures = _restated(record, kernels, stored.launch)
        for copy in range(copies):
            restated[figures[copy % len(figures)]] += 1
    return restated


def _restated(record: Record, kernels: Sequence[Row], launch: LaunchShape) -> list[Record]:
    """There is one for each kernel that it may have been, as copies can differ in their bounds."""
    hardware = processors.hardware_of(kernels[0].processor) if kernels else None
    uses_lds = record.figures.lds or launch.dynamic_lds
    if not hardware or not uses_lds or record.lds_granule == hardware.lds_granule:
        return [record]
    former = hardware._replace(lds_granule=_granule(record, hardware, launch))
    for demands in _former_demands(record, kernels, launch):
        waves = sorted(
            occupancy.of(hardware, demand, launch.block_size).waves
            for demand in demands
            if occupancy.of(former, demand, launch.block_size).waves == record.figures.occupancy
        )
        if waves:
            return [record._replace(figures=record.figures._replace(occupancy=n)) for n in waves]
    return [record]  # more than the model has changed


def _granule(record: Record, hardware: Hardware, launch: LaunchShape) -> int:
    if record.lds_granule:
        return record.lds_granule
    if not launch.block_size:
        return 1  # its best case was LLVM 22's, which does not round
    return _ENCODED_GRANULES.get(hardware.lds_granule, hardware.lds_granule)


def _former_demands(
    record: Record, kernels: Sequence[Row], launch: LaunchShape
) -> Iterator[list[Demand]]:
    """Yields what the kernel may have asked for when it was stored, the likeliest first."""
    figures = record.figures
    vgprs, sgprs, lds = figures.vgprs, figures.sgprs or 0, figures.lds + launch.dynamic_lds
    today = [row.demand(launch.dynamic_lds) for row in kernels]
    then = [demand._replace(vgprs=vgprs, sgprs=sgprs, lds=lds) for demand in today]
    yield [demand for demand, former in zip(today, then, strict=True) if demand == former]
    yield then
    yield [demand._replace(vgpr_blocks=0) for demand in then]  # today's padding may be new
