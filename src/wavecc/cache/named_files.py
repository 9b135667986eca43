"""The files that `-mllvm` options name. Our back end is not observed, so these go into its keys."""

from collections.abc import Iterable, Iterator

from wavecc.backend import CodegenOptions
from wavecc.cache import digest_of, identity, manifest
from wavecc.errors import Declined, Why
from wavecc.frontend import llvm_options


def of(options: Iterable[str]) -> tuple[tuple[str, str], ...]:
    """Returns each path at which there is something, with the state of that."""
    return tuple(_states(llvm_options.possible_paths(options)))


def change_in(options: CodegenOptions) -> Declined | None:
    """If one has changed by now, it was edited meanwhile, or the back end has written it."""
    changed = {*of(options.llvm_options)} ^ {*options.named_files}
    return Declined(Why.CHANGED_MEANWHILE, min(changed)[0]) if changed else None


def _states(paths: Iterable[str]) -> Iterator[tuple[str, str]]:
    for path in paths:
        if stamp := identity.stamp(path):
            data = manifest.read(path)
            yield path, repr(stamp) if data is None else digest_of(data)
