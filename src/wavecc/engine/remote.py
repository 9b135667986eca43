"""Looking steps up in the remote cache, and sending their results there."""

import contextlib
import json
from collections.abc import Sequence

from wavecc.cache import PASSES, UNITS, Entry, digest_of, history, results
from wavecc.cache.manifest import Inspector, Manifest
from wavecc.cache.results import Conditions, Kept
from wavecc.engine.keys import Key
from wavecc.frontend.cc1_flags import COLOURS
from wavecc.frontend.diagnostics import COLOUR
from wavecc.remote import Setting
from wavecc.remote.courier import Courier
from wavecc.system.pool import Pool

_ABSENT, _UNREADABLE = "there is no result for it", "its entry cannot be read"
# An entry with a right checksum is still a miss if it cannot be taken apart.
_MALFORMED = (ValueError, TypeError, LookupError, AttributeError, ImportError, RecursionError)


class RemoteCache:
    """A look-up gives a result, or else says why there is none."""

    def __init__(self, setting: Setting, inspector: Inspector) -> None:
        self.courier = Courier(setting)
        self._inspector = inspector

    async def find_units(self, keys: Sequence[Key], pool: Pool) -> list[Kept | str]:
        """It takes one round trip for all."""
        entries = await self.courier.get([*map(_unit_name, keys)], pool)
        return [self._unit(key, data) for key, data in zip(keys, entries, strict=True)]

    async def find_pass(self, key: Key, pool: Pool) -> Kept | str:
        """It asks for the list of versions, and then for the one that fits our files."""
        (listed,) = await self.courier.get([_versions_name(key)], pool, are_results=False)
        causes = []
        for version in (listed or b"").splitlines():
            if isinstance(manifest := self._checked(key, version), Manifest):
                (data,) = await self.courier.get([_pass_name(key, version)], pool)
                return _unpacked(key, data, manifest)
            causes.append(manifest)
        if self.courier.is_failing:
            return "nothing can be read"
        return causes[0] if causes else _ABSENT

    def send(self, key: Key, is_pass: bool, kept: Kept, manifest: Manifest) -> None:
        if manifest.stamps:  # they hold on this machine alone
            return
        flags = key.parts.get(history.JOB, ())
        conditions, result = results.packed(kept, manifest, key.roots, flags)
        version, contents = json.dumps(conditions).encode(), b"".join(result.encode())
        if is_pass:
            self.courier.put(_pass_name(key, version), contents, _versions_name(key), version)
        else:
            self.courier.put(_unit_name(key), version + b"\n" + contents)

    def _unit(self, key: Key, data: bytes | None) -> Kept | str:
        if not data:
            return _ABSENT
        version, _, contents = data.partition(b"\n")
        manifest = self._checked(key, version)
        return _unpacked(key, contents, manifest) if isinstance(manifest, Manifest) else manifest

    def _checked(self, key: Key, version: bytes) -> Manifest | str:
        with contextlib.suppress(*_MALFORMED):
            return Conditions(*json.loads(version)).checked(key.roots, self._inspector)
        return _UNREADABLE


def _unit_name(key: Key) -> str:
    return f"{UNITS}-{key.digest}"


def _versions_name(key: Key) -> str:
    return f"versions-{key.digest}"


def _pass_name(key: Key, version: bytes) -> str:
    return f"{PASSES}-{digest_of(key.digest.encode() + version)}"


def _unpacked(key: Key, data: bytes | None, manifest: Manifest) -> Kept | str:
    """The key alone says where the files go. An entry has only their contents, in that order."""
    if not data:
        return _ABSENT
    with contextlib.suppress(*_MALFORMED):
        kept = results.unpacked(Entry.decode(*data.split(b"\n", 1)), manifest, key.roots)
        plain = COLOUR.sub("", kept.stderr)
        if len(kept.files) == len(key.outputs):
            return kept if key.job and key.job.has(COLOURS) else kept._replace(stderr=plain)
    return _UNREADABLE
