"""Writing a bundle, by ourselves or through clang's bundler."""

import os
from collections.abc import Callable, Sequence

from wavecc.binary import bundle, region
from wavecc.cache.store import OTHERS, Entry, Store, digest_of
from wavecc.execute import files
from wavecc.execute.journal import Journal
from wavecc.execute.plan import Bundle, Device

_COMPRESSION = "COMPRESSED_BUNDLE_FORMAT_VERSION"


async def write(
    wanted: Bundle,
    devices: Sequence[Device],
    store: Store | None,
    journal: Journal,
    say: Callable[[str], None],
) -> bool:
    if wanted.bundler:
        return await _run_bundler(wanted, store, journal, say)
    entries = [bundle.Entry(wanted.host_entry_id, region.of_bytes(b"", "the host"))]
    entries += [bundle.Entry(each.entry_id, region.of_path(each.code_object)) for each in devices]
    data = b"".join(region.chunks_of(bundle.write(entries)))
    files.write(wanted.path, data)
    journal.note("bundle", f"done, {len(data)} bytes")
    return True


async def _run_bundler(
    wanted: Bundle, store: Store | None, journal: Journal, say: Callable[[str], None]
) -> bool:
    """Compressing takes long enough to be worth caching."""
    flags = [each for each in wanted.bundler if not each.startswith(("-input=", "-output="))]
    inputs = (x.removeprefix("-input=") for x in wanted.bundler if x.startswith("-input="))
    codes = [digest_of(files.read(each)) for each in inputs]
    key = store.key(flags, wanted.variables, os.environ.get(_COMPRESSION), codes) if store else ""
    if store and (found := store.get(OTHERS, key)):
        files.write(wanted.path, found.blobs[0])
        return True
    done = await journal.run("bundle", wanted.bundler, wanted.variables)
    say(done.stderr)
    if store and done.ok and not done.stderr:
        store.put(OTHERS, key, Entry(None, [files.read(wanted.path)]))
    return done.ok
