"""The AMD GPUs of this machine, as the kernel driver lists them."""

import glob
import re

TOPOLOGY = "/sys/class/kfd/kfd/topology/nodes"


def processor_names(topology: str = TOPOLOGY) -> list[str]:
    names = set()
    for path in glob.glob(f"{glob.escape(topology)}/*/properties"):
        try:
            with open(path) as file:
                found = re.search(r"^gfx_target_version (\d+)$", file.read(), re.MULTILINE)
        except OSError:
            continue  # a container may not read the nodes of GPUs that it was not given
        version = int(found[1]) if found else 0
        if version:  # CPU nodes report 0
            names.add(f"gfx{version // 10000}{version // 100 % 100:x}{version % 100:x}")
    return sorted(names)
