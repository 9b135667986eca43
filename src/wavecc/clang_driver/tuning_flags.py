"""This module words tuning as flags of clang's, for the jobs and commands that it runs alone."""

from collections.abc import Iterator

from wavecc.backend import codegen_options
from wavecc.clang_driver.clang_jobs import Argv
from wavecc.errors import Declined, WaveccError, Why
from wavecc.frontend import Cc1
from wavecc.own_warnings import UNUSED_OPTION, OwnWarning
from wavecc.passes import UNSTATED
from wavecc.request import Request, tuning_choice
from wavecc.request.options import Kind
from wavecc.request.tuning_choice import CLANGS_THRESHOLD
from wavecc.settings import TargetTuning, knobs, thresholds

_BASE = "-inline-threshold="


def for_job(job: Cc1, tuning: TargetTuning) -> Cc1:
    level = codegen_options.level_name(job.last("-O", "0"))
    flags = dict(tuning.flags)
    if tuning.varies_bounds:
        flags[knobs.BOUND] = UNSTATED
    added = thresholds.clang_flags(flags, level, job.values("-mllvm"), job.platform)
    return job.adding(*(word for flag in added for word in flag))


def _clang_flags(request: Request, tuning: TargetTuning) -> list[tuple[str, ...]]:
    optimisation = request.last(Kind.OPTIMISATION)
    flag = optimisation.flag if optimisation else request.mode.default_optimisation or "-O0"
    level = codegen_options.level_name(flag.removeprefix("-O"))
    given = request.values_of("-mllvm")
    return [*thresholds.clang_flags(tuning.flags, level, given, request.platform)]


def _for_links(request: Request) -> set[tuple[str, ...]]:
    """Returns the options that the new driver's link needs, for each target."""
    if not tuning_choice.only_ours(request):  # clang's own options do not reach its link
        return set()
    tunings = (request.tuning.by_target.get(str(x), TargetTuning()) for x in request.targets)
    flags = (_clang_flags(request, tuning) for tuning in tunings)
    return {tuple(flag[1] for flag in own if flag[0] == "-mllvm") for own in flags}


def for_new_drivers_link(request: Request) -> Iterator[str]:
    for options in _for_links(request):  # `check` has refused several
        for option in options:
            yield from ("-Xoffload-linker", f"-plugin-opt={option}")


def for_driver(request: Request) -> Iterator[str]:
    """Returns flags for as much as clang can honour. `check` says whether that is all."""
    # Only -mllvm reaches the device link. clang's own spelling must do what it does in clang.
    is_clangs = not tuning_choice.only_ours(request)
    attributes = {}
    for target, tuning in request.tuning.by_target.items():
        for name, *value in _clang_flags(request, tuning):
            if is_clangs and name == "-mllvm" and value[0].startswith(_BASE):
                yield from (f"-Xarch_{target}", f"{CLANGS_THRESHOLD}={value[0][len(_BASE) :]}")
            elif name == "-mllvm" or not value:
                yield from (f"-Xarch_{target}", "=".join((name, *value)))
            else:
                attributes[name] = value[0]
    for name, value_of_all in attributes.items():
        yield from ("-Xclang", name, "-Xclang", value_of_all)  # it means nothing to the host
    for path in request.tuning.files:
        yield from ("-Xclang", f"-fdepfile-entry={path}")


def check(request: Request, why: Declined, uses_new_driver: bool) -> tuple[OwnWarning, ...]:
    """Refuses a command that plain clang must run, unless it can honour all of the tuning."""
    if not request.generates_device_code:
        return ()
    by_target = request.tuning.by_target
    for tuning in by_target.values():
        if option := tuning.beyond_clang:
            raise refusal(option, why)
    if uses_new_driver and len(_for_links(request)) > 1:  # its links all get the same flags
        raise refusal("tuning that differs between targets", why)
    tunings = (by_target.get(str(target), TargetTuning()) for target in request.targets)
    if len({tuning.flags.get(knobs.UNROLL) for tuning in tunings}) > 1:
        raise refusal("an unroll threshold that differs between targets", why)
    lost = (warning for tuning in by_target.values() for warning in lost_bounds(tuning, why))
    return tuple(dict.fromkeys(lost))


def check_wrapped_link(request: Request, command: Argv) -> None:
    """The new driver links the relocatable code of its inputs even without `-fgpu-rdc`."""
    from wavecc.binary import relocatable
    from wavecc.clang_driver import link_inputs

    if any(map(relocatable.has_package, link_inputs.of(command))):
        for argument in (*tuning_choice.only_ours(request), *request.all(Kind.SIMULATE)):
            if argument.option.knob != knobs.BOUND:
                raise refusal(argument.spelling, Declined(Why.WRAPPED_LINK, "no -fgpu-rdc"))


def lost_bounds(tuning: TargetTuning, why: Declined) -> Iterator[OwnWarning]:
    if tuning.flags_need_our_bounds:
        flag = f"--gpu-{knobs.BOUND}={tuning.flags[knobs.BOUND]}"
        yield OwnWarning(UNUSED_OPTION, f"{flag} leaves every kernel alone, as {why.reason}")


def refusal(option: str, why: Declined) -> WaveccError:
    cure = "drop one of the two; -Xarch_<target> narrows an option to one target"
    if why.why is Why.WRAPPED_LINK:
        cure = "drop it, or link with -fgpu-rdc, the objects' --offload-arch and usual flags"
    return WaveccError(
        f"cannot honour {option}: it needs wavecc's own back end, but {why.reason}",
        why.detail if why.why is Why.NO_LIBLLVM else cure,
    )
