"""Remembering that the cluster failed, so that a build waits and warns once, not once a file."""

import contextlib
import os
import time

from wavecc.cache import OTHERS, Entry, digest_of, places
from wavecc.cluster.setting import Cluster
from wavecc.toolchain import folders

_RETRY_SECONDS = 120
_FORGOTTEN_SECONDS = 3600  # after the last try. Then it is another build, which is told anew
_KNOCK_SECONDS = 0.1


class Outages:
    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        self._stores = places.notes(cluster.environ)
        security = sorted(pair for pair in cluster.environ.items() if pair[0].startswith("DASK_"))
        which = (cluster.address, security, folders.cache(cluster.environ))
        self._key = digest_of(repr(which).encode())

    def current(self) -> str:
        """Returns why it is not worth trying, if that is so."""
        if not (entry := self._entry()):
            return ""
        when, reason, was_slow, was_refused = entry.fields
        if not was_slow or abs(time.time() - when) > _RETRY_SECONDS:
            return ""
        # A refusal comes at once, so we can afford to see if the scheduler is back.
        return "" if was_refused and not self._is_refused() else str(reason)

    def record(self, reason: str, was_slow: bool) -> bool:
        """Returns whether it is news."""
        is_news = True
        fields = [time.time(), reason, was_slow, was_slow and self._is_refused()]
        for store in self._stores:
            with contextlib.suppress(OSError):
                store.make_folder(f"{store.root}/{OTHERS}")
                with store.locking(f"{store.root}/{self._key}") as is_ours:
                    entry = self._entry()
                    is_old = not entry or abs(time.time() - entry.fields[0]) > _FORGOTTEN_SECONDS
                    is_news = is_ours and is_old
                    if is_ours:
                        store.put(OTHERS, self._key, Entry(fields))
        return is_news

    def forget(self) -> None:
        for store in self._stores:
            for path in (store.path(OTHERS, self._key), f"{store.root}/{self._key}"):
                with contextlib.suppress(OSError):
                    os.unlink(path)

    def _entry(self) -> Entry | None:
        return next((store.get(OTHERS, self._key) for store in self._stores), None)

    def _is_refused(self) -> bool:
        import socket  # off the path of other compiles

        place = (self._cluster.host.strip("[]"), self._cluster.port)
        try:
            socket.create_connection(place, _KNOCK_SECONDS).close()
        except (OSError, UnicodeError) as error:
            return isinstance(error, ConnectionRefusedError)
        return False
