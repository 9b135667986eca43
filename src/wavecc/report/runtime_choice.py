"""Which HIP runtime would load the files that are inspected."""

from collections.abc import Mapping, Sequence

from wavecc.binary.libraries import Need
from wavecc.errors import WaveccError
from wavecc.toolchain import discovery, folders, sdk
from wavecc.toolchain.sdk import Runtime, Sdk


def in_use(needs: Sequence[Need], has_program: bool, environ: Mapping[str, str]) -> Runtime | None:
    """Returns the oldest runtime that may get the code, or None if there is no telling."""
    linked = [need for need in needs if need.name.startswith("libamdhip64.so") and need.path]
    installed = _installed_sdk(environ)
    if not linked:
        return installed.hip_runtime if installed else None
    candidates = [sdk.runtime_of(need.path) for need in linked if need.path]
    # A library gets the runtime that its program has loaded already, whatever its run path says.
    if installed and installed.origin in sdk.ROOT_SETTINGS and not has_program:
        soname = f"libamdhip64.so.{installed.hip_runtime.release[0]}"
        if any(need.name == soname for need in linked):
            candidates.append(installed.hip_runtime)
    return min(filter(None, candidates), default=None)


def _installed_sdk(environ: Mapping[str, str]) -> Sdk | None:
    """The SDK of `wavetool setup` is for building, and says nothing of where code will run."""
    try:
        installed = discovery.sdk_of(environ)
    except WaveccError:
        return None  # reading binaries needs no toolchain
    if installed and installed.root == folders.home(environ).sdk:
        return None
    return installed
