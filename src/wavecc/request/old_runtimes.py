"""Keeping a command's output to what the SDK's runtime can load."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from wavecc.own_warnings import OLD_RUNTIME, OwnWarning
from wavecc.targets import devices, processors, runtimes
from wavecc.targets.runtimes import Runtime
from wavecc.targets.target_id import TargetId


class Wish(NamedTuple):
    """What a command asks for that some runtime cannot load."""

    targets: tuple[TargetId, ...]
    code_object_version: str  # empty unless a flag names one
    compresses: bool
    links: bool

    @property
    def suits_every_runtime(self) -> bool:
        is_portable = any(target.processor.is_portable for target in self.targets)
        return not (is_portable or self.code_object_version or self.compresses)


def early_flags(runtime: Runtime) -> Iterator[str]:
    if runtime.newest_code_object < runtimes.NEWEST_CODE_OBJECT:
        yield f"-mcode-object-version={runtime.newest_code_object}"


def late_flags(runtime: Runtime) -> Iterator[str]:
    """These outrank the user's, as a larger program is better than one that does not load."""
    if not runtime.reads_compression:
        yield "--no-offload-compress"


def stand_ins(wish: Wish, runtime: Runtime) -> dict[TargetId, list[TargetId]]:
    """What is built for each generic target, if the default code object cannot name one."""
    if wish.code_object_version:
        return {}
    if runtime.newest_code_object >= processors.GENERIC_CODE_OBJECT_VERSION:
        return {}
    generics = (target for target in wish.targets if target.processor.is_generic)
    return {generic: _members(generic, wish.targets) for generic in generics}


def _members(generic: TargetId, targets: Sequence[TargetId]) -> list[TargetId]:
    """The IDs for the devices that it would serve, as they have no code of their own."""
    members = set()
    for name in generic.processor.members:
        member = generic._replace(processor=processors.BY_NAME[name])
        own = [target for target in targets if target.processor == member.processor]
        # All IDs of one processor must name the same features.
        named = dict(own[0].features if own else generic.features)
        for mode in devices.modes(member):
            features = tuple(feature for feature in mode.features if feature[0] in named)
            members.add(mode._replace(features=features))
    return sorted(members - set(targets), key=str)


def warnings(wish: Wish, runtime: Runtime) -> Iterator[OwnWarning]:
    losses, replaced = [], stand_ins(wish, runtime)
    if wish.compresses and not runtime.reads_compression:
        losses.append("reads no compressed bundle, so --offload-compress is ignored")
    if wish.code_object_version == str(runtime.newest_code_object + 1):
        losses.append(f"cannot load code objects of version {wish.code_object_version}")
    for target in wish.targets:
        if target in replaced:
            members = ",".join(target.processor.members)
            losses.append(f"cannot load {target}, so its members are built instead: {members}")
        elif wish.links and not runtime.looks_for(target.processor):
            losses.append(f"does not look for {target}, so that code needs a newer one")
    for loss in losses:
        yield OwnWarning(OLD_RUNTIME, f"{runtime} in the SDK {loss}")
