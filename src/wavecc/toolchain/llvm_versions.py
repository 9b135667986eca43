"""All that differs between the releases of LLVM."""

from typing import NamedTuple


class Version(NamedTuple):
    driver_flags: tuple[str, ...]  # with which clang lists the jobs that we recognise
    device_libs: tuple[str, ...]  # those that clang links, and that some sets lack
    declares_ocml: bool  # clang's headers have all that HIP's call, up to 7.2
    has_size_pipelines: bool  # or -Os is -O2 with an attribute on each function
    # Where a build with libstdc++ for x86-64 keeps TargetOptions::StackUsageOutput in a
    # TargetMachine, and the bytes from there on: see `TargetMachine.fuse_everywhere`.
    options_window: int | None


_DEVICE_LIBS = ("ocml.bc", "oclc_abi_version_600.bc")
TESTED = {
    22: Version(
        driver_flags=(),
        device_libs=(*_DEVICE_LIBS, "oclc_correctly_rounded_sqrt_on.bc"),
        declares_ocml=True,
        has_size_pipelines=True,
        options_window=1192,
    ),
    23: Version(
        driver_flags=("--no-offload-new-driver",),
        device_libs=_DEVICE_LIBS,
        declares_ocml=False,
        has_size_pipelines=False,
        options_window=1344,
    ),
}
OLDEST = min(TESTED)


def of(major: int) -> Version:
    """One that we never tested is taken to be like the newest, but its memory is left alone."""
    return TESTED.get(major) or TESTED[max(TESTED)]._replace(options_window=None)
