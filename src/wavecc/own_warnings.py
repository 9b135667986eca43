"""Our own warnings. -Werror alone leaves them be, so a build that clang accepts still passes."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from wavecc.errors import Notice, WaveccError

DEFAULT_TARGET = "default-offload-arch"
NO_NATIVE_GPU = "no-native-gpu"
LARGE_DEVICE_CODE = "large-device-code"
UNREAD_VARIABLE = "unread-variable"
UNUSED_OPTION = "unused-gpu-option"
TOOLCHAIN_FALLBACK = "toolchain-fallback"
FOREIGN_HEADERS = "foreign-headers"
OLD_RUNTIME = "old-runtime"
LAUNCH_BOUNDS = "launch-bounds"
DROPPED_WAVES = "dropped-waves"
INLINE_GROWTH = "inline-growth"
WAVE_MASK = "wave-mask"  # only -Wall turns it on

_OF_COMMANDS = (DEFAULT_TARGET, NO_NATIVE_GPU, LARGE_DEVICE_CODE, UNREAD_VARIABLE, UNUSED_OPTION)
_OF_TOOLCHAINS = (TOOLCHAIN_FALLBACK, FOREIGN_HEADERS, OLD_RUNTIME)
_OF_KERNELS = (LAUNCH_BOUNDS, DROPPED_WAVES, INLINE_GROWTH, WAVE_MASK)
_ALL = {"-Wall", "-Wmost", "-Weverything"}
_STATES = {"-W": "on", "-Wno-": "off", "-Werror=": "error", "-Wno-error=": "no error"}
# A flag: the warning that it names, and the state that it sets.
FLAGS = {
    prefix + name: (name, state)
    for name in (*_OF_COMMANDS, *_OF_TOOLCHAINS, *_OF_KERNELS)
    for prefix, state in _STATES.items()
}


class OwnWarning(NamedTuple):
    name: str
    message: str
    place: str = ""


def severity(name: str, flags: Sequence[str]) -> str | None:
    """Returns the level that a command's flags give a warning, or None if they hide it."""
    groups = [flag for flag in flags if flag.replace("-Wno-", "-W") in _ALL]
    is_on, is_error = name != WAVE_MASK or not _ALL.isdisjoint(groups[-1:]), False
    for state in (FLAGS[flag][1] for flag in flags if flag in FLAGS and FLAGS[flag][0] == name):
        is_on = is_on if state == "no error" else state != "off"
        is_error = state == "error" or (is_error and state != "no error")
    if not is_on or "-w" in flags:
        return None
    return "error" if is_error else "warning"


def notice(warning: OwnWarning, flags: Sequence[str]) -> Notice | None:
    level = severity(warning.name, flags)
    option = f"-Werror,-W{warning.name}" if level == "error" else f"-W{warning.name}"
    return Notice(level, f"{warning.message} [{option}]", warning.place) if level else None


def judge(warnings: Iterable[OwnWarning], flags: Sequence[str]) -> Iterator[str]:
    """Yields the messages to show. An error among them is raised."""
    for shown in filter(None, (notice(warning, flags) for warning in warnings)):
        if shown.severity == "error":
            raise WaveccError(shown.message)
        yield shown.message
