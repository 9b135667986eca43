"""This module parses target IDs such as `gfx90a:xnack+`, and checks sets of them."""

import re
from collections.abc import Callable, Iterable, Mapping
from typing import NamedTuple

from wavecc.errors import WaveccError, closest
from wavecc.targets import processors
from wavecc.targets.processors import BY_NAME, FEATURES, WITHDRAWN, Processor

_TRIPLE = "amdgcn-amd-amdhsa--"  # rocminfo puts it ahead of an ID

# This asks the LLVM in use about a processor that our table lacks.
Learn = Callable[[str], Processor | None]


class TargetId(NamedTuple):
    processor: Processor
    features: tuple[tuple[str, bool], ...] = ()  # sorted; a feature left out means "any"

    def __str__(self) -> str:
        return self.processor.name + "".join(f":{sign(name, on)}" for name, on in self.features)

    def covers(self, other: "TargetId") -> bool:
        """`gfx90a` covers `gfx90a:xnack+`, but not the other way round."""
        return self.processor == other.processor and set(self.features) <= set(other.features)


class InvalidTarget(WaveccError):
    def __init__(self, message: str, meant: TargetId | None) -> None:
        super().__init__(message)
        self.meant = meant  # only if it is surely the chip that the user had in mind


def sign(feature: str, on: bool) -> str:
    return f"{feature}{'+' if on else '-'}"


def split_list(text: str) -> list[str]:
    """Returns the IDs of a list, however they are separated. A family gives its members."""
    return [name for word in re.findall(r"[^,;\s]+", text) for name in processors.expanded(word)]


def split_names(text: str) -> list[str]:
    """Returns the IDs and products of a list. A family gives its members."""
    return [name for item in split_items(text) for name in processors.expanded(item)]


def split_items(text: str) -> list[str]:
    """Returns the items of a list that may hold products, whose names have spaces in them."""
    from wavecc.targets import products

    names: list[str] = []
    for item in re.split("[,;]", text):
        words = item.split()
        separate = all(
            _is_id(word) or word.lower() == "native" or products.find(word) for word in words
        )
        names += words if separate else [" ".join(words)]
    return names


def of_nvidia(text: str) -> TargetId | None:
    """Returns the target if its name is of NVIDIA's form. clang knows which of those exist."""
    name = text.lower()
    is_one = re.fullmatch(r"sm_\d{2,3}[af]?", name)
    return TargetId(processors.unlisted(name)) if is_one else None


def parse(text: str, origin: str, learn: Learn | None = None) -> TargetId:
    """Returns one ID. `origin` says where the user wrote it, for errors."""
    name, *settings = text.lower().removesuffix(":").split(":")
    faults: list[str] = []
    processor = BY_NAME.get(name)
    if processor and processor.is_new and learn and not learn(name):
        processor = None
    elif not processor and learn and re.fullmatch(r"gfx[-\da-z]+", name):
        processor = learn(name)
    if not processor:
        processor = _meant(name, faults, was_asked=bool(learn))
    target = TargetId(processor, _features(processor, settings, faults)) if processor else None
    if faults or not target:
        raise InvalidTarget(f"invalid target ID '{text}' in {origin}: {faults[0]}", target)
    return target


def parse_name(text: str, origin: str, learn: Learn | None = None) -> TargetId:
    """Returns the target for an ID, or for a product, which means its bare processor."""
    from wavecc.targets import products

    text = text.removeprefix(_TRIPLE)
    name, colon, settings = text.partition(":")
    if product := products.find(name):
        return parse(product.processor.name + colon + settings, origin)
    if _is_id(text):
        return parse(text, origin, learn)
    close = products.misspelt(name)
    guess = f"did you mean {close.name}? If not, " if close else ""
    hint = f"{guess}name its processor, which rocminfo shows"
    raise InvalidTarget(f"unknown product '{text}' in {origin}; {hint}", None)


def recognise(text: str) -> TargetId | None:
    """Returns the ID that a binary holds, or None if the runtime would not understand it."""
    name, *settings = text.split(":", len(FEATURES))
    features = {word[:-1]: word[-1] == "+" for word in settings if word.endswith(("+", "-"))}
    processor = BY_NAME.get(name)
    if not processor or len(features) != len(settings) or features.keys() - processor.features:
        return None
    return TargetId(processor, tuple(sorted(features.items())))


