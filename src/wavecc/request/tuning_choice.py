"""This module gives each target its tuning, from the options that apply to it."""

import re
from collections.abc import Iterator, Mapping, Sequence

from wavecc.errors import WaveccError, suggestion
from wavecc.own_warnings import UNUSED_OPTION, OwnWarning
from wavecc.request import Request, TuningChoice
from wavecc.request.options import TUNING_KINDS, Arg, Kind
from wavecc.settings import KernelEntry, TargetTuning, knobs
from wavecc.settings.knobs import Setting, Tuning
from wavecc.targets import Platform, target_id
from wavecc.targets.target_id import TargetId

CLANGS_THRESHOLD = "-fgpu-inline-threshold"

_EVERY_TARGET = ("", "device")  # these can follow -Xarch_, and so can an architecture
_ONLY_CLANGS = re.compile(r"-[1-9][0-9]{0,7}|0[xX][0-9a-fA-F]{1,7}")  # it takes these, so we must
_NO_TARGET = re.compile(r"host|x86_64|aarch64|amdgcn|nvptx.*|sm_.*|spirv.*")


def with_tuning(request: Request) -> Request:
    if request.leaves_targets_to_clang and (ours := only_ours(request)):
        message = f"'{' '.join(ours[0].words)}' needs the targets to be named"
        raise WaveccError(message, "name each, as in --offload-arch=sm_80,sm_90")
    flags, paths, warnings = _options_by_target(request)
    files = {path: _read(path) for path in dict.fromkeys(paths.values())}
    platform, by_target = request.platform, {}
    for target in request.targets:
        in_file = files[paths[target]] if target in paths else ()
        matching = [entry for entry in in_file if entry.is_for(target)]
        warnings += (new for new in _passed_over(matching, platform) if new not in warnings)
        entries = (
            entry._replace(tuning=knobs.applicable(entry.tuning, platform)) for entry in matching
        )
        tuning = TargetTuning(flags[target], tuple(entries), request.simulates, platform)
        if tuning.is_set:
            by_target[str(target)] = tuning
    warnings += dict.fromkeys(warning for values in flags.values() for warning in _moot(values))
    in_use = {entry.place for tuning in by_target.values() for entry in tuning.entries}
    idle = (entry for entries in files.values() for entry in entries if entry.place not in in_use)
    choice = TuningChoice(by_target, tuple(files), tuple(idle))
    return request._replace(tuning=choice).with_warnings(warnings)


def only_ours(request: Request) -> list[Arg]:
    """Returns the tuning options that clang would not understand."""
    return [argument for argument in request.all(*TUNING_KINDS) if not is_clangs_own(argument)]


def is_clangs_own(argument: Arg) -> bool:
    is_bound = argument.option.knob == knobs.BOUND and argument.value.isdigit()
    return argument.spelling == CLANGS_THRESHOLD or is_bound


def _options_by_target(
    request: Request,
) -> tuple[dict[TargetId, dict[str, Setting]], dict[TargetId, str], list[OwnWarning]]:
    """Returns what flags set, the settings files, and warnings of options that reach no target."""
    flags: dict[TargetId, dict[str, Setting]] = {target: {} for target in request.targets}
    paths: dict[TargetId, str] = {}
    platform, warnings = request.platform, []
    for argument in request.all(*TUNING_KINDS):
        values = dict(_values(argument))
        chosen = _narrowed(argument, request.targets, platform)
        if chosen and (faults := _faults(values, platform)):
            raise WaveccError(f"{argument.spelling} {argument.origin}: {faults[0]}")
        for target in chosen:
            flags[target] |= knobs.applicable(values, platform)
        if argument.kind is Kind.SETTINGS_FILE:
            paths |= dict.fromkeys(chosen, argument.value)
        if request.targets and not chosen:
            message = f"'{' '.join(argument.words)}' applies to none of the GPU targets"
            warnings.append(OwnWarning(UNUSED_OPTION, message))
    return flags, paths, warnings


def _faults(tuning: Tuning, platform: Platform) -> list[str]:
    """Returns a message for each setting that asks for something that the platform lacks."""
    return [
        f"{name} is a setting for AMD's GPUs, and not for {platform.name}"
        for name, value in tuning.items()
        if value != knobs.LLVM and name not in knobs.applicable(tuning, platform)
    ]


def _passed_over(entries: Sequence[KernelEntry], platform: Platform) -> Iterator[OwnWarning]:
    """These are no errors, as one file may serve the builds for both vendors."""
    for entry in entries:
        for fault in _faults(entry.tuning, platform):
            cure = 'it is ignored, and target = "gfx*" would say so'
            yield OwnWarning(UNUSED_OPTION, f"{entry.place}: {fault}; {cure}")


def _moot(flags: Mapping[str, Setting]) -> Iterator[OwnWarning]:
    if knobs.effective(flags).get(knobs.INLINE) == knobs.UNLIMITED:
        for name in knobs.POLICY:
            if name in flags:
                message = f"{name} has no effect, as the profile 'all' has no threshold to adjust"
                yield OwnWarning(UNUSED_OPTION, message)


def _read(path: str) -> tuple[KernelEntry, ...]:
    from wavecc.settings import settings_file  # few compiles need a TOML parser

    return settings_file.read(path)


def _narrowed(argument: Arg, targets: Sequence[TargetId], platform: Platform) -> Sequence[TargetId]:
    scope = argument.scope.lower()
    if scope in (*_EVERY_TARGET, platform.architecture):
        return targets
    if target_id.of_nvidia(scope):
        return [target for target in targets if str(target) == scope]
    if _NO_TARGET.fullmatch(scope):
        return ()
    learned = {target.processor.name: target.processor for target in targets}
    named = target_id.parse_name(argument.scope, f"-Xarch_ {argument.origin}", learned.get)
    return [target for target in targets if named.covers(target)]


def _values(argument: Arg) -> Iterator[tuple[str, Setting]]:
    try:
        if argument.kind is Kind.SETTINGS_FILE:
            if not argument.value:
                raise WaveccError("no file is named")
        elif argument.spelling == CLANGS_THRESHOLD and _ONLY_CLANGS.fullmatch(argument.value):
            yield knobs.INLINE, int(argument.value, 0)
        elif name := argument.option.knob:
            yield name, knobs.BY_NAME[name].parse(argument.value)
        else:  # --gpu-threshold
            yield from map(_threshold, argument.value.split(","))
    except WaveccError as error:
        raise WaveccError(f"{argument.spelling} {argument.origin}: {error.message}") from None


def _threshold(text: str) -> tuple[str, Setting]:
    kind, equals, value = text.partition("=")
    if not equals:
        raise WaveccError(f"'{text}' is not of the form KIND=N, such as inline=100")
    knob = knobs.THRESHOLDS.get(knobs.key(kind))
    if knob is None:
        hint = suggestion(knobs.key(kind), knobs.THRESHOLDS)
        raise WaveccError(f"unknown kind '{kind}'; {hint}")
    return knob.name, knob.parse(value)
