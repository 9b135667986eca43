"""A command's targets come from its flags, else a variable, else the GPUs, else the default."""

import os
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from wavecc.errors import WaveccError
from wavecc.own_warnings import DEFAULT_TARGET, NO_NATIVE_GPU, OwnWarning
from wavecc.request.options import Arg, Kind
from wavecc.system import files
from wavecc.targets import processors, target_id
from wavecc.targets.target_id import InvalidTarget, Learn, TargetId

_LOCAL = "this machine's GPUs"
_NO_GPU = "'native' names no target, as this machine has no AMD GPU"
CPU = "gfx000"  # as rocm_agent_enumerator lists it. hipcc passes over that
_LIST_VARIABLE = "ROCM_TARGET_LST"


class TargetList(NamedTuple):
    text: str
    origin: str
    adds: bool = True
    has_products: bool = False


def from_flag(flag: Arg) -> TargetList:
    adds, has_products = flag.kind is not Kind.NO_TARGET, flag.kind is Kind.PRODUCT
    return TargetList(flag.value, f"{flag.spelling} {flag.origin}", adds, has_products)


def from_variable(name: str | None, environ: Mapping[str, str]) -> list[TargetList]:
    if not name:
        return []
    # It is often set from rocm_agent_enumerator, which hipcc asks next.
    words = [word for word in target_id.split_list(environ.get(name, "")) if word != CPU]
    if not words:
        name, words = _LIST_VARIABLE, listed_in_file(environ)
    return [TargetList(",".join(words), name)] if words else []


def listed_in_file(environ: Mapping[str, str]) -> list[str]:
    """Returns the targets that stand in for the machine's own, as in a container."""
    if not (path := environ.get(_LIST_VARIABLE)) or not os.path.isfile(path):
        return []
    words = files.read(path).decode("utf-8-sig", "replace").split()
    return [word for word in words if word.startswith("gfx") and word != CPU]


def choose(
    lists: Sequence[TargetList], learn: Learn, code_object_version: str
) -> tuple[tuple[TargetId, ...], list[OwnWarning]]:
    if not any(named.adds for named in lists):
        lists = [*(TargetList(name, _LOCAL) for name in _local_processors()), *lists]
    chosen: dict[TargetId, str] = {}
    faults: list[InvalidTarget] = []
    lacks_native = False
    for named in lists:
        split = target_id.split_names if named.has_products else target_id.split_list
        if not (words := split(named.text)):
            raise WaveccError(f"the list of targets in {named.origin} is empty")
        for word in (word for word in words if word != CPU):
            names = _local_processors() if word.lower() == "native" else [word]
            lacks_native |= named.adds and not names
            for name in names:
                source = named if name == word else named._replace(origin=_LOCAL)
                _apply(chosen, name, source, learn, faults)
    _check_list(chosen, faults)
    _check_generic(chosen, code_object_version)
    if chosen:
        warnings = [OwnWarning(NO_NATIVE_GPU, _NO_GPU)] if lacks_native else []
        return target_id.in_bundle_order(chosen), warnings
    if lacks_native:
        raise WaveccError(_NO_GPU, "name the targets, as in --offload-arch=gfx90a,gfx1100")
    is_dropped = any(named.adds and named.text != CPU for named in lists)
    cause = "every target was dropped" if is_dropped else "no target was given and no GPU was found"
    message = f"{cause}; building for {processors.DEFAULT.name} (choose with --offload-arch)"
    return (TargetId(processors.DEFAULT),), [OwnWarning(DEFAULT_TARGET, message)]


def of_nvidia(lists: Sequence[TargetList]) -> tuple[TargetId, ...]:
    """There are none if only clang can tell, as for `native`."""
    chosen: set[TargetId] = set()
    words = [(named, word) for named in lists for word in target_id.split_list(named.text)]
    for named, word in words:
        if target := target_id.of_nvidia(word):
            chosen = chosen | {target} if named.adds else chosen - {target}
        elif word == "all" and not named.adds:
            chosen.clear()
        elif not named.adds and word != "native":
            continue
        elif named.has_products or word.lower().startswith("gfx"):
            raise WaveccError(
                f"'{word}' in {named.origin} is no target for CUDA, which takes names like sm_90",
                "for AMD's GPUs, compile it as HIP, with wavecc or -x hip",
            )
        else:
            return ()
    return target_id.in_bundle_order(chosen)


def _local_processors() -> list[str]:
    from wavecc.targets import local_gpus  # most commands name their targets

    return local_gpus.processor_names()


def _apply(
    chosen: dict[TargetId, str],
    name: str,
    source: TargetList,
    learn: Learn,
    faults: list[InvalidTarget],
) -> None:
    """A faulty name stands for what was probably meant, so that the error can offer a list."""
    if not source.adds and name.lower() == "all":
        chosen.clear()
        return
    parse = target_id.parse_name if source.has_products else target_id.parse
    try:
        target: TargetId | None = parse(name, source.origin, learn)
    except InvalidTarget as error:
        faults.append(error)
        target = error.meant
    if target and source.adds:
        chosen.setdefault(target, source.origin)
    elif target:
        chosen.pop(target, None)


def _check_list(chosen: Mapping[TargetId, str], faults: Sequence[InvalidTarget]) -> None:
    first = faults[0].message if faults else target_id.conflict(chosen)
    if not first:
        return
    hint = "'wavetool targets' lists the processors"
    # People paste the list, so it must leave out no GPU that they asked for.
    if chosen and all(fault.meant for fault in faults):
        hint = f"this list works: --offload-arch={target_id.working_list(chosen)}"
    raise WaveccError(first, *(f"also, {fault.message}" for fault in faults[1:]), hint)


def _check_generic(chosen: Mapping[TargetId, str], version: str) -> None:
    needed = processors.GENERIC_CODE_OBJECT_VERSION
    for target, origin in chosen.items():
        if target.processor.is_generic and version in map(str, range(needed)):
            members = ",".join(target.processor.usual_members)
            raise WaveccError(
                f"the generic target '{target}' (from {origin}) needs code object version "
                f"{needed}, and -mcode-object-version={version} was given",
                f"drop that flag, or name the processors: --offload-arch={members}",
            )
