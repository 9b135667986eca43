"""Having the simulator's library ready for a link."""

from wavecc.build.header_cache import HeaderCache
from wavecc.cache.store import OTHERS, Entry
from wavecc.errors import Declined, WaveccError
from wavecc.simulate.library import Library
from wavecc.system import files, process


def provide(library: Library, cache: HeaderCache | Declined) -> str:
    """Write its object. Returns what happened, for `-v`."""
    store = None if isinstance(cache, Declined) else cache.store
    if store and (found := store.get(OTHERS, library.key)):
        files.write(library.output, found.blobs[0])
        return "taken from the cache"
    done = process.run(library.argv, {})
    if not done.ok:
        raise WaveccError(
            f"cannot compile the simulator's library ({done.describe()})", done.stderr
        )
    if store:
        store.put(OTHERS, library.key, Entry(None, [files.read(library.output)]))
    return f"compiled, {done.cpu_seconds:.2f} s CPU"
