"""This module finds the folders in which the user has clang look for headers."""

import os
from collections.abc import Iterator, Mapping

from wavecc.own_warnings import FOREIGN_HEADERS, OwnWarning
from wavecc.request import Request
from wavecc.toolchain.sdk import Sdk, dotted, header_version

# They are in the order of the search. The others come after the SDK's own folder.
_FLAGS = (("-I",), ("-isystem", "-cxx-isystem"))
_OTHER_FLAGS = (("-iquote",), ("-idirafter", "-isystem-after"))
_VARIABLES = ("CPATH", "CPLUS_INCLUDE_PATH")


def of_flags(request: Request) -> list[str]:
    return [folder for flags in (*_FLAGS, *_OTHER_FLAGS) for folder in request.values_of(*flags)]


def foreign_headers(request: Request, sdk: Sdk, environ: Mapping[str, str]) -> Iterator[OwnWarning]:
    """Warns if the first HIP headers on the path are of another release than the SDK's runtime."""
    for folder, origin in _ahead_of_the_sdk(request, environ):
        if version := header_version(folder):
            if version[:2] != sdk.version[:2]:
                message = (
                    f"the headers of HIP {dotted(version[:2])} in {folder} (from {origin}) "
                    f"hide those of HIP {dotted(sdk.version[:2])} in {sdk.root}, whose "
                    "runtime is linked; name their SDK in ROCM_PATH, or leave that folder out"
                )
                yield OwnWarning(FOREIGN_HEADERS, message)
            return


def _ahead_of_the_sdk(request: Request, environ: Mapping[str, str]) -> Iterator[tuple[str, str]]:
    for flags, name in zip(_FLAGS, _VARIABLES, strict=True):
        yield from ((folder, "the command line") for folder in request.values_of(*flags))
        yield from ((folder, name) for folder in environ.get(name, "").split(os.pathsep) if folder)
