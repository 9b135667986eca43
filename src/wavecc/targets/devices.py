"""The HIP runtime sees a GPU as a processor with each of its features on or off."""

import itertools
import re
from collections.abc import Mapping
from typing import NamedTuple

from wavecc.errors import WaveccError
from wavecc.targets import local_gpus, products, target_id
from wavecc.targets.local_gpus import Gpu
from wavecc.targets.processors import BY_NAME, Processor
from wavecc.targets.target_id import TargetId

OVERRIDE = "HSA_OVERRIDE_GFX_VERSION"


class RuntimeDevice(NamedTuple):
    target: TargetId
    real: TargetId  # what it is without HSA_OVERRIDE_GFX_VERSION
    notes: tuple[str, ...]  # what was assumed, and what the environment changed


def named(text: str, origin: str, environ: Mapping[str, str]) -> RuntimeDevice:
    processor, features = target_id.parse_name(text, origin)
    if not processor.is_real:
        example = next(iter(processor.members), "gfx90a")
        raise WaveccError(f"{processor.name} in {origin} is no GPU; name one, such as {example}")
    product = products.find(text.partition(":")[0])
    return _complete(processor, dict(features), not product or product.has_ecc, environ)


def present(gpu: Gpu, environ: Mapping[str, str]) -> RuntimeDevice:
    processor = target_id.parse(gpu.processor, "this machine's GPUs").processor
    return _complete(processor, {"sramecc": gpu.has_ecc}, gpu.has_ecc, environ)


def modes(target: TargetId) -> list[TargetId]:
    """Returns each way to settle the features that an ID leaves open."""
    given = dict(target.features)
    choices = [
        [(name, on) for on in (False, True) if given.get(name, on) == on]
        for name in target.processor.features
    ]
    return [TargetId(target.processor, features) for features in itertools.product(*choices)]


def _complete(
    real: Processor, given: dict[str, bool], has_ecc: bool, environ: Mapping[str, str]
) -> RuntimeDevice:
    processor = _override(environ) or real
    notes = []
    if processor != real:
        notes.append(f"{OVERRIDE} makes {real.name} pass for {processor.name}")
    if processor.instruction_set != real.instruction_set:
        notes.append("their instruction sets differ, so code that loads may crash or be wrong")
    xnack = environ.get("HSA_XNACK")
    usual = {"sramecc": has_ecc, "xnack": xnack == "1"}
    features = tuple((name, given.get(name, usual[name])) for name in processor.features)
    for name, on in features:
        if name not in given:
            why = f"HSA_XNACK={xnack}" if name == "xnack" and xnack in ("0", "1") else "as is usual"
            notes.append(f"{target_id.sign(name, on)} is assumed ({why})")
    own = tuple((name, given.get(name, usual[name])) for name in real.features)
    return RuntimeDevice(TargetId(processor, features), TargetId(real, own), tuple(notes))


def _override(environ: Mapping[str, str]) -> Processor | None:
    if not (text := environ.get(OVERRIDE)):
        return None
    numbers = re.fullmatch(r"(\d{1,2})\.(\d{1,3})\.(\d{1,3})", text, re.ASCII)
    if numbers and (name := local_gpus.processor_name(*map(int, numbers.groups()))) in BY_NAME:
        return BY_NAME[name]
    raise WaveccError(f"{OVERRIDE} is '{text}', not a processor's version such as 10.3.0")