def conflict(origins: Mapping[TargetId, str]) -> str | None:
    """For one processor, a feature must be named in all of its IDs or in none.

    Otherwise two entries of a bundle fit the same device, and the runtime takes the first.
    """
    first_of: dict[Processor, TargetId] = {}
    for target in origins:
        first = first_of.setdefault(target.processor, target)
        if differing := sorted(dict(first.features).keys() ^ dict(target.features).keys()):
            return (
                f"cannot combine '{first}' (from {origins[first]}) with '{target}' (from "
                f"{origins[target]}): {differing[0]} is named in one ID and not in the other"
            )
    return None


def working_list(targets: Iterable[TargetId]) -> str:
    """Returns a list for the same devices that leaves the disputed features open."""
    targets = list(targets)
    agreed = {target.processor: set(FEATURES) for target in targets}
    for processor, features in targets:
        agreed[processor] &= dict(features).keys()
    kept = {
        TargetId(processor, tuple((name, on) for name, on in features if name in agreed[processor]))
        for processor, features in targets
    }
    return ",".join(map(str, in_bundle_order(kept)))


def in_bundle_order(targets: Iterable[TargetId]) -> tuple[TargetId, ...]:
    return tuple(sorted(targets, key=str))


def _is_id(text: str) -> bool:
    name = text.lower().partition(":")[0]
    if name in BY_NAME or processors.family_members(name):
        return True
    return name.startswith(("gfx", "sm_", "compute_", _TRIPLE))


def _meant(name: str, faults: list[str], was_asked: bool) -> Processor | None:
    """Adds the fault of an unknown name, and returns the processor that was probably meant."""
    from wavecc.targets import products

    meant = None
    # AMD still adds to these generations, so such a name is not corrected.
    is_recent = re.fullmatch(r"gfx1[1-9](\d[0-9a-f]|(-\d)?-generic)", name)
    if name in WITHDRAWN:
        meant = WITHDRAWN[name][1]
        faults.append(f"{name} was withdrawn from LLVM; use {meant}")
    elif members := processors.family_members(name):
        faults.append(f"it is a family, and one processor is needed here: {', '.join(members)}")
    elif re.fullmatch(r"(sm|compute)_?\d+[a-z]?", name):
        faults.append(f"{name} is an NVIDIA target, and HIP is compiled for AMD's GPUs")
    elif is_recent and not was_asked:
        faults.append(f"wavecc has no facts about {name}; only the compiler asks LLVM about others")
    elif name in BY_NAME:
        faults.append(f"this LLVM does not know the processor {name}: it needs a newer one")
    elif is_recent:
        faults.append(f"this LLVM does not know the processor {name}: it is too new, or a typo")
    elif product := products.find(name):
        meant = product.processor.name
        faults.append(f"it is a product; use --gpu-arch={name}, or its processor {meant}")
    else:
        meant = _misspelt(name)
        faults.append(f"unknown processor '{name}'{_suggestion(meant)}")
    return BY_NAME[meant] if meant else None


def _misspelt(name: str) -> str | None:
    """Processors differ in a single digit, so all but the number may be put right."""
    if name.isalpha():
        return closest(name, filter(str.isalpha, BY_NAME), least_likeness=0.8)
    by_number = {_number(known): known for known in BY_NAME}
    return by_number.get(_number(name))


def _number(name: str) -> str:
    return re.sub(r"[-_. ]", "", name).lstrip("gfx")


def _features(
    processor: Processor, settings: list[str], faults: list[str]
) -> tuple[tuple[str, bool], ...]:
    features: dict[str, bool] = {}
    for setting in settings:
        name = typed = setting[:-1] if setting.endswith(("+", "-")) else setting
        if name not in FEATURES:
            name = closest(typed, FEATURES) or ""
            faults.append(f"unknown feature '{typed}'{_suggestion(name)}")
        if name not in processor.features:
            faults.append(f"{processor.name} has no {name}")
        elif typed == setting:
            faults.append(f"{name} lacks its + or -")
        elif name in features:
            faults.append(f"{name} is given twice")
            del features[name]
        else:
            features[name] = setting.endswith("+")
    return tuple(sorted(features.items()))


def _suggestion(word: str | None) -> str:
    return f"; did you mean {word}?" if word else ""
