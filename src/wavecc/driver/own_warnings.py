"""Our own warnings. -Werror alone leaves them be, so a build that clang accepts still passes."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from wavecc.errors import WaveccError

DEFAULT_TARGET = "default-offload-arch"
NO_NATIVE_GPU = "no-native-gpu"
LARGE_DEVICE_CODE = "large-device-code"
UNREAD_VARIABLE = "unread-variable"

_STATES = {"-W": "on", "-Wno-": "off", "-Werror=": "error", "-Wno-error=": "on"}
# A flag: the warning that it names, and the state that it sets.
FLAGS = {
    prefix + name: (name, state)
    for name in (DEFAULT_TARGET, NO_NATIVE_GPU, LARGE_DEVICE_CODE, UNREAD_VARIABLE)
    for prefix, state in _STATES.items()
}


class OwnWarning(NamedTuple):
    name: str
    message: str


def judge(warnings: Iterable[OwnWarning], flags: list[str]) -> Iterator[str]:
    """The messages to show, given the command's flags."""
    states = dict(FLAGS[flag] for flag in flags if flag in FLAGS)
    for name, message in warnings:
        state = states.get(name, "off" if "-w" in flags else "on")
        if state == "error":
            raise WaveccError(f"{message} [-Werror,-W{name}]")
        if state == "on":
            yield f"{message} [-W{name}]"
