"""Pipelines as text, such as `launch-bounds{max=256},inline{threshold=400},default<O3>`."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from wavecc.backend.pass_table import KEEP, MATCH, OFFERED, PASSES
from wavecc.errors import WaveccError
from wavecc.passes import launches
from wavecc.settings import knobs
from wavecc.settings.knobs import Tuning
from wavecc.spelling import suggestion

_KEEP = knobs.Knob(KEEP, "", numbers=range(0), words=("matched", "rest"))


class NamedPass(NamedTuple):
    name: str  # or, if it is not among OFFERED, the text of one of LLVM's
    tuning: Tuning


def parse(text: str) -> list[NamedPass]:
    return [_named_pass(item.strip()) for item in _items(text)]


def _items(text: str) -> Iterator[str]:
    depth = start = 0
    for position, character in enumerate(text):
        depth += (character in "{(<") - (character in "})>")
        if character == "," and depth == 0:
            yield text[start:position]
            start = position + 1
    if depth:
        raise WaveccError(f"the brackets of the pipeline '{text}' do not pair up")
    yield text[start:]


def _named_pass(text: str) -> NamedPass:
    name, brace, rest = text.partition("{")
    if not name:
        raise WaveccError("the pipeline has an empty step")
    if name not in OFFERED:
        if brace or f"{name}s" in OFFERED or name.startswith("lds"):
            raise WaveccError(f"unknown pass '{name}'; {suggestion(name, OFFERED)}")
        return NamedPass(text, {})
    pairs = filter(None, map(str.strip, re.split(r";|,(?=\s*[a-z])", rest.removesuffix("}"))))
    options = {key.strip(): value for key, _, value in (pair.partition("=") for pair in pairs)}
    if (required := PASSES[name].required) and required not in options:
        raise WaveccError(f"the pass {name} needs an option: {name}{{{required}=...}}")
    return NamedPass(name, dict(_option(name, key, value) for key, value in options.items()))


def _option(pass_name: str, key: str, text: str) -> tuple[str, knobs.Setting]:
    if key not in (known := OFFERED[pass_name]):
        hint = suggestion(key, known) if known else "it takes none"
        raise WaveccError(f"the pass {pass_name} has no option '{key}'; {hint}")
    name = known[key]
    value = text if name == MATCH else knobs.BY_NAME.get(name, _KEEP).parse(text)
    if name == knobs.BOUND and value == knobs.AUTO:
        raise WaveccError(f"'auto' needs the host's code; run the pass {launches.NAME} on that")
    return name, value
