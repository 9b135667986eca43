"""The HIP runtime takes one of a bundle's targets for a device. This says which, or what helps."""

from collections.abc import Iterator, Sequence

from wavecc.targets import devices, local_gpus, target_id
from wavecc.targets.devices import RuntimeDevice
from wavecc.targets.processors import BY_NAME, PROCESSORS, SPIRV
from wavecc.targets.target_id import TargetId, sign

Offers = Sequence[TargetId | None]  # in the bundle's order; None for one that the runtime ignores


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
    unset = f", and unset {devices.OVERRIDE}" if real != device.target else ""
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
        yield f"unset {devices.OVERRIDE}"
        return
    own = device.real.processor
    alike = [other for other in PROCESSORS if other.instruction_set == own.instruction_set]
    for other in sorted(alike, key=lambda other: other.hardware != own.hardware):
        if suits(device.real._replace(processor=other)):
            caution = "" if other.hardware == own.hardware else ", but another register file"
            yield (
                f"run it with {devices.OVERRIDE}={local_gpus.version(other.name)}, which AMD does "
                f"not support: {other.name} has the same instructions{caution}"
            )
            return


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
