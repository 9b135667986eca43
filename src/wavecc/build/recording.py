"""Looking up and keeping the results of one source file's passes."""

from typing import NamedTuple

from wavecc.backend import codegen_options
from wavecc.build.header_cache import HeaderCache
from wavecc.build.journal import CACHE, Journal
from wavecc.cache import history
from wavecc.cache.checkouts import Roots
from wavecc.cache.manifest import Manifest
from wavecc.cache.results import Hit, Labelled, Results
from wavecc.cache.store import Entry, Store
from wavecc.errors import Declined
from wavecc.frontend import Cc1
from wavecc.frontend.cc1_flags import Role

# They name files of this run alone, or change only what is shown of it.
_IMMATERIAL = ("-dependency-file", "-MT", "-dumpdir", "-fcuda-include-gpubinary", "-v")


class Recorder:
    def __init__(self, cache: HeaderCache | Declined, source: str) -> None:
        self.cache = cache
        self._history = None
        self.was_edited = False  # before this compile
        if isinstance(cache, HeaderCache) and cache.keeps_results:
            self._history = history.load(cache.store, source)._replace(verdicts={})
            self.was_edited = self._history.was_edited
        self.is_edited = self.was_edited

    @property
    def store(self) -> Store | None:
        """If results are kept."""
        return (
            None if self._history is None or isinstance(self.cache, Declined) else self.cache.store
        )

    def recall(
        self, journal: Journal, job: Cc1, also: Labelled, step: str = "", unless: str = ""
    ) -> "Recall":
        """`also` is all else on which the result depends. `unless` is a reason to keep none."""
        name, cache = " ".join(filter(None, (journal.target, step))), self.cache
        if self._history is None or isinstance(cache, Declined):
            return Recall(self, journal, name, job, None, None)
        if reason := unless or _unknown_effect(job):
            self.note(journal, name, f"not used, as {reason}", "bypassed")
            return Recall(self, journal, name, job, None, None)
        roots = Roots(job)
        key = {
            "toolchain or wavecc": [cache.store.identity],
            history.FLAGS: material_flags(job),
            history.SOURCE: [cache.inspector.digest(job.source)],
            **{label: roots.hide(each) for label, each in also.items()},
        }
        results = Results(cache.store, cache.inspector, {**key, "step": [step]}, roots)
        found = results.find()
        if isinstance(found, Hit):
            self.note(journal, name, "hit", "hit", job.argv)  # CMake reads the target from it
        else:
            before = self._history.keys.get(name, key)
            self.is_edited |= bool(found) or before[history.SOURCE] != key[history.SOURCE]
            cause = found or self._history.difference(name, key)
            self.note(journal, name, f"miss, as {cause}", "missed")
        self._history.keys[name] = key
        return Recall(self, journal, name, job, results, found if isinstance(found, Hit) else None)

    def note(
        self,
        journal: Journal,
        name: str,
        verdict: str,
        counted_as: str = "",
        argv: tuple[str, ...] = (),
    ) -> None:
        if self._history is not None and isinstance(self.cache, HeaderCache):
            journal.note(CACHE + name.removeprefix(journal.target), verdict, argv)
            earlier = self._history.verdicts.get(name)
            self._history.verdicts[name] = f"{earlier}; {verdict}" if earlier else verdict
            self.cache.store.counts.update([f"passes {counted_as}"] if counted_as else [])

    def finish(self) -> None:
        if self._history is not None and isinstance(self.cache, HeaderCache):
            history.save(self.cache.store, self._history._replace(was_edited=self.is_edited))


class Recall(NamedTuple):
    recorder: Recorder
    journal: Journal
    name: str
    job: Cc1
    results: Results | None
    found: Hit | None

    def keep(self, manifest: Manifest | Declined, entry: Entry) -> None:
        if self.results and isinstance(manifest, Declined):
            self.recorder.note(self.journal, self.name, f"not kept, as {manifest.reason}")
        elif self.results and isinstance(manifest, Manifest):
            self.results.keep(manifest, entry, material_flags(self.job))


def material_flags(job: Cc1) -> list[str]:
    return Roots(job).flags(job.without(*_IMMATERIAL))


def _unknown_effect(job: Cc1) -> str:
    """Such a flag may read or write a file that we know nothing of."""
    flag = job.first_with(Role.UNKNOWN)
    options = (
        f"-mllvm {x}" for x in job.values("-mllvm") if not codegen_options.is_known_option(x)
    )
    name = flag.words[0] if flag else next(options, "")
    return f"the effect of {name} is not known" if name else ""
