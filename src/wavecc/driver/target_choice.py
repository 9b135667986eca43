"""The targets of a command: from its flags, else a variable, else the GPUs, else the default."""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from wavecc.driver.own_warnings import DEFAULT_TARGET, NO_NATIVE_GPU, OwnWarning
from wavecc.errors import WaveccError
from wavecc.targets import processors, target_id
from wavecc.targets.target_id import TargetId


class TargetList(NamedTuple):
    text: str
    origin: str
    adds: bool = True


class Choice(NamedTuple):
    targets: tuple[TargetId, ...]
    warnings: tuple[OwnWarning, ...]


def from_variable(name: str | None, environ: Mapping[str, str]) -> list[TargetList]:
    return [TargetList(environ[name], name)] if name and environ.get(name, "").strip() else []


def choose(lists: Sequence[TargetList], local_gpus: Callable[[], list[str]]) -> Choice:
    if not any(each.adds for each in lists):
        found = local_gpus()
        lists = [*(TargetList(name, "this machine's GPUs") for name in found), *lists]
    chosen: dict[TargetId, str] = {}
    lacks_native = False
    for each in lists:
        words = target_id.split_list(each.text)
        if not words:
            raise WaveccError(f"the list of targets in {each.origin} is empty")
        for word in words:
            names = local_gpus() if word.lower() == "native" else [word]
            lacks_native |= each.adds and not names
            _apply(chosen, names, each)
    target_id.check_combination(chosen)
    return _complete(target_id.in_bundle_order(chosen), lacks_native, lists)


def _apply(chosen: dict[TargetId, str], names: list[str], source: TargetList) -> None:
    for name in names:
        if source.adds:
            chosen.setdefault(target_id.parse(name, source.origin), source.origin)
        elif name.lower() == "all":
            chosen.clear()
        else:
            chosen.pop(target_id.parse(name, source.origin), None)


def _complete(
    targets: tuple[TargetId, ...], lacks_native: bool, lists: Sequence[TargetList]
) -> Choice:
    no_gpu = "'native' names no target, as this machine has no AMD GPU"
    if targets:
        return Choice(targets, (OwnWarning(NO_NATIVE_GPU, no_gpu),) if lacks_native else ())
    if lacks_native:
        raise WaveccError(no_gpu, "name the targets, as in --offload-arch=gfx90a,gfx1100")
    dropped = any(each.adds for each in lists)
    cause = "every target was dropped" if dropped else "no target was given and no GPU was found"
    message = f"{cause}; building for {processors.DEFAULT.name} (choose with --offload-arch)"
    return Choice((TargetId(processors.DEFAULT),), (OwnWarning(DEFAULT_TARGET, message),))
