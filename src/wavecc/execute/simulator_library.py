"""Having the simulator's library ready for a link. A damaged copy in the cache is a miss."""

import contextlib
import hashlib
import os

from wavecc.errors import Declined, WaveccError
from wavecc.execute import files, process
from wavecc.execute.header_cache import HeaderCache
from wavecc.simulate.library import Library

_DIGEST_BYTES = 32


def provide(library: Library, cache: HeaderCache | Declined) -> str:
    """Write its object. Returns what happened, for `-v`."""
    kept = None if isinstance(cache, Declined) else f"{cache.root}/simulator/{library.key}"
    with contextlib.suppress(OSError):
        data = files.read(kept) if kept else b""
        if hashlib.sha256(data[_DIGEST_BYTES:]).digest() == data[:_DIGEST_BYTES]:
            files.write(library.output, data[_DIGEST_BYTES:])
            return "taken from the cache"
    done = process.run(library.argv, {})
    if not done.ok:
        raise WaveccError(
            f"cannot compile the simulator's library ({done.describe()})", done.stderr
        )
    if kept and not isinstance(cache, Declined):
        with contextlib.suppress(OSError, WaveccError):
            os.makedirs(cache.root, 0o700, exist_ok=True)
            os.makedirs(os.path.dirname(kept), exist_ok=True)
            code = files.read(library.output)
            files.publish(kept, [hashlib.sha256(code).digest(), code])
    return f"compiled, {done.cpu_seconds:.2f} s CPU"
