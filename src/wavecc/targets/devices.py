"""The HIP runtime takes one of a bundle's targets for a device. This says which, or what helps."""

import itertools
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from wavecc.errors import WaveccError
from wavecc.targets import local_gpus, products, target_id
from wavecc.targets.local_gpus import Gpu
from wavecc.targets.processors import BY_NAME, PROCESSORS, SPIRV, Processor
from wavecc.targets.target_id import TargetId, sign

OVERRIDE = "HSA_OVERRIDE_GFX_VERSION"

Offers = Sequence[TargetId | None]  # in the bundle's order; None for one that the runtime ignores


class RuntimeDevice(NamedTuple):
    """The runtime sees a GPU as a processor with each of its features on or off."""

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


def choose(device: TargetId, offers: Offers) -> int | None:
    """Returns the first that fits of the device's processor, else of its family, else SPIR-V."""
    for name in (device.processor.name, device.processor.generic, SPIRV.name):
        for index, offer in enumerate(offers):
            if offer and offer.processor.name == name and not _clashes(device, offer):
                return index
    return None


def objection(device: TargetId, offer: TargetId) -> str | None:
    """Returns why the device cannot take this target."""
    processor = device.processor
    if offer.processor.name not in (processor.name, processor.generic, SPIRV.name):
        if offer.processor.is_generic:
            return f"{processor.name} is not in this family"
        return "it is for another processor"
    clashes = [
        f"it needs {sign(name, on)} and the device has {sign(name, not on)}"
        for name, on in _clashes(device, offer)
    ]
    return "; ".join(clashes) or None


def rebuilds_that_help(
    device: RuntimeDevice, offered: Sequence[TargetId], loads_generic: bool
) -> Iterator[str]:
    real = device.real
    unset = f", and unset {OVERRIDE}" if real != device.target else ""
    yield _rebuild(real, offered) + unset
    family = BY_NAME.get(real.processor.generic)
    if family and loads_generic:
        generic = _rebuild(real._replace(processor=family), offered)
        yield f"{generic}, which serves the whole family{unset}"


def settings_that_help(device: RuntimeDevice, bundles: Sequence[Offers]) -> Iterator[str]:
    """Returns advice on variables under which every one of the bundles would load."""

    def suits(other: TargetId) -> bool:
        return other != device.target and all(choose(other, one) is not None for one in bundles)

    features = dict(device.target.features)
    if "xnack" in features:
        features["xnack"] = not features["xnack"]
        if suits(device.target._replace(features=tuple(features.items()))):
            yield f"run it with HSA_XNACK={int(features['xnack'])}"
    if suits(device.real):
        yield f"unset {OVERRIDE}"
        return
    own = device.real.processor
    alike = [other for other in PROCESSORS if other.instruction_set == own.instruction_set]
    for other in sorted(alike, key=lambda other: other.hardware != own.hardware):
        if suits(device.real._replace(processor=other)):
            caution = "" if other.hardware == own.hardware else ", but another register file"
            yield (
                f"run it with {OVERRIDE}={local_gpus.version(other.name)}, which AMD does "
                f"not support: {other.name} has the same instructions{caution}"
            )
            return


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
            notes.append(f"{sign(name, on)} is assumed ({why})")
    own = tuple((name, given.get(name, usual[name])) for name in real.features)
    return RuntimeDevice(TargetId(processor, features), TargetId(real, own), tuple(notes))


def _override(environ: Mapping[str, str]) -> Processor | None:
    if not (text := environ.get(OVERRIDE)):
        return None
    numbers = re.fullmatch(r"(\d{1,2})\.(\d{1,3})\.(\d{1,3})", text, re.ASCII)
    if numbers and (name := local_gpus.processor_name(*map(int, numbers.groups()))) in BY_NAME:
        return BY_NAME[name]
    raise WaveccError(f"{OVERRIDE} is '{text}', not a processor's version such as 10.3.0")


def _rebuild(wanted: TargetId, offered: Sequence[TargetId]) -> str:
    """The target to add must name the same features as those of its processor that are there."""
    siblings = [target for target in offered if target.processor == wanted.processor]
    named = {name for target in siblings for name, _ in target.features}
    added = wanted._replace(features=tuple(pair for pair in wanted.features if pair[0] in named))
    if added in siblings:
        return f"compile all of its sources with --offload-arch={added}"
    if target_id.conflict(dict.fromkeys([added, *siblings], "")):
        return f"rebuild it with --offload-arch={wanted.processor.name} in place of its other IDs"
    return f"rebuild it with --offload-arch={added} added"


def _clashes(device: TargetId, offer: TargetId) -> list[tuple[str, bool]]:
    return [feature for feature in offer.features if feature not in device.features]
