"""Which cluster the user names, and which jobs are worth sending there."""

import re
from collections.abc import Mapping
from typing import NamedTuple

from wavecc.cache import places
from wavecc.errors import WaveccError
from wavecc.settings.knobs import OFF

ADDRESS, MIN_SIZE = "WAVECC_CLUSTER", "WAVECC_CLUSTER_MIN_SIZE"

_USUAL_PORT = 8786
_DEFAULT_MIN_SIZE = "128K"  # of IR. It takes about as long to compile as a job takes to start


class Cluster(NamedTuple):
    scheme: str  # empty to leave it to Dask's settings
    host: str
    port: int
    smallest_job: int  # bytes of IR
    environ: Mapping[str, str]

    @property
    def address(self) -> str:
        return f"{self.scheme}{self.host}:{self.port}"


def of(environ: Mapping[str, str]) -> Cluster | None:
    typed = environ.get(ADDRESS, "").strip()
    if typed.lower() in ("", *OFF):
        return None
    pattern = r"(tcp://|tls://|)([\w.-]+|\[[\w:.%]+\])(?::(\d{1,5}))?/?"
    parts = re.fullmatch(pattern, typed.lower(), re.ASCII)
    if not parts or not 0 < (port := int(parts[3] or _USUAL_PORT)) < 1 << 16:
        raise WaveccError(
            f"{ADDRESS} must be a Dask scheduler's address, such as tcp://host:{_USUAL_PORT} "
            f"or tls://host:{_USUAL_PORT}, not '{typed}'"
        )
    smallest = places.parse_size(environ.get(MIN_SIZE) or _DEFAULT_MIN_SIZE, MIN_SIZE)
    return Cluster(parts[1], parts[2], port, smallest, environ)
