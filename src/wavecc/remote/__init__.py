"""The remote cache keeps entries in an HTTP or S3 store. This module reads which one is named."""

import re
from collections.abc import Mapping
from typing import NamedTuple

from wavecc.errors import WaveccError
from wavecc.settings.knobs import OFF

ADDRESS, MODE = "WAVECC_REMOTE_CACHE", "WAVECC_REMOTE_CACHE_MODE"
TOKEN = "WAVECC_REMOTE_CACHE_TOKEN"

READING, WRITING = "reading", "writing"
# What a command has done with the store. The first two count results, and not the lists of them.
COUNTS = HITS, WRITES, BYTES_READ, BYTES_WRITTEN = ("hits", "writes", "bytes_read", "bytes_written")

_URL = (
    r"(?P<scheme>https?|s3)://(?:(?P<login>[^/]*)@)?"
    r"(?P<host>(?:[\w.-]+|\[[\da-f:.]+\])(?::(?P<port>\d{1,5}))?)(?P<path>/[^?#@\0-\x1f]*)?"
)
_MAY_WRITE = {"": False, "readonly": False, "ro": False, "readwrite": True, "rw": True}


class Setting(NamedTuple):
    scheme: str
    host: str  # with any port, or else the bucket
    path: str  # with no slash at either end
    login: str  # as the URL has it
    may_write: bool
    environ: Mapping[str, str]

    @property
    def url(self) -> str:
        """Returns it without the login, so that it may be shown."""
        return f"{self.scheme}://{self.host}/{self.path}".removesuffix("/")

    @property
    def mode(self) -> str:
        return "read-write" if self.may_write else "read-only"

    def __repr__(self) -> str:
        return f"Setting({self.url})"


def setting_of(environ: Mapping[str, str]) -> Setting | None:
    """An error does not quote the address, which may hold a password."""
    typed = environ.get(ADDRESS, "").strip()
    if typed.lower() in ("", *OFF):
        return None
    parts = re.fullmatch(_URL, typed, re.ASCII | re.IGNORECASE)
    if not parts or not 0 < int(parts["port"] or 1) < 1 << 16:
        raise WaveccError(
            f"{ADDRESS} must be a URL such as https://host/folder or s3://bucket/folder",
            "it cannot have a query, and a '/' in a password must be written as %2F",
        )
    scheme = parts["scheme"].lower()
    if scheme == "s3" and (parts["login"] is not None or parts["port"]):
        raise WaveccError(
            f"{ADDRESS} must name just a bucket and a folder after s3://",
            "give the server in AWS_ENDPOINT_URL, and credentials in AWS's variables or files",
        )
    mode = environ.get(MODE, "")
    if (may_write := _MAY_WRITE.get(re.sub(r"[\s_-]", "", mode.lower()))) is None:
        raise WaveccError(f"{MODE} must be 'read-only' or 'read-write', not '{mode}'")
    path = "/".join(filter(None, (parts["path"] or "").split("/")))
    return Setting(scheme, parts["host"], path, parts["login"] or "", may_write, environ)
