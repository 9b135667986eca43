"""The simulator's runtime library, which ships as source and is compiled once."""

import hashlib
import os
from typing import NamedTuple

from wavecc.toolchain.sdk import Sdk

FOLDER = os.path.join(os.path.dirname(__file__), "runtime")
FLAGS = ("-std=c++17", "-O2", "-fPIC", "-fno-exceptions", "-D__HIP_PLATFORM_AMD__")
# A library that is loaded later must use the program's runtime, and not its own copy.
_EXPORTED = ("hip*", "__hip*", "wavesim_*", "wavecc_link_*")
LINK_FLAGS = ("-pthread", "-lm", *(f"-Wl,--export-dynamic-symbol={each}" for each in _EXPORTED))
_KEY_DIGITS = 40  # the cache knows its entries by the length of their names


class Library(NamedTuple):
    argv: tuple[str, ...]  # compiles it
    output: str
    key: str  # of all that the output depends on


def of(clang: str, sdk: Sdk, output: str) -> Library:
    compiler = (clang, "--driver-mode=g++", "--target=x86_64-linux-gnu", *FLAGS)
    argv = (*compiler, "-w", "-I", sdk.include, "-c", os.path.join(FOLDER, "library.cpp"))
    found = os.stat(clang)
    digest = hashlib.sha256(repr((argv, sdk.version, found.st_size, found.st_mtime_ns)).encode())
    for name in sorted(os.listdir(FOLDER)):
        with open(os.path.join(FOLDER, name), "rb") as file:
            digest.update(file.read())
    return Library((*argv, "-o", output), output, digest.hexdigest()[:_KEY_DIGITS])
