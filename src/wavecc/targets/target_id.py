"""Target IDs such as `gfx90a:xnack+`: parsing, the canonical form and the rule for sets."""

import re
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from wavecc.errors import WaveccError
from wavecc.targets.processors import BY_NAME, FEATURES, WITHDRAWN, Processor


class TargetId(NamedTuple):
    processor: Processor
    features: tuple[tuple[str, bool], ...] = ()  # sorted; a feature left out means "any"

    def __str__(self) -> str:
        signs = "".join(f":{name}{'+' if on else '-'}" for name, on in self.features)
        return self.processor.name + signs


def split_list(text: str) -> list[str]:
    """The words of a list of IDs, however a build system separated them."""
    return [word for word in re.split(r"[,;\s]+", text) if word]


def parse(text: str, origin: str) -> TargetId:
    """Parse one ID. `origin` says where the user wrote it, for errors."""
    name, *settings = text.lower().removesuffix(":").split(":")
    try:
        processor = _processor(name)
        return TargetId(processor, _features(processor, settings))
    except ValueError as cause:
        raise WaveccError(f"invalid target ID '{text}' in {origin}: {cause}") from None


def check_combination(origins: Mapping[TargetId, str]) -> None:
    """For one processor, a feature must be named in all of its IDs or in none.

    Otherwise two entries of a bundle fit the same device, and the runtime takes the first.
    """
    first_of: dict[Processor, TargetId] = {}
    for target in origins:
        first = first_of.setdefault(target.processor, target)
        differing = sorted(dict(first.features).keys() ^ dict(target.features).keys())
        if differing:
            working = {
                TargetId(each.processor) if each.processor == target.processor else each
                for each in origins
            }
            raise WaveccError(
                f"cannot combine '{first}' (from {origins[first]}) with '{target}' (from "
                f"{origins[target]}): {differing[0]} is named in one ID and not in the other",
                f"this list works: --offload-arch={','.join(map(str, in_bundle_order(working)))}",
            )


def in_bundle_order(targets: Iterable[TargetId]) -> tuple[TargetId, ...]:
    return tuple(sorted(targets, key=str))


def _processor(name: str) -> Processor:
    if name in BY_NAME:
        return BY_NAME[name]
    if name in WITHDRAWN:
        raise ValueError(f"{name} was withdrawn from LLVM; use {WITHDRAWN[name]}")
    if re.fullmatch(r"(sm|compute)_?\d+[a-z]?", name):
        raise ValueError(f"{name} is an NVIDIA target, and this is a HIP compile")
    if re.fullmatch(r"gfx\d{2,3}[0-9a-f]|gfx[\d-]+-generic", name):
        raise ValueError(f"this LLVM does not know the processor {name}")
    raise ValueError(f"unknown processor '{name}'{_suggestion(name, BY_NAME)}")


def _features(processor: Processor, settings: list[str]) -> tuple[tuple[str, bool], ...]:
    features: dict[str, bool] = {}
    for setting in settings:
        name = setting[:-1] if setting.endswith(("+", "-")) else setting
        if name not in FEATURES:
            raise ValueError(f"unknown feature '{name}'{_suggestion(name, FEATURES)}")
        if name == setting:
            raise ValueError(f"{name} lacks its + or -")
        if name not in processor.features:
            raise ValueError(f"{processor.name} has no {name}")
        if name in features:
            raise ValueError(f"{name} is given twice")
        features[name] = setting.endswith("+")
    return tuple(sorted(features.items()))


def _suggestion(word: str, known: Iterable[str]) -> str:
    import difflib  # too slow to import for every compile

    close = difflib.get_close_matches(word, list(known), n=1)
    return f"; did you mean {close[0]}?" if close else ""
