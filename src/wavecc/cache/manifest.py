"""All that a run of clang read or looked for, so that we can tell when its result is stale."""

import functools
import os
import stat
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from wavecc.cache import identity
from wavecc.cache.glances import Glances
from wavecc.cache.store import Store, digest_of
from wavecc.errors import Declined
from wavecc.frontend import lookups
from wavecc.frontend.cc1 import Cc1
from wavecc.frontend.cc1_flags import Role
from wavecc.frontend.lookups import Lookups


class Manifest(NamedTuple):
    digests: dict[str, str]  # by path
    folders: list[str]  # any name may have been looked for in any of these
    names: list[str]
    places: list[str]  # where else a file would have been found
    others: list[str]  # the files that are in those places, but were not read


class Inspector:
    """It looks at each file once, so it serves one command."""

    def __init__(self, store: Store) -> None:
        self._since = store.opened
        self._glances = Glances(store)
        self._replaced: dict[str, bool] = {}  # for one manifest
        self.digest = functools.cache(_digest)
        self._lookups = functools.cache(self._glance)
        self._listing = functools.cache(lookups.listing_of)
        self._is_file = functools.cache(os.path.isfile)
        # The passes over a file read much the same.
        self._likely = functools.cache(self._likely_files)
        self._looked_for = functools.cache(self._names_and_places)

    def change(self, manifest: Manifest) -> str | None:
        """The first thing that is no longer as it was."""
        for path, digest in manifest.digests.items():
            if self.digest(path) != digest:
                return f"{path} {'changed' if self.digest(path) else 'is gone'}"
        others = self._others(manifest)
        for path in sorted(others.symmetric_difference(manifest.others)):
            return f"{path} {'is new' if path in others else 'is gone'}"
        return None

    def lookups(self, job: Cc1, inputs: Sequence[str]) -> list[tuple[str, Lookups]]:
        found = [("a -D flag", _of_macros(job)), *((x, self._lookups(x)) for x in inputs)]
        self._glances.save()
        return found

    def first_changed(self, paths: Iterable[str]) -> str | None:
        """Since this command began."""
        self._replaced.clear()
        return next(filter(self._has_changed, paths), None)

    def unknowns(self, job: Cc1, inputs: Sequence[str]) -> Iterator[tuple[str, str]]:
        """Each file on which no manifest can vouch for a result, with the reason."""
        is_fixed = job.has("-source-date-epoch")
        every = self.lookups(job, inputs)
        for path, found in every:
            yield from ((path, x) for x in found.unknowns if x != lookups.CLOCK or not is_fixed)
            words = set(found.open_words)
            if words and any(words.intersection(each.small_macros) for _, each in every):
                yield path, lookups.THROUGH_MACRO

    def describe(
        self, job: Cc1, inputs: Sequence[str], forced: Sequence[str] = ()
    ) -> Manifest | Declined:
        """Call it when the job has ended. `inputs` are the files that its depfile lists, and
        `forced` any names that are included from outside those.
        """
        for path, reason in self.unknowns(job, inputs):
            return Declined(f"{path} {reason}")
        manifest = self._of(job, inputs, [*forced, *job.values("-include")])
        manifest = manifest._replace(others=sorted(self._others(manifest)))
        gone = next((path for path, digest in manifest.digests.items() if not digest), None)
        if path := gone or self.first_changed((*manifest.digests, *manifest.others)) or "":
            return Declined(f"{path} changed during the compile")
        return manifest

    def _glance(self, path: str) -> Lookups:
        return self._glances.recall(self.digest(path)) or self._glances.learn(read(path) or b"")

    def _has_changed(self, path: str) -> bool:
        try:
            found = os.lstat(path)
            target = os.stat(path) if stat.S_ISLNK(found.st_mode) else found
            is_recent = self._is_recent(max(found.st_ctime_ns, target.st_ctime_ns))
            return is_recent or self._was_replaced(path.rpartition("/")[0])
        except OSError:
            return True

    def _is_recent(self, time: int) -> bool:
        return identity.may_be_after(time, self._since)

    def _was_replaced(self, folder: str) -> bool:
        """By a new link, or by a rename. A new file in it would set both of its times."""
        if folder not in self._replaced and folder.strip("/"):
            found = os.lstat(folder)
            is_other = stat.S_ISLNK(found.st_mode) or found.st_ctime_ns != found.st_mtime_ns
            is_new = is_other and self._is_recent(found.st_ctime_ns)
            self._replaced[folder] = is_new or self._was_replaced(os.path.dirname(folder))
        return self._replaced.get(folder, False)

    def _of(self, job: Cc1, inputs: Sequence[str], forced: list[str]) -> Manifest:
        search = [flag.value for flag in job.flags if flag.role is Role.SEARCH_PATH]
        computing = [os.path.dirname(x) or "." for x in inputs if self._lookups(x).has_computed]
        names, places = {*_of_macros(job).names, *forced}, set(forced)
        for included, beside in map(self._looked_for, inputs):
            names.update(included)
            places |= beside
        for prefix in set(map(_as_clang_lists_it, search)) if computing else ():
            names.update(path[len(prefix) :] for path in inputs if path.startswith(prefix))
        absolute = {each for each in names if each[:1] == "/"}
        read = (*inputs, *job.values("-mlink-builtin-bitcode"))
        return Manifest(
            digests={path: self.digest(path) for path in read},
            folders=list(dict.fromkeys((*search, *computing))),
            names=sorted(names - absolute),
            places=sorted((places | absolute).difference(inputs)),
            others=[],
        )

    def _others(self, manifest: Manifest) -> set[str]:
        likely = self._likely(tuple(manifest.folders), tuple(manifest.names))
        return likely.union(filter(self._is_file, manifest.places)) - manifest.digests.keys()

    def _likely_files(self, folders: Sequence[str], names: Sequence[str]) -> set[str]:
        return set(filter(self._is_file, lookups.likely_paths(folders, names, self._listing)))

    def _names_and_places(self, path: str) -> tuple[list[str], set[str]]:
        found, folder = self._lookups(path), os.path.dirname(path)
        return found.names, {os.path.join(folder, name) for name in found.quoted}


def _as_clang_lists_it(folder: str) -> str:
    prefix = f"{folder.rstrip('/')}/"
    while prefix.startswith("./"):
        prefix = prefix[2:].lstrip("/")
    return prefix


def read(path: str) -> bytes | None:
    try:
        if os.path.isfile(path):  # a pipe would make us wait
            with open(path, "rb", buffering=0) as file:
                return file.read()
    except OSError:
        pass
    return None


def _digest(path: str) -> str:
    return "" if (data := read(path)) is None else digest_of(data)


def _of_macros(job: Cc1) -> Lookups:
    return lookups.of(os.fsencode("\n".join(f"#define {each}" for each in job.values("-D"))))
