"""Making a step's key from its fields."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from wavecc.cache import Store, digest_of, history, identity
from wavecc.cache.checkouts import Roots
from wavecc.engine import SHARED, Blob, Hint, Output, Program, Shelf
from wavecc.errors import Declined, Why
from wavecc.frontend import Cc1
from wavecc.frontend.cc1_flags import COLOURS, SIDE_FILES, Role

# They name files of this run alone, or change only what is shown of it.
_IMMATERIAL = ("-dependency-file", "-MT", "-dumpdir", "-v", *SIDE_FILES)


class Key(NamedTuple):
    digest: str
    parts: history.Labelled
    outputs: list[str]
    job: Cc1 | None
    roots: Roots  # the checkout's folders, which the key does not name
    why_uncached: Declined | None  # if the fields may not say all that the step does


def of(
    step: Any, shelf: Shelf, toolchain: str, memos: Sequence[Store], is_remote: bool = False
) -> Key:
    """Returns the key. Without the toolchain's digest, it holds only within this command.

    That for the remote cache has less of this machine: no folders, and not whether it shows colour.
    """
    fields = dict(named := [*_fields(step)])
    if len(fields) < len(named):
        raise TypeError(f"{type(step).__name__} has two fields of one name")
    job: Cc1 | None = fields.pop(history.JOB, None)
    # Only these are for other checkouts. A precompiled header names its own in any case.
    roots, outputs = Roots(job if shelf in SHARED else None, is_remote), list[str]()
    # A command line among the fields may name these files too.
    stand_ins = {job.output: "the job's output"} if job else {}
    for item in _files_in([*fields.values()]):
        if isinstance(item, Output):
            stand_ins[item.path] = f"output {len(outputs)}"
            outputs += item.files
        elif isinstance(item, Blob):
            stand_ins[item.path] = item.digest
        elif toolchain:
            stand_ins[item.path] = identity.of_files([item.path], memos)
    parts = {history.TOOLCHAIN: [toolchain]}
    if job:
        material = job.without(*_IMMATERIAL)
        parts[history.JOB] = roots.flags(material.without(COLOURS) if is_remote else material)
    for label, value in fields.items():
        text = repr(value)
        for path in filter(None, stand_ins):
            # It must be a whole word or a flag's whole value, or it may be a part of another path.
            text = text.replace(repr(path), f"<{stand_ins[path]}>")
            text = text.replace(f"={repr(path)[1:]}", f"=<{stand_ins[path]}>")
        parts[label] = [roots.hide(text)]
    digest = digest_of(repr((type(step), parts)).encode())
    return Key(digest, parts, outputs, job, roots, job and why_unreplayable(job))


def _fields(record: Any) -> Iterator[tuple[str, Any]]:
    """A field that has a `job` field itself, such as a `Device`, is replaced by its fields."""
    for name, value in zip(record._fields, record, strict=True):
        if history.JOB in getattr(value, "_fields", ()):
            yield from _fields(value)
        else:
            yield name.removesuffix("_digest").replace("_", " "), value


def _files_in(value: object) -> Iterator[Blob | Output | Program]:
    if isinstance(value, Blob | Output | Program):
        yield value
    elif isinstance(value, list | tuple | dict) and not isinstance(value, Hint):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _files_in(item)


def why_unreplayable(job: Cc1) -> Declined | None:
    """Any other effect of a flag is observed."""
    if flag := job.first_with(Role.REPORT):
        return Declined(Why.NOT_REPLAYED, flag.label)
    # We do not see where the loader looks for these.
    plugins = (path for name in ("-load", "-fpass-plugin=") for path in job.values(name))
    return next((Declined(Why.SEARCHED_PLUGIN, path) for path in plugins if "/" not in path), None)
