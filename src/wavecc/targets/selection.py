"""Which of a bundle's targets the HIP runtime takes for a device, and what to do if none."""

from collections.abc import Iterator, Sequence

from wavecc.targets import devices, local_gpus, target_id
from wavecc.targets.processors import PROCESSORS, SPIRV
from wavecc.targets.target_id import TargetId, sign

Offers = Sequence[TargetId | None]  # in the bundle's order; None for one that the runtime ignores


def choose(device: TargetId, offers: Offers) -> int | None:
    """The first that fits of the device's own processor, else of its family, else SPIR-V."""
    for name in (device.processor.name, device.processor.generic, SPIRV.name):
        for index, offer in enumerate(offers):
            if offer and offer.processor.name == name and not _clashes(device, offer):
                return index
    return None


def objection(device: TargetId, offer: TargetId) -> str | None:
    """Why the device cannot take this target."""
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


def rebuilds_that_help(device: TargetId, offered: Sequence[TargetId]) -> Iterator[str]:
    yield _rebuild(device, [each for each in offered if each.processor == device.processor])
    if generic := device.processor.generic:
        yield f"rebuild it with --offload-arch={generic}, which serves the whole family"


def settings_that_help(device: TargetId, bundles: Sequence[Offers]) -> Iterator[str]:
    """Variables under which every one of the bundles would load."""

    def suits(other: TargetId) -> bool:
        return other != device and all(choose(other, offers) is not None for offers in bundles)

    processor, features = device.processor, dict(device.features)
    if "xnack" in features:
        features["xnack"] = not features["xnack"]
        if suits(TargetId(processor, tuple(features.items()))):
            yield f"run it with HSA_XNACK={int(features['xnack'])}"
    alike = [each for each in PROCESSORS if each.instruction_set == processor.instruction_set]
    for other in sorted(alike, key=lambda each: each.hardware != processor.hardware):
        if suits(device._replace(processor=other)):
            caution = "" if other.hardware == processor.hardware else ", but another register file"
            yield (
                f"run it with {devices.OVERRIDE}={local_gpus.version(other.name)}, which AMD does "
                f"not support: {other.name} has the same instructions{caution}"
            )
            break


def _rebuild(device: TargetId, siblings: list[TargetId]) -> str:
    """The target to add must name the same features as those of its processor that are there."""
    named = {name for each in siblings for name, _ in each.features}
    added = device._replace(features=tuple(each for each in device.features if each[0] in named))
    if target_id.conflict(dict.fromkeys([added, *siblings], "")):
        return f"rebuild it with --offload-arch={device.processor.name} in place of its other IDs"
    return f"rebuild it with --offload-arch={added} added"


def _clashes(device: TargetId, offer: TargetId) -> list[tuple[str, bool]]:
    return [each for each in offer.features if each not in device.features]
