"""Writing a bundle, by ourselves or through the program that clang would run."""

import os
import re
from collections.abc import Callable, Sequence

from wavecc.binary import Region, bundle, chunks_of
from wavecc.build import cached_tools
from wavecc.build.journal import Journal
from wavecc.cache.store import Store
from wavecc.plan import Bundle, Device
from wavecc.system import files

# Any other may name a file, to read or to write.
_USUAL_FOR_FATBINARY = re.compile(r"-64|-g|--create|--image3?=.*|/.*/wavecc-.*|--?compress[-\w=]*")


async def write(
    wanted: Bundle,
    devices: Sequence[Device],
    store: Store | None,
    journal: Journal,
    say: Callable[[str], None],
) -> bool:
    if wanted.bundler:
        # Compressing takes long enough to be worth caching.
        inputs = [x.removeprefix("-input=") for x in wanted.bundler if x.startswith("-input=")]
        inputs += (
            x for each in devices if each.assembly for x in (each.code_object, each.assembly)
        )
        variables = {x: os.environ[x] for x in {bundle.COMPRESSION_VARIABLE} & {*os.environ}}
        variables |= wanted.variables
        if devices[0].assembly and not all(map(_USUAL_FOR_FATBINARY.fullmatch, wanted.bundler[1:])):
            store = None
        done = await cached_tools.run(
            "bundle", wanted.bundler, inputs, wanted.path, variables, store, journal
        )
        say(done.stderr)
        return done.ok
    entries = [bundle.BundleEntry(wanted.host_entry_id, Region.of_bytes(b"", "the host"))]
    entries += [
        bundle.BundleEntry(each.entry_id, Region.of_path(each.code_object)) for each in devices
    ]
    data = b"".join(chunks_of(bundle.write(entries)))
    files.write(wanted.path, data)
    journal.note("bundle", f"done, {len(data)} bytes")
    return True
