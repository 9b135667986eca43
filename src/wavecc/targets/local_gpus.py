"""The kernel driver lists the AMD GPUs of this machine."""

import glob
import re
from typing import NamedTuple

TOPOLOGY = "/sys/class/kfd/kfd/topology/nodes"
_HAS_SRAM_ECC = 0x04000000  # in "capability"; HSA_CAP_SRAM_EDCSUPPORTED in Linux's kfd_sysfs.h


class Gpu(NamedTuple):
    processor: str
    has_ecc: bool


def find(topology: str = TOPOLOGY) -> list[Gpu]:
    """Returns one GPU of each kind."""
    gpus = set()
    for path in glob.glob(f"{glob.escape(topology)}/*/properties"):
        try:
            with open(path) as file:
                fields = dict(re.findall(r"^(\w+) (\d+)$", file.read(), re.MULTILINE))
        except OSError:
            continue  # a container may not read the nodes of GPUs that it was not given
        if version := int(fields.get("gfx_target_version", 0)):  # CPU nodes report 0
            name = processor_name(version // 10000, version // 100 % 100, version % 100)
            gpus.add(Gpu(name, bool(int(fields.get("capability", 0)) & _HAS_SRAM_ECC)))
    return sorted(gpus)


def processor_names(topology: str = TOPOLOGY) -> list[str]:
    return sorted({gpu.processor for gpu in find(topology)})


def processor_name(major: int, minor: int, stepping: int) -> str:
    return f"gfx{major}{minor:x}{stepping:x}"


def version(name: str) -> str:
    """Returns a processor's name as HSA_OVERRIDE_GFX_VERSION takes it."""
    return f"{name[3:-2]}.{int(name[-2], 16)}.{int(name[-1], 16)}"
