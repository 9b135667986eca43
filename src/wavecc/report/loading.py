"""Whether the HIP runtime will find code for a device in a file, and if not, why."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from wavecc.binary import device_code
from wavecc.report.inventory import Choice, Inventory, Offer
from wavecc.targets import selection, target_id
from wavecc.targets.devices import Device
from wavecc.targets.processors import SPIRV
from wavecc.targets.target_id import TargetId


class Verdict(NamedTuple):
    file: str
    chosen: Counter[str]  # bundles by the target that is taken from them
    failing: int  # bundles with nothing for the device
    objections: dict[str, str]  # by the targets of those
    cures: list[str]
    notes: list[str]


def judge(device: Device, files: Sequence[Inventory]) -> list[Verdict]:
    """The files are of one process, so a variable is a cure only if it suits them all."""
    choices = {choice: None for each in files for choice in each.choices}
    sound = [[None if _defect(o) else o.fits for o in c.offers[: c.visible]] for c in choices]
    settings = list(selection.settings_that_help(device, sound))
    return [_judge(device, each, settings) for each in files if each.choices]


def _judge(device: Device, file: Inventory, settings: list[str]) -> Verdict:
    chosen: Counter[str] = Counter()
    objections: dict[str, str] = {}
    failing = []
    for choice, count in file.choices.items():
        index = selection.choose(device.target, _usable(choice))
        if index is not None and not _load_failure(device.target, choice.offers[index]):
            chosen[choice.offers[index].target] += count
            continue
        failing.append(choice)
        objections |= _objections(device.target, choice)
    offered = [offer.fits for choice in failing for offer in choice.offers if offer.fits]
    cures = [*selection.rebuilds_that_help(device, offered), *settings] if failing else []
    count = sum(file.choices[choice] for choice in failing)
    return Verdict(file.name, chosen, count, objections, cures, list(_notes(file, chosen)))


def _usable(choice: Choice) -> tuple[TargetId | None, ...]:
    return tuple(offer.fits for offer in choice.offers[: choice.visible])


def _objections(device: TargetId, choice: Choice) -> dict[str, str]:
    found = {}
    for index, offer in enumerate(choice.offers):
        if not offer.is_hip:
            why = "it is not HIP code"
        elif offer.fits is None:
            why = "it is empty" if target_id.recognise(offer.target) else "its target is unknown"
        elif index >= choice.visible:
            why = "the bundle has so many entries that the runtime does not read this one"
        else:
            why = selection.objection(device, offer.fits) or _load_failure(device, offer)
        found[offer.target] = why or "it fits, but the runtime takes an entry that does not"
    return found


def _load_failure(device: TargetId, offer: Offer) -> str:
    """The entry's ID gets it chosen, but the loader believes the code object's own header."""
    real = target_id.recognise(offer.built_for)
    clashes = real and selection.objection(device, real)
    return _defect(offer) or (f"its code was built for {offer.built_for}" if clashes else "")


def _defect(offer: Offer) -> str:
    """Why it loads on no device that its ID suits."""
    if offer.format == device_code.EMPTY:
        return "it is empty, as when -fgpu-rdc objects are linked for a target that they lack"
    if offer.format == device_code.OTHER:
        return "it is not a code object"
    if offer.built_for and offer.built_for.partition(":")[0] != offer.target.partition(":")[0]:
        return f"its code was built for {offer.built_for}"
    return ""


def _notes(file: Inventory, chosen: Counter[str]) -> Iterator[str]:
    if any("-generic" in target for target in chosen):
        yield "runtimes from before 2025 do not look for generic targets"
    if SPIRV.name in chosen:
        yield "SPIR-V is compiled as it loads, which only recent runtimes do"
    if any(name.startswith("compressed v3") for name in file.storage):
        yield "compressed bundles of version 3 need a recent runtime; that of HIP 6.3 rejects them"
    if chosen and any(holding.format == device_code.BITCODE for holding in file.sizes):
        yield f"this is relocatable code, so link it with --offload-arch={','.join(chosen)}"
