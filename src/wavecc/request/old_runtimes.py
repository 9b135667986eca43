"""This module keeps a command's output to what the SDK's runtime can load.

`version` is the version of code objects that a flag names, or else empty.
"""

from collections.abc import Iterator, Sequence

from wavecc.own_warnings import OLD_RUNTIME, OwnWarning
from wavecc.request import Request
from wavecc.request.options import NARROWING, Arg, Kind
from wavecc.targets import devices, processors, target_id
from wavecc.targets.target_id import TargetId
from wavecc.toolchain.sdk import Runtime


def with_stand_ins(request: Request, version: str, runtime: Runtime) -> Request:
    """Returns the request with the members of each generic target that the runtime cannot load."""
    typed_targets = request.targets
    for generic in _unloadable(request, version, runtime):
        members = _members(generic, typed_targets)
        arguments: list[Arg] = []
        for argument in request.arguments:
            if argument.words[0] == f"{NARROWING}{generic}":
                arguments += (argument.narrowed_to(str(member)) for member in members)
            else:
                arguments.append(argument)
        targets = target_id.in_bundle_order({*request.targets, *members} - {generic})
        request = request._replace(arguments=tuple(arguments), targets=targets)
    return request


def warnings(request: Request, version: str, runtime: Runtime) -> Iterator[OwnWarning]:
    losses, replaced = [], _unloadable(request, version, runtime)
    if request.turns_on(Kind.COMPRESSION) and not runtime.reads_compression:
        losses.append("reads no compressed bundle, so --offload-compress is ignored")
    if version == str(runtime.newest_code_object + 1):
        losses.append(f"cannot load code objects of version {version}")
    for target in request.targets:
        if target in replaced:
            members = ",".join(target.processor.usual_members)
            losses.append(f"cannot load {target}, so its members are built instead: {members}")
        elif request.links_hip and not runtime.looks_for(target.processor):
            losses.append(f"does not look for {target}, so that code needs a newer one")
    for loss in losses:
        yield OwnWarning(OLD_RUNTIME, f"{runtime} in the SDK {loss}")


def _unloadable(request: Request, version: str, runtime: Runtime) -> list[TargetId]:
    """Returns the generic targets, if the runtime's own version of code objects cannot name one."""
    if version or runtime.newest_code_object >= processors.GENERIC_CODE_OBJECT_VERSION:
        return []
    return [target for target in request.targets if target.processor.is_generic]


def _members(generic: TargetId, targets: Sequence[TargetId]) -> list[TargetId]:
    """Returns IDs for the devices that `generic` would serve, as they have no code of their own."""
    members = set()
    for name in generic.processor.usual_members:
        member = generic._replace(processor=processors.BY_NAME[name])
        own = [target for target in targets if target.processor == member.processor]
        # All IDs of one processor must name the same features.
        named = dict(own[0].features if own else generic.features)
        for mode in devices.modes(member):
            features = tuple(feature for feature in mode.features if feature[0] in named)
            members.add(mode._replace(features=features))
    return sorted(members - set(targets), key=str)
