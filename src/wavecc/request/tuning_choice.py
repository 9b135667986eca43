"""Each target's tuning, from the options that apply to it."""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from wavecc.errors import WaveccError
from wavecc.own_warnings import UNUSED_OPTION, OwnWarning
from wavecc.request.options import Argument, Kind
from wavecc.settings import knobs
from wavecc.settings.entries import Entry, TargetTuning
from wavecc.settings.knobs import Setting, Tuning
from wavecc.spelling import suggestion
from wavecc.targets import target_id
from wavecc.targets.platforms import Platform
from wavecc.targets.target_id import TargetId

CLANGS_THRESHOLD = "-fgpu-inline-threshold"

_EVERY_TARGET = ("", "device")  # these can follow -Xarch_, and so can an architecture
_ONLY_CLANGS = re.compile(r"-[1-9][0-9]{0,7}|0[xX][0-9a-fA-F]{1,7}")  # it takes these, so we must
_NO_TARGET = re.compile(r"host|x86_64|aarch64|amdgcn|nvptx.*|sm_.*|spirv.*")


class Choice(NamedTuple):
    by_target: Mapping[str, TargetTuning] = {}  # of the targets that have any
    files: tuple[str, ...] = ()
    idle: tuple[Entry, ...] = ()  # entries for none of the targets


def choose(
    arguments: Sequence[Argument], targets: Sequence[TargetId], platform: Platform, simulates: bool
) -> tuple[Choice, list[OwnWarning]]:
    flags: dict[TargetId, dict[str, Setting]] = {each: {} for each in targets}
    files: dict[TargetId, str] = {}
    warnings = []
    for argument in arguments:
        values = dict(_values(argument))
        chosen = _narrowed(argument, targets, platform)
        for name in _amds_alone(values, platform) if chosen else ():
            raise WaveccError(f"{argument.spelling} {argument.origin}: {_not_for(name, platform)}")
        values = knobs.applicable(values, platform)
        for target in chosen:
            flags[target] |= values
        if argument.kind is Kind.SETTINGS_FILE:
            files |= dict.fromkeys(chosen, argument.value)
        if targets and not chosen:
            message = f"'{' '.join(argument.words)}' applies to none of the GPU targets"
            warnings.append(OwnWarning(UNUSED_OPTION, message))
    read = {path: _read(path) for path in dict.fromkeys(files.values())}
    by_target = {}
    for target in targets:
        entries = read[files[target]] if target in files else ()
        entries = tuple(each for each in entries if each.is_for(target))
        warnings += (x for x in _passed_over(entries, platform) if x not in warnings)
        entries = tuple(x._replace(tuning=knobs.applicable(x.tuning, platform)) for x in entries)
        tuning = TargetTuning(flags[target], entries, simulates, platform)
        if tuning.is_set:
            by_target[str(target)] = tuning
    warnings += dict.fromkeys(each for flag in flags.values() for each in _moot(flag))
    in_use = {entry.place for each in by_target.values() for entry in each.entries}
    idle = (entry for entries in read.values() for entry in entries if entry.place not in in_use)
    return Choice(by_target, tuple(read), tuple(idle)), warnings


def is_clangs_own(argument: Argument) -> bool:
    name = argument.spelling
    is_bound = argument.option.knob == knobs.BOUND and argument.value.isdigit()
    return name == CLANGS_THRESHOLD or is_bound


def _amds_alone(tuning: Tuning, platform: Platform) -> list[str]:
    asked = (name for name, value in tuning.items() if value != knobs.LLVM)
    return [each for each in asked if each not in knobs.applicable(tuning, platform)]


def _not_for(name: str, platform: Platform) -> str:
    return f"{name} is a setting for AMD's GPUs, and not for {platform.name}"


def _passed_over(entries: Sequence[Entry], platform: Platform) -> Iterator[OwnWarning]:
    """One file may serve the builds for both vendors."""
    for entry in entries:
        for name in _amds_alone(entry.tuning, platform):
            cure = 'it is ignored, and target = "gfx*" would say so'
            yield OwnWarning(UNUSED_OPTION, f"{entry.place}: {_not_for(name, platform)}; {cure}")


def _moot(flags: Mapping[str, Setting]) -> Iterator[OwnWarning]:
    if knobs.effective(flags).get(knobs.INLINE) == knobs.UNLIMITED:
        for name in filter(flags.__contains__, knobs.POLICY):
            message = f"{name} has no effect, as the profile 'all' has no threshold to adjust"
            yield OwnWarning(UNUSED_OPTION, message)


def _read(path: str) -> tuple[Entry, ...]:
    from wavecc.settings import settings_file  # few compiles need a TOML parser

    return settings_file.read(path)


def _narrowed(
    argument: Argument, targets: Sequence[TargetId], platform: Platform
) -> Sequence[TargetId]:
    scope = argument.scope.lower()
    if scope in (*_EVERY_TARGET, platform.architecture):
        return targets
    if exact := [each for each in targets if str(each) == scope and target_id.of_nvidia(scope)]:
        return exact
    if _NO_TARGET.fullmatch(scope):
        return ()
    learned = {each.processor.name: each.processor for each in targets}
    named = target_id.parse_name(argument.scope, f"-Xarch_ {argument.origin}", learned.get)
    return [each for each in targets if named.covers(each)]


def _values(argument: Argument) -> Iterator[tuple[str, Setting]]:
    try:
        if argument.kind is Kind.SETTINGS_FILE:
            if not argument.value:
                raise WaveccError("no file is named")
        elif argument.spelling == CLANGS_THRESHOLD and _ONLY_CLANGS.fullmatch(argument.value):
            yield knobs.INLINE, int(argument.value, 0)
        elif name := argument.option.knob:
            yield name, knobs.BY_NAME[name].parse(argument.value)
        else:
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
