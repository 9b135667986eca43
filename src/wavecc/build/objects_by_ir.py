"""Keeping what clang's own back end makes by its IR, which many an edit leaves alone.

That serves the host, and each target if there is no libLLVM. An object is never made from kept IR,
as `cc1 -x ir` ignores options such as `-ffp-contract`.
"""

import hashlib
from collections.abc import Awaitable, Callable
from typing import NamedTuple

from wavecc.binary import line_tables
from wavecc.build import Attempt, Compiled
from wavecc.cache import manifest, named_files
from wavecc.engine import Output, Result, Shelf, kept_on
from wavecc.engine.core import Work
from wavecc.engine.journal import CACHE, Verdict
from wavecc.frontend import Cc1
from wavecc.frontend.cc1_flags import BEYOND_THE_IR, DIAGNOSTICS_FILE, Role
from wavecc.observe.log import KnownIr, Watch

_CHECKSUM_MASK = b"wavecc: checksum".hex()
_MOST_KNOWN = 8


class Purpose(NamedTuple):
    """All that an object depends on, beyond its IR."""

    job: Cc1
    libraries: tuple[str, ...]  # their digests, as some clangs link them again after the optimiser
    has_launches: bool


@kept_on(Shelf.UNITS)
class ObjectOfIr(NamedTuple):
    """It is the key of an object, whose line table has a mask for the source's checksum."""

    purpose: Purpose
    ir_digest: str
    output: Output


@kept_on(Shelf.UNITS)
class LatestIr(NamedTuple):
    """It is the key of the digests under which a job's latest objects are kept."""

    purpose: Purpose


def _follows_from_ir(job: Cc1) -> bool:
    """Returns whether the back end gives an object and nothing else, from the IR alone."""
    has_more = job.first_with(*BEYOND_THE_IR, Role.REMARKS) or job.has(DIAGNOSTICS_FILE)
    is_object = job.has("-emit-obj") or job.has("-emit-llvm-bc")
    return is_object and not has_more and not named_files.of(job.values("-mllvm"))


class Earlier:
    """The objects that earlier versions of one source have given."""

    def __init__(self, job: Cc1, work: Work, has_launches: bool = False) -> None:
        libraries = map(work.engine.inspector.digest, job.values("-mlink-builtin-bitcode"))
        # These show in the IR if they matter. So a release that adds a macro keeps its objects.
        bare = job.without("-D", "-U", "-include", Role.SEARCH_PATH)
        self._purpose = Purpose(bare, tuple(libraries), has_launches)
        self._output, self._work = Output(job.output, job.suffixes), work
        self._known_ir: KnownIr | None = None
        self._masks: dict[str, str] = {}
        if not _follows_from_ir(job):
            return
        has_line_table = job.has("-emit-obj") and not job.has("-compress-debug-sections=")
        if job.has("-debug-info-kind=") and has_line_table:
            text = manifest.read(job.source) or b""
            self._masks = {hashlib.md5(text, usedforsecurity=False).hexdigest(): _CHECKSUM_MASK}
        latest = work.recall(LatestIr(self._purpose))
        self._known_ir = KnownIr(latest.value if latest else (), "".join(self._masks))

    async def compile(self, run: Callable[[Watch], Awaitable[Attempt]]) -> Attempt:
        """Runs the job, which ends early if one of the objects is of the same IR."""
        result = await run(Watch(known_ir=self._known_ir))
        if not isinstance(result, Result) or not result.value.is_ir_known:
            return result
        parsed = result.value
        if not (kept := self._work.recall(self._key(parsed))):  # it has been pruned
            self._known_ir = KnownIr((), "".join(self._masks))
            return await run(Watch(known_ir=self._known_ir))
        line_tables.restore_checksums(self._output.path, self._masks)
        self._work.note(CACHE, Verdict.SAME_IR)
        known = kept.value._replace(inputs=parsed.inputs, route=parsed.route, is_ir_known=True)
        return result._replace(value=known)

    def keep(self, result: Attempt) -> None:
        if not isinstance(result, Result) or self._work.chance_failures or not self._known_ir:
            return
        compiled = result.value
        if compiled.is_ir_known or not compiled.ir_digest:
            return
        if not _follows_from_ir(self._purpose.job):  # the job has made a file that an option names
            return
        line_tables.replace_checksums(self._output.path, self._masks)
        contents = (manifest.read(path) or b"" for path in self._output.files if self._masks)
        if not any(line_tables.has_checksum(data, self._known_ir.checksum) for data in contents):
            self._work.remember(self._key(compiled), Result(compiled._replace(inputs=())))
            latest = [*self._known_ir.digests, compiled.ir_digest][-_MOST_KNOWN:]
            self._work.remember(LatestIr(self._purpose), Result(latest))
        line_tables.restore_checksums(self._output.path, self._masks)

    def _key(self, compiled: Compiled) -> ObjectOfIr:
        return ObjectOfIr(self._purpose, compiled.ir_digest, self._output)
