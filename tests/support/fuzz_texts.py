"""Fuzz the readers of text and of entries: `fuzz_texts.py FOLDER [libFuzzer flags]`.

An input's first byte chooses its reader. Any exception but a `WaveccError` is a fault of ours.
"""

import contextlib
import json
import os
import sys
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["wavecc"]):
    from wavecc import remote
    from wavecc.backend import Outcome
    from wavecc.binary import bitcode_producer, kernel_names, name_length
    from wavecc.build import Compiled
    from wavecc.cache import results
    from wavecc.cache.checkouts import Roots
    from wavecc.cache.manifest import NOTHING, Inspector, Manifest
    from wavecc.engine.keys import Key
    from wavecc.engine.remote import RemoteCache
    from wavecc.errors import WaveccError
    from wavecc.frontend import Cc1, directives, scans
    from wavecc.remote import sealing
    from wavecc.report import short_names
    from wavecc.request import response_files

FILE = os.memfd_create("input")
JOB = Cc1.parse(("clang", "-cc1", "-triple", "x86_64", "-o", "a.o", "-x", "hip", "/none/a.hip"))
KEY = Key("0", {}, ["a.o"], JOB, Roots(JOB, has_unmapped=True), None)


def as_file(data):
    os.ftruncate(FILE, 0)
    os.pwrite(FILE, data, 0)
    return f"/proc/self/fd/{FILE}"


def source(data):
    for is_header in (False, True):
        assert all(x.end <= len(data) for x in directives.read(as_file(data), is_header).items)
    scans.processor_words(data)
    scans.in_preprocessed(data)


def symbol(data):
    text = data.decode(errors="replace")
    name_length.is_affordable(text)
    kernel_names.abbreviated(text)


def name(data):
    names = data.decode(errors="replace").split("\n")
    assert short_names.of(names).keys() >= set(names)
    short_names.of_others(names)
    kernel_names.Matcher(names).matching("_Z1kv", names[0])


def address(data):
    remote.setting_of({remote.ADDRESS: os.fsdecode(data)})


def entry(data):
    """It is also read as if its checksum were right."""
    sealing.unsealed("name", data)
    cache = RemoteCache.__new__(RemoteCache)
    cache._inspector = Inspector()
    cache._unit(KEY, data)


def real_entry():
    manifest = Manifest({}, [], ["/none/a.h"], [], named=["/none/a.hip"])
    kept = results.Kept(
        Compiled(("/none/a.hip",), outcome=Outcome()), "warning", NOTHING, [b"code"]
    )
    conditions, result = results.packed(kept, manifest, KEY.roots, ())
    return json.dumps(conditions).encode() + b"\n" + b"".join(result.encode())


SEEDS = {
    source: b'\xef\xbb\xbf/* a */\n#ifndef A\n#define A\n#include "a.h" // b\r\n#if __gfx90a__\n'
    b"#include <b>\n#else\n#error c\n#endif\n#pragma GCC diagnostic pop\n#define B \\\n 1\nint x;",
    symbol: b"_ZN1a1kIJiLi3ENS_1bIS1_EEEZ4mainEUlT_E_EEvDpT_PFvS2_EXsr1cE1dE",
    name: b"void a::k<int, b<3>, main::{lambda(int)#1}>(float*, c (*)())\nk[ab]*?\noperator<<(x)",
    address: b"https://me:p%2F@[::1]:8443/a b/c",
    entry: real_entry(),
    response_files.split: b'-DA=\'b c\' "d\\" e" f\\ g\r\n',
    lambda data: bitcode_producer.major_of(as_file(data)): b"BC\xc0\xde\x35\x14\0\0" + bytes(56),
}
READERS = [*SEEDS]


def read(data):
    with contextlib.suppress(WaveccError):
        READERS[data[0] % len(READERS) if data else 0](data[1:])


if __name__ == "__main__":
    folder = Path(sys.argv[1])
    folder.mkdir(parents=True, exist_ok=True)
    for number, seed in enumerate(SEEDS.values()):
        (folder / f"seed-{number}").write_bytes(bytes([number]) + seed)
    atheris.Setup(sys.argv, read)
    atheris.Fuzz()
