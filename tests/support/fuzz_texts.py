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
    from wavecc.frontend import Cc1, beginnings, directives, header_diagnostics, scans
    from wavecc.observe import log
    from wavecc.remote import credentials, sealing
    from wavecc.report import short_names
    from wavecc.request import WAVECC, parsing, response_files

FILE = os.memfd_create("input")
JOB = Cc1.parse(("clang", "-cc1", "-triple", "x86_64", "-o", "a.o", "-x", "hip", "/none/a.hip"))
KEY = Key("0", {}, ["a.o"], JOB, Roots(JOB, has_unmapped=True), None)


def as_file(data):
    os.ftruncate(FILE, 0)
    os.pwrite(FILE, data, 0)
    return f"/proc/self/fd/{FILE}"


BEGINNING = beginnings.Finder(JOB, False).beginnings(as_file(b"#include <a>\n#include <b>\n"))[-1]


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


def configuration(data):
    parsing.read(WAVECC, [f"--config={as_file(data)}", "-c"], {})


def netrc(data):
    environ = {remote.ADDRESS: "http://127.0.0.1/a", "NETRC": as_file(data)}
    credentials.authorization(remote.setting_of(environ))


def aws_settings(data):
    path = as_file(data)
    options = credentials.for_s3({"AWS_CONFIG_FILE": path, "AWS_SHARED_CREDENTIALS_FILE": path})
    assert all(isinstance(value, str) for value in options.values())


def diagnostics(data):
    """They quote the user's source. A form feed ends those of the header's build."""
    building, _, using = os.fsdecode(data).partition("\f")
    header_diagnostics.objection(building, is_base=False)
    header_diagnostics.restated(building, using, JOB, BEGINNING)


def observed_path(data):
    """The observer writes the log, but the user names the files in it."""
    path = data.replace(b"\0", b"")
    heads = (b"-", b"w", b"f", b"e0 ", b"t5 ", b"o7 ", b"v1 2 1 name\n", b"N", b"p")
    records = b"".join(head + path + b"\0" for head in heads)
    assert log.parse(records + b"!\0").written == [os.fsdecode(path)]
    assert log.parse(records[: len(data) * 5]) is None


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
    configuration: b"# a\n-I<CFGDIR>/b \\\r\n -D'c d' $-lm\n-Xarch_device -g --offload-arch=gfx90a",
    netrc: b'machine 127.0.0.1 login a password "b c"\nmacdef d\ne\n\ndefault account f # g\n',
    aws_settings: b"[DEFAULT]\nregion=a\n[default]\naws_access_key_id = b\ns3 =\n  c = d\n; e\n",
    diagnostics: b"In file included from /wavecc-stub-0.hip:2:\nb:1:2: warning: c\n"
    b"1 warning generated.\n\f/none/a.hip:3:1: warning: d\n1 warning generated.\n",
    observed_path: b"/a b/c\n.h",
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
