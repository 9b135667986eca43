"""Examining the remote cache: whether it can be read, and written if that is asked for."""

import contextlib
import importlib.util
import time
from collections.abc import Mapping
from typing import NamedTuple

from wavecc import remote
from wavecc.cache import places
from wavecc.checkup.installation import ERROR, WARNING, Problem
from wavecc.errors import Declined, WaveccError
from wavecc.remote import READING, WRITING, Setting
from wavecc.remote.courier import Courier
from wavecc.remote.health import Health
from wavecc.system.pool import Pool

_PROBE = "probe"
_CURES = {
    READING: f"check the server, the address and the credentials, or unset {remote.ADDRESS}",
    WRITING: f"let these credentials PUT there, make room, or set {remote.MODE}=read-only",
}


class Access(NamedTuple):
    url: str
    mode: str
    readable: bool
    writable: bool | None  # None if it was not tried
    seconds: float | None  # for one request, once connected


def examine(environ: Mapping[str, str]) -> tuple[Access | None, list[Problem]]:
    try:
        setting = remote.setting_of(environ)
        local = places.cache(environ) if setting else None
    except WaveccError as error:
        return None, [
            Problem(ERROR, error.message, error.notes[0] if error.notes else "correct it")
        ]
    if not setting:
        return None, []
    if not importlib.util.find_spec("obstore"):
        cure = "install wavecc with its extra 'remote', as in: pip install '.[remote]'"
        missing = Problem(WARNING, "the remote cache needs obstore, which is missing", cure)
        return Access(setting.url, setting.mode, False, None, None), [missing]
    Health(setting).forget()
    access, failures = _try(setting)
    Health(setting).forget()  # or the next build would not warn
    problems = [
        Problem(
            WARNING,
            f"{direction} the remote cache at {access.url} fails, as {cause}",
            _CURES[direction],
        )
        for direction, cause in failures.items()
    ]
    if isinstance(local, Declined):
        message = f"the remote cache is not used, as {local}"
        problems.append(Problem(WARNING, message, "turn the local cache on"))
    return access, problems


def _try(setting: Setting) -> tuple[Access, Mapping[str, str]]:
    """The probe always has one name, so that no number of checks can fill the store."""
    failures, writable = dict[str, str](), None
    if setting.may_write:
        with contextlib.closing(Courier(setting)) as courier:
            courier.put(_PROBE, _PROBE.encode())
            failures |= courier.finish().failures
        Health(setting).forget()
    with contextlib.closing(Courier(setting)) as courier, Pool(1) as pool:
        pool.complete(courier.get([_PROBE], pool, are_results=False))
        start = time.monotonic()
        (contents,) = pool.complete(courier.get([_PROBE], pool, are_results=False))
        seconds: float | None = time.monotonic() - start
        failures |= courier.finish().failures
    if READING in failures:
        failures, seconds = {READING: failures[READING]}, None
    elif setting.may_write and not contents:
        failures.setdefault(WRITING, "it does not give back what it was sent")
    if setting.may_write:
        writable = not failures
    return Access(setting.url, setting.mode, READING not in failures, writable, seconds), failures
