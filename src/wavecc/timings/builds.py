"""Finding the records of one build."""

import os
from collections.abc import Sequence

from wavecc import cache
from wavecc.cache import TIMINGS, Store, pruning
from wavecc.engine.recording import Record

_LONGEST_PAUSE = 60  # in seconds, between the commands of a build that no build tool runs


def under(folder: str, store: Store) -> list[Record]:
    """Returns those of the commands that ran there or on a source there, the earliest first."""
    within = os.path.join(os.path.realpath(folder), "")
    paths = (item.files[0] for item in pruning.items(store, [TIMINGS]))
    records = filter(None, (Record.of(cache.read_entry(path)) for path in paths))
    return sorted((x for x in records if _is_under(within, x)), key=lambda record: record.start)


def last(records: Sequence[Record]) -> list[Record]:
    if builder := records[-1].builder:
        return [record for record in records if record.builder == builder]
    build = [records[-1]]
    for record in reversed(records[:-1]):
        if record.builder or record.start + record.seconds < build[-1].start - _LONGEST_PAUSE:
            break
        build.append(record)
    return build[::-1]


def whole_path(record: Record, path: str) -> str:
    return os.path.normpath(os.path.join(record.folder, path))


def _is_under(folder: str, record: Record) -> bool:
    if os.path.join(record.folder, "").startswith(folder):
        return True
    sources = (os.path.realpath(whole_path(record, source)) for source in record.sources)
    return any(source.startswith(folder) for source in sources)
