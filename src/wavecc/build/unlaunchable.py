"""Finding kernels whose registers do not allow a block as large as their launch bound.

LLVM keeps its own registers within the bound, but not those of assembly or of an indirect call.
Too much LDS is an error of its own.
"""

import re
from collections.abc import Iterator, Mapping

from wavecc.plan import Device
from wavecc.system import files
from wavecc.targets import processors
from wavecc.targets.processors import Hardware

# The metadata is MessagePack with sorted keys. A bound under 256 has a shorter form, and any
# kernel can run at that. This spares nearly all compiles the reader's imports.
_FIGURES = re.compile(
    rb"(?s)\xb8\.max_flat_workgroup_size\xcd(..).*?\xab\.vgpr_count(?:\xcd(..)|\xcc?(.))"
)
_ALWAYS_FITS = 64  # VGPRs


def messages(device: Device, environ: Mapping[str, str]) -> tuple[str, ...]:
    hardware = processors.hardware_of(device.target.partition(":")[0])
    if not hardware or not device.link_tools or not _may_exceed(device, hardware):
        return ()
    return tuple(_of_target(device, hardware, environ))


def _may_exceed(device: Device, hardware: Hardware) -> bool:
    features = device.job.values("-target-feature")
    wave_size = 64 if "+wavefrontsize64" in features else hardware.wave_size
    for bound, long, short in set(_FIGURES.findall(files.read(device.code_object))):
        threads, vgprs = (int.from_bytes(number, "big") for number in (bound, long or short))
        if vgprs > _ALWAYS_FITS:
            from wavecc.targets import occupancy

            demand = occupancy.Demand(wave_size, "+cumode" in features, vgprs, 1, 0, 0, 1, threads)
            if not occupancy.at_launch(hardware, demand, threads).waves:
                return True
    return False


def _of_target(device: Device, hardware: Hardware, environ: Mapping[str, str]) -> Iterator[str]:
    from wavecc.binary import Region, kernels
    from wavecc.report import names
    from wavecc.targets import occupancy

    failing = [
        kernel
        for kernel in kernels.read(Region.of_path(device.code_object))
        if not occupancy.at_launch(hardware, occupancy.Demand.of(kernel), kernel.max_threads).waves
    ]
    readable = names.readable((kernel.symbol for kernel in failing), environ)
    for kernel in failing:
        yield (
            f"kernel '{readable[kernel.symbol]}' has {kernel.vgprs} VGPRs on {device.target}, so a "
            f"launch with its bound of {kernel.max_threads} threads will fail"
        )
