"""The folders in which the user has clang look for headers."""

import os
import re
from collections.abc import Iterator, Mapping

from wavecc import own_warnings
from wavecc.own_warnings import OwnWarning
from wavecc.request import Request
from wavecc.toolchain import sdk
from wavecc.toolchain.sdk import Sdk

# In the order of the search. The last come after the SDK's own folder.
_FLAGS = ("-I|--include-directory(?!-after)=?", "-isystem(?!-after)|-cxx-isystem")
_OTHER_FLAGS = ("-iquote", "-idirafter|-isystem-after|--include-directory-after=?")
_VARIABLES = ("CPATH", "CPLUS_INCLUDE_PATH")


def of_flags(request: Request) -> list[str]:
    return [each for flags in (*_FLAGS, *_OTHER_FLAGS) for each in _values(request, flags)]


def foreign_headers(
    request: Request, found: Sdk, environ: Mapping[str, str]
) -> Iterator[OwnWarning]:
    """If the first HIP headers on the path are of another release than the SDK's runtime."""
    for folder, origin in _ahead_of_the_sdk(request, environ):
        if version := sdk.header_version(folder):
            if version[:2] != found.version[:2]:
                message = (
                    f"the headers of HIP {sdk.dotted(version[:2])} in {folder} (from {origin}) "
                    f"hide those of HIP {sdk.dotted(found.version[:2])} in {found.root}, whose "
                    "runtime is linked; name their SDK in ROCM_PATH, or leave that folder out"
                )
                yield OwnWarning(own_warnings.FOREIGN_HEADERS, message)
            return


def _ahead_of_the_sdk(request: Request, environ: Mapping[str, str]) -> Iterator[tuple[str, str]]:
    for flags, name in zip(_FLAGS, _VARIABLES, strict=True):
        yield from ((each, "the command line") for each in _values(request, flags))
        yield from ((each, name) for each in environ.get(name, "").split(os.pathsep) if each)


def _values(request: Request, flags: str) -> Iterator[str]:
    for each in request.arguments:
        if each.words[0].startswith(("-I", "-i", "--inc", "-cxx")):
            named = re.fullmatch(f"(?s)(?:{flags})(.+)", "".join(each.words))
            yield from [named[1]] if named else ()
