"""`wavetool inspect`"""

import argparse
import os
from collections.abc import Iterator, Mapping, Sequence

from wavecc.binary import libraries, printable
from wavecc.binary.libraries import Need
from wavecc.errors import WaveccError
from wavecc.report import inventory, loading
from wavecc.report.inventory import Inventory
from wavecc.report.loading import Judgement, LoadVerdict
from wavecc.targets import devices, local_gpus
from wavecc.targets.devices import RuntimeDevice
from wavecc.tool import inputs, output


def add_arguments(parser: argparse.ArgumentParser) -> None:
    inputs.add_paths(parser)
    parser.add_argument(
        "--device",
        action="append",
        metavar="ID|PRODUCT",
        help="say if the files and their libraries load on it (default: the GPUs here)",
    )


def run(arguments: argparse.Namespace, environ: Mapping[str, str]) -> int:
    wanted = _devices(inputs.names(arguments.device, "--device"), environ)
    reader = inputs.Reader()
    own = [device.target.processor for device in wanted]
    processors = {name for processor in own for name in (processor.name, processor.generic)}

    def read(paths: Sequence[str]) -> list[Inventory]:
        taken = reader.read(inputs.expand(paths), lambda data: [inventory.take(data, processors)])
        return [file for file in taken if file.storage]

    files = read(arguments.paths)
    needs = list(_needs(reader, environ)) if wanted else []
    runtime = None
    if wanted and not reader.failed:
        has_program = any(map(libraries.is_program, reader.files))
        runtime = loading.runtime_for(needs, has_program, environ)
    needs = _unread(needs, reader.files)
    files += read([need.path for need in needs if need.path])
    missing = [need for need in needs if not need.path]
    for need in missing:
        output.warn(f"{need.name}, which {need.needed_by} needs, was not found or checked")
    judged = [loading.judge(device, files, runtime, arguments.paths) for device in wanted]
    if reader.failed:
        if not files:
            return output.BAD_INPUT
        judged = []  # a verdict on a part would be taken for one on the whole
    if arguments.json:
        output.print_json(_as_json(files, judged, missing))
    else:
        _print_inventory(files)
        _print_verdicts(judged, missing)
    if reader.failed:
        return output.BAD_INPUT
    return output.YES if all(judgement.loads for judgement in judged) else output.NO


def _devices(names: list[str], environ: Mapping[str, str]) -> list[RuntimeDevice]:
    explicit = [name for name in names if name.lower() != "native"]
    chosen = [devices.named(name, "--device", environ) for name in explicit]
    gpus = local_gpus.find() if not names or explicit != names else []
    if names and not chosen and not gpus:
        raise WaveccError("'native' names no device, as this machine has no AMD GPU")
    for gpu in gpus:
        try:
            chosen.append(devices.present(gpu, environ))
        except WaveccError as error:
            output.warn(f"there is no verdict for {gpu.processor}: {error}")
    return chosen


def _needs(reader: inputs.Reader, environ: Mapping[str, str]) -> Iterator[Need]:
    for path in reader.files:
        try:
            yield from libraries.needed(path, environ)
        except (WaveccError, OSError) as error:
            reader.fail(error)


def _unread(needs: Sequence[Need], read: Sequence[str]) -> list[Need]:
    """Returns the libraries that are still to be read, each once and by its real path."""
    seen, unread = set(map(os.path.realpath, read)), []
    for need in needs:
        real = need.path and os.path.realpath(need.path)
        if (real or need.name) not in seen:
            seen.add(real or need.name)
            unread.append(need._replace(path=real))
    return unread


def _file_as_json(file: Inventory) -> dict[str, object]:
    targets = [
        {**holding._asdict(), "bytes": size, "count": file.counts[holding]}
        for holding, size in file.sizes.items()
    ]
    bundles, storage = file.storage.total(), dict(file.storage)
    return {"file": file.name, "bundles": bundles, "storage": storage, "targets": targets}


def _judgement_as_json(judgement: Judgement) -> dict[str, object]:
    files = [{**verdict._asdict(), "loads": not verdict.failing} for verdict in judgement.verdicts]
    device = str(judgement.device.target)
    return {"device": device, "loads": judgement.loads, "notes": judgement.notes, "files": files}


def _as_json(files: list[Inventory], judged: list[Judgement], missing: list[Need]) -> object:
    return {
        "files": [*map(_file_as_json, files)],
        "loads": all(judgement.loads for judgement in judged) if judged else None,
        "devices": [*map(_judgement_as_json, judged)],
        "missing_libraries": [{"name": need.name, "needed_by": need.needed_by} for need in missing],
    }


def _print_inventory(files: list[Inventory]) -> None:
    rows = [
        (
            file.name,
            holding.target,
            output.size(size),
            f"{holding.format} v{holding.version}" if holding.version else holding.format,
            str(file.counts[holding]),
            ", ".join(file.storage),
        )
        for file in files
        for holding, size in file.sizes.items()
    ]
    if rows:
        headings = ("File", "Target", "Size", "Format", "Count", "Stored as")
        output.print_table(headings, rows, numbers=("Size", "Count"))
    else:
        print("There is no device code.")


def _print_verdicts(judged: list[Judgement], missing: list[Need]) -> None:
    for judgement in judged:
        print(f"\nOn {judgement.device.target}: {_headline(judgement, missing)}")
        lines = [f"note: {note}" for note in judgement.notes]
        lines += (line for verdict in judgement.verdicts for line in _verdict_lines(verdict))
        for line in lines:
            print(f"  {printable(line)}")


def _headline(judgement: Judgement, missing: list[Need]) -> str:
    if not judgement.loads:
        return "it will NOT load"
    said = "it loads" if judgement.verdicts else "there is no HIP code to load"
    return said + (", apart from the libraries that were not found" if missing else "")


def _verdict_lines(verdict: LoadVerdict) -> Iterator[str]:
    total = verdict.failing + verdict.chosen.total()

    def share(count: int) -> str:
        return f" in {count} of {total} bundles" if total > 1 else ""

    for target, count in verdict.chosen.items():
        yield f"{verdict.file}: the runtime takes {target}{share(count)}"
    if verdict.failing:
        yield f"{verdict.file}: nothing fits{share(verdict.failing)}"
    by_reason: dict[str, list[str]] = {}
    for target, reason in verdict.objections.items():
        by_reason.setdefault(reason, []).append(target)
    yield from (f"  {', '.join(targets)}: {reason}" for reason, targets in by_reason.items())
    yield from (f"  cure: {cure}" for cure in verdict.cures)
    yield from (f"  note: {note}" for note in verdict.notes)
