"""Reading the kernels of many code objects, on all cores."""

import gc
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import partial

from wavecc.binary.device_code import Image
from wavecc.errors import WaveccError
from wavecc.report import names, resources, source_lines
from wavecc.report.resources import LaunchShape, Row
from wavecc.system import cpus
from wavecc.system.pool import Pool

# A batch keeps its images' files open, or their inflated bundles in memory.
_BATCH_IMAGES, _BATCH_MEMORY = 256, 64 << 20
_BYTES_FOR_A_WORKER = 4 << 20  # less code than this is not worth a process

FileImage = tuple[str, Image]  # with the name of its file


def rows(
    images: Iterable[FileImage],
    launch: LaunchShape,
    environ: Mapping[str, str],
    placed: Sequence[str] = (),
) -> Iterator[Row]:
    """The kernels that match a glob in `placed` get their place in the source."""
    for batch in _batches(images):
        worth = sum(image.data.size for _, image in batch) // _BYTES_FOR_A_WORKER
        count = max(min(worth, len(batch), cpus.count()), 1)
        with Pool(count) as pool:
            shares = (batch[start::count] for start in range(count))
            readings = (partial(_read, share, launch, environ, placed) for share in shares)
            tasks = [pool.spawn(pool.call(reading)) for reading in readings]
            results = []
            for task in tasks:
                done, result = pool.complete(task.result())
                if not isinstance(result, list):
                    raise result or WaveccError(f"reading {batch[0][0]} failed ({done.describe()})")
                results.append(result)
        for index in range(len(batch)):
            yield from map(Row._make, results[index % count][index // count])


def _batches(images: Iterable[FileImage]) -> Iterator[list[FileImage]]:
    batch: list[FileImage] = []
    held: dict[int, int] = {}
    for item in images:
        batch.append(item)
        if isinstance(buffer := item[1].data.buffer, bytes):
            held[id(buffer)] = len(buffer)
        if len(batch) == _BATCH_IMAGES or sum(held.values()) > _BATCH_MEMORY:
            yield batch
            batch, held = [], {}
    if batch:
        yield batch


def _read(
    share: list[FileImage], launch: LaunchShape, environ: Mapping[str, str], placed: Sequence[str]
) -> list[list[tuple[object, ...]]] | WaveccError:
    """Returns each image's rows as plain tuples, which are far quicker to send back."""
    gc.disable()  # it would scan the metadata again and again, and find no cycle
    by_image = []
    for file, image in share:
        try:
            by_image.append(list(resources.rows(file, image, launch)))
        except WaveccError as error:
            return error
        image.data.release()
    readable = names.readable((row.symbol for rows in by_image for row in rows), environ)
    for (_, image), rows in zip(share, by_image, strict=True):
        if placed and any(names.matches(x.symbol, readable[x.symbol], placed) for x in rows):
            places = source_lines.of_kernels(image.data, environ)
            rows[:] = [row._replace(place=places.get(row.symbol)) for row in rows]
    return [[(readable[row.symbol], *row[1:]) for row in rows] for rows in by_image]
