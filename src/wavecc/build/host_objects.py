"""Keeping the host's objects by their IR, which the edit of a kernel most often leaves alone.

An object is never made from kept IR, as `cc1 -x ir` ignores options such as `-ffp-contract`.
"""

import hashlib
from typing import NamedTuple

from wavecc.binary import line_tables
from wavecc.build import Compiled
from wavecc.cache import manifest, named_files
from wavecc.engine import Output, Result, Shelf, kept_on
from wavecc.engine.core import Work
from wavecc.frontend import Cc1
from wavecc.frontend.cc1_flags import BEYOND_THE_IR, DIAGNOSTICS_FILE, Role
from wavecc.observe.log import KnownIr
from wavecc.plan import Host

_CHECKSUM_MASK = b"wavecc: checksum".hex()
_MOST_KNOWN = 8


@kept_on(Shelf.UNITS)
class HostObject(NamedTuple):
    """It is the key of an object, whose line table has a mask for the source's checksum."""

    host: Host
    ir_digest: str
    output: Output


@kept_on(Shelf.UNITS)
class LatestIr(NamedTuple):
    """It is the key of the digests under which a job's latest objects are kept."""

    host: Host


def _follows_from_ir(job: Cc1) -> bool:
    """Returns whether the back end gives an object and nothing else, from the IR alone."""
    has_more = job.first_with(*BEYOND_THE_IR, Role.REMARKS) or job.has(DIAGNOSTICS_FILE)
    return job.has("-emit-obj") and not has_more and not named_files.of(job.values("-mllvm"))


class Earlier:
    """The objects that earlier versions of one source have given."""

    def __init__(self, host: Host, output: Output, work: Work) -> None:
        # These show in the IR if they matter. So a release that adds a macro keeps its objects.
        self._host = host._replace(job=host.job.without("-D", "-U", "-include", Role.SEARCH_PATH))
        self._output, self._work = output, work
        self.known_ir: KnownIr | None = None
        self._masks: dict[str, str] = {}
        job = host.job
        if not _follows_from_ir(job):
            return
        if job.has("-debug-info-kind=") and not job.has("-compress-debug-sections="):
            text = manifest.read(job.source) or b""
            self._masks = {hashlib.md5(text, usedforsecurity=False).hexdigest(): _CHECKSUM_MASK}
        latest = work.recall(LatestIr(self._host))
        self.known_ir = KnownIr(latest.value if latest else (), "".join(self._masks))

    def restore(self, parsed: Compiled) -> Compiled | None:
        """Writes the object. If that has been pruned, the job must run again, and to its end."""
        if not (kept := self._work.recall(HostObject(self._host, parsed.ir_digest, self._output))):
            self.known_ir = KnownIr((), "".join(self._masks))
            return None
        line_tables.restore_checksums(self._output.path, self._masks)
        compiled: Compiled = kept.value
        return compiled._replace(inputs=parsed.inputs, route=parsed.route)

    def keep(self, compiled: Compiled) -> None:
        if not self.known_ir or not compiled.ir_digest or not _follows_from_ir(self._host.job):
            return
        line_tables.replace_checksums(self._output.path, self._masks)
        contents = (manifest.read(path) or b"" for path in self._output.files if self._masks)
        if not any(line_tables.has_checksum(data, self.known_ir.checksum) for data in contents):
            step = HostObject(self._host, compiled.ir_digest, self._output)
            self._work.remember(step, Result(compiled._replace(inputs=())))
            latest = [*self.known_ir.digests, compiled.ir_digest][-_MOST_KNOWN:]
            self._work.remember(LatestIr(self._host), Result(latest))
        line_tables.restore_checksums(self._output.path, self._masks)
