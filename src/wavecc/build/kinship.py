"""Under which names the back end works for a target, so that its kin can share each step."""

from collections.abc import Mapping
from functools import partial
from typing import NamedTuple

from wavecc.backend import CodegenOptions, Kinship, Subtarget, kinship
from wavecc.backend.retargeting import Naming
from wavecc.engine import Result, Shelf, kept_on
from wavecc.engine.core import Work
from wavecc.plan import Device
from wavecc.targets.processors import FEATURES


@kept_on(Shelf.ANYWHERE)
class ReadKinships(NamedTuple):
    async def run(self, work: Work) -> Result[Mapping[str, Kinship]]:
        _, kinships = await work.call("", partial(kinship.read, work.engine.llvm.libllvm))
        return Result(kinships or {})


class KinNames(NamedTuple):
    naming: Naming  # for the split
    optimiser: Subtarget
    code_generator: Subtarget


async def names_of(device: Device, work: Work) -> KinNames | None:
    options = device.codegen_options
    if not isinstance(options, CodegenOptions) or not options.platform.has_amd_settings:
        return None
    if not (kin := (await work.get(ReadKinships())).value.get(options.cpu)):
        return None
    # The features of a target ID concern the code generator alone.
    common = ",".join(word for word in options.features.split(",") if word[1:] not in FEATURES)
    is_folded = options.level > 0 and not (options.leaves_code_to_link and device.tuning.is_set)
    return KinNames(
        Naming(options.subtarget, Subtarget(kin.split_as, common), is_folded),
        Subtarget(kin.optimised_as, common),
        Subtarget(kin.generated_as, options.features),
    )
